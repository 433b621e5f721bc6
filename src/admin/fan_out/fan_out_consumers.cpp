// A stream's fan-out consumers, seen from outside. source/kinesis decides which of them are leftovers.
#include "tailrace/fan_out_consumers.hpp"

#include <array>

#include "aws/kinesis/blocking_stream.hpp"
#include "base/json.hpp"
#include "source/kinesis/leftovers.hpp"
#include "source/kinesis/temporary_name.hpp"

namespace tailrace {

struct FanOutConsumers::State : kinesis::BlockingStream {
  using BlockingStream::BlockingStream;

  FanOutConsumer with_registrant(const kinesis::StreamConsumer& it) {
    return {it.name, it.arn, it.status, it.created, kinesis::registrant_of(it.name, loop)};
  }
};

FanOutConsumers::FanOutConsumers(const std::string& stream, const AwsOptions& aws)
    : state_(std::make_unique<State>(stream, aws)) {}
FanOutConsumers::FanOutConsumers(FanOutConsumers&&) noexcept = default;
FanOutConsumers& FanOutConsumers::operator=(FanOutConsumers&&) noexcept = default;
FanOutConsumers::~FanOutConsumers() = default;

const std::string& FanOutConsumers::stream_name() const { return state_->stream.name(); }

std::vector<FanOutConsumer> FanOutConsumers::list() {
  std::vector<FanOutConsumer> all;
  for (const auto& each : state_->loop.run(state_->stream.list_consumers()))
    all.push_back(state_->with_registrant(each));
  return all;
}

std::optional<FanOutConsumer> FanOutConsumers::find(const std::string& name) {
  const auto found = state_->loop.run(state_->stream.find_consumer(name));
  return found ? std::optional(state_->with_registrant(*found)) : std::nullopt;
}

void FanOutConsumers::remove(const std::string& name) { state_->loop.run(state_->stream.deregister_consumer(name)); }

size_t FanOutConsumers::remove_leftovers(const LogCallback& log) {
  return state_->loop.run(kinesis::remove_leftovers(state_->stream, Logger(log), kinesis::Evidence::seems_unused));
}

std::string to_json(const FanOutConsumer& consumer) {
  constexpr std::array readers = {"", "alive", "dead", "unknown"};
  const bool is_temporary = consumer.registrant != Registrant::application;
  JsonWriter json;
  json.begin_object().member("name", consumer.name).member("status", consumer.status);
  json.member("createdAt", epoch_millis(consumer.created))
      .member("arn", consumer.arn)
      .member("temporary", is_temporary);
  if (is_temporary) json.member("reader", readers.at(static_cast<size_t>(consumer.registrant)));
  return json.end_object().take();
}

}  // namespace tailrace
