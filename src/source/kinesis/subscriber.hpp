#pragma once

#include "aws/kinesis/subscription.hpp"
#include "source/kinesis/reader.hpp"
#include "source/kinesis/registration.hpp"

namespace tailrace::kinesis {

/// Reads a shard by enhanced fan-out, through one subscription after another, within its share of memory.
class Subscriber final : public Reader {
 public:
  Subscriber(StreamContext& context, const source::ReadOptions& options, Registration& registration)
      : Reader(context, options), registration_(registration) {}

  Task<std::shared_ptr<source::Page>> next() override;
  void disconnect() override {
    subscription_.reset();
    doubt_stream();
  }

 private:
  Task<> subscribe();
  /// Null if what came next was not an event with a list of records.
  Task<std::shared_ptr<RecordsReply>> receive();

  Registration& registration_;
  /// Empty until a subscription has been asked for.
  std::string consumer_arn_;
  Instant subscribe_at_{};
  std::optional<Subscription> subscription_;
};

}  // namespace tailrace::kinesis
