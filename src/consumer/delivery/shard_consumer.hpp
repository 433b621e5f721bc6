#pragma once

#include "base/runtime/backoff.hpp"
#include "consumer/monitoring/shard_watch.hpp"
#include "consumer/registration.hpp"

namespace tailrace::consumer {

/// Takes one handler through its shard: reads it, delivers its batches, and ends in the right way.
class ShardConsumer {
 public:
  /// Without a `registration`, it polls.
  ShardConsumer(Shared& shared, fleet::Tenure& tenure, ShardWatch& watch, Registration* registration);
  ~ShardConsumer() { shared_.caught_up.erase(tenure_.lease().key); }

  /// Returns true if the handler started over, and a new ShardConsumer is to take its place.
  Task<bool> run();

 private:
  enum class Outcome { done, failed, interrupted };
  /// Of `shard_ended`.
  enum class EndCall { not_made, made, returned };

  bool active() const;
  Task<> pause(Backoff& backoff);
  /// Or until the shard is no longer active.
  Task<> until_resumed();

  Task<> read_from_finished();
  Task<> outlast_read_failure();
  std::unique_ptr<ShardReader> make_reader();
  Task<> keep_reading(ShardReader& reader);
  Task<> prefetch(ShardReader& reader, bool& ended);
  Task<bool> deliver_within_quota(std::shared_ptr<Fetched> fetched);
  Task<bool> deliver(std::shared_ptr<Fetched> fetched, std::span<const Record> records);
  Task<Outcome> try_batch(const std::shared_ptr<Fetched>& fetched, std::span<const Record> records);
  Task<bool> give_up_on(const std::shared_ptr<Fetched>& fetched, std::span<const Record> record);
  Task<> end_shard(std::vector<kinesis::Shard> children);
  Task<> until_answered();
  Task<bool> make_way_for_new_handler();
  Task<> wind_down();

  /// Ends the run if the stream's balance stays overdrawn by this many failures while this shard holds a batch back.
  Task<> stop_if_overdrawn_by(int64_t failures);
  /// For when no further record of this shard can speak for those that are held back.
  Task<> settle_held_batches();
  Error wrong_set_up() const;

  /// Each returns whether the handler succeeded. `call_until_it_succeeds` tries until it does or the shard is no longer
  /// active.
  Task<bool> call(std::string_view what, std::function<Task<>()> handler);
  Task<bool> call_until_it_succeeds(std::string_view what, std::function<Task<>()> handler);

  std::shared_ptr<detail::Delivery> make_delivery(const std::shared_ptr<Fetched>& fetched,
                                                  std::span<const Record> records);

  Shared& shared_;
  fleet::Tenure& tenure_;
  ShardWatch& watch_;
  kinesis::Stream& stream_;
  Registration* registration_;
  std::shared_ptr<MemoryAccount> memory_;
  Progress progress_;
  std::unique_ptr<ShardHandler> handler_;
  /// The one read that waits behind the batch in the handler.
  std::shared_ptr<Fetched> prefetched_;
  std::exception_ptr read_failure_;
  std::string last_failure_;
  EndCall end_call_ = EndCall::not_made;
};

}  // namespace tailrace::consumer
