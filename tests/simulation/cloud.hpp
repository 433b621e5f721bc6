#pragma once

#include <cstdint>

#include "simulation/fakes/dynamodb.hpp"
#include "simulation/fakes/kinesis.hpp"
#include "simulation/world/process.hpp"

namespace tailrace::simulation {

/// A world with both fake services on its network, whatever the URL. Until told otherwise, nothing fails or lags.
///
///     Cloud cloud;
///     cloud.kinesis.create_stream("orders", 4);
///     Process process = cloud.process("worker-a");
///     auto shards = process.run(list_shards(process, "orders"));
struct Cloud {
  explicit Cloud(uint64_t seed = 1) : world(seed) {
    network.mount("DynamoDB", dynamodb);
    network.mount("Kinesis", kinesis);
  }

  Process process(std::string name = "process") { return {world, network, std::move(name)}; }

  World world;
  Network network{world};
  FakeDynamoDb dynamodb{world};
  FakeKinesis kinesis{world};
};

}  // namespace tailrace::simulation
