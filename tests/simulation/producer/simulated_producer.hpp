#pragma once

#include "producer/writer.hpp"
#include "simulation/cloud.hpp"

namespace tailrace::simulation {

inline constexpr const char* stream_name = "orders";

/// The production outbox and writer, in a simulated process. Nothing here may block, so a full budget refuses.
class SimulatedProducer {
 public:
  explicit SimulatedProducer(Cloud& cloud, ProducerOptions given = {}, std::string name = "producer")
      : process(cloud.process(std::move(name))), world_(cloud.world), options_(with_log(std::move(given))) {
    process.run(writer_.start());
    process.spawn(writer_.run());
  }
  ~SimulatedProducer() {
    process.crash();
    outbox->abandon(Error(Errc::unavailable, "the test has ended"));
  }

  std::optional<Delivery> try_send(std::string_view data, std::string_view key = {}) {
    producer::PendingPtr record = outbox->add(data, key, producer::Outbox::WhenFull::refuse);
    return record ? std::optional(Delivery(outbox, record)) : std::nullopt;
  }
  Delivery send(std::string_view data, std::string_view key = {}) { return try_send(data, key).value(); }

  /// Runs the world until every record sent so far has its outcome. False if that takes longer than `limit`.
  bool flush(Duration limit = 10min) {
    const auto is_flushed = std::make_shared<bool>();
    outbox->when_flushed([is_flushed] { *is_flushed = true; });
    return world_.run_until([&] { return *is_flushed; }, limit);
  }
  ProducerStats stats() const { return outbox->snapshot().stats; }

  Process process;
  std::vector<std::string> log;

 private:
  ProducerOptions with_log(ProducerOptions options) {
    options.log = [this](LogLevel, std::string_view line) { log.emplace_back(line); };
    return options;
  }

  World& world_;
  ProducerOptions options_;

 public:
  const std::shared_ptr<producer::Outbox> outbox = std::make_shared<producer::Outbox>(stream_name, options_);

 private:
  aws::Client client_{
      process, {.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }}, aws::kinesis};
  kinesis::Stream stream_{client_, stream_name};
  producer::Writer writer_{stream_, *outbox, options_};
};

}  // namespace tailrace::simulation
