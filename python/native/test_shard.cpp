// TestShard calls its processor on the calling thread. That is a job's, so that Python is free to answer.
#include "calls.hpp"
#include "module.hpp"
#include "tailrace/testing.hpp"

namespace tailrace::python {
namespace {

struct ShardUnderTest {
  std::unique_ptr<Processor> processor;
  std::optional<TestShard> shard{};
};

Object run_step(const Handle<ShardUnderTest>& tested, std::move_only_function<void(ShardUnderTest&)> step) {
  return start_job([tested, work = std::move(step)]() mutable {
    work(*tested);
    return nothing();
  });
}

Object open_test_shard(const Handle<Channel>& channel) {
  return handle_of(std::make_shared<ShardUnderTest>(processor_in_python(channel)));
}

Object test_initialize(const Handle<ShardUnderTest>& tested, const Object& given) {
  TestShardOptions options{.shard = {.stream = as<std::string>(given["stream"]),
                                     .shard_id = as<std::string>(given["shard_id"]),
                                     .checkpoint = as<Position>(given["checkpoint"]),
                                     .stream_id = as<std::string>(given["stream_id"])},
                           .explicit_checkpoints = as<bool>(given["explicit_checkpoints"])};
  if (const Object prepared = given["prepared"]; !prepared.is_none())
    options.shard.prepared = {as<Position>(prepared.at(0)), as<std::string>(prepared.at(1))};
  return run_step(tested, [options](ShardUnderTest& each) { each.shard.emplace(*each.processor, options); });
}

Object test_deliver(const Handle<ShardUnderTest>& tested, const std::vector<Object>& given) {
  std::vector<TestRecord> records;
  records.reserve(given.size());
  for (const Object& record : given)
    records.push_back({as<std::string>(record.at(0)), as<std::string>(record.at(1)), as<Timestamp>(record.at(2))});
  return start_job([tested, batch = std::move(records)]() mutable -> Channel::Message {
    return [end = tested->shard.value().deliver(std::move(batch))] { return to_python(end); };
  });
}

template <void (TestShard::*Ending)()>
Object test_ending(const Handle<ShardUnderTest>& tested) {
  return run_step(tested, [](ShardUnderTest& each) { (each.shard.value().*Ending)(); });
}

Position test_checkpoint(const Handle<ShardUnderTest>& tested) { return tested->shard.value().checkpoint(); }

std::optional<PreparedCheckpoint> test_prepared(const Handle<ShardUnderTest>& tested) {
  return tested->shard.value().prepared();
}

}  // namespace

void define_test_shard(Module& module) {
  module.define<open_test_shard>("open_test_shard");
  module.define<test_initialize>("test_initialize");
  module.define<test_deliver>("test_deliver");
  module.define<test_ending<&TestShard::end_shard>>("test_end_shard");
  module.define<test_ending<&TestShard::request_shutdown>>("test_request_shutdown");
  module.define<test_ending<&TestShard::lose_lease>>("test_lose_lease");
  module.define<test_checkpoint>("test_checkpoint");
  module.define<test_prepared>("test_prepared");
}

}  // namespace tailrace::python
