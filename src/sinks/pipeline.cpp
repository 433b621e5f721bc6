#include "sinks/pipeline.hpp"

#include <algorithm>

#include "sinks/record_item.hpp"

namespace tailrace::sinks {
namespace {

struct Sorted {
  std::vector<std::pair<Source, Route>> routed;
  std::vector<std::pair<const Record*, Error>> unstorable;
};

Sorted route_records(const std::shared_ptr<Parcel>& parcel, const Destination::Router& route, uint64_t seed,
                     bool stop_at_unstorable) {
  Sorted sorted;
  for (const Record& record : parcel->records) {
    seed = (seed * 6364136223846793005U) + 1442695040888963407U;  // Knuth's generator, whose high bits are good.
    const Source source{parcel, &record, static_cast<uint32_t>(seed >> 32)};
    try {
      sorted.routed.emplace_back(source, route(source));
    } catch (const Error& error) {
      sorted.unstorable.emplace_back(&record, error);
      if (stop_at_unstorable) break;
    }
  }
  return sorted;
}

class PipelineHandler final : public consumer::ShardHandler {
 public:
  PipelineHandler(Pipeline& pipeline, Logger log, bool read_ahead)
      : pipeline_(pipeline), log_(std::move(log)), read_ahead_(read_ahead) {}
  PipelineHandler(const PipelineHandler&) = delete;
  PipelineHandler& operator=(const PipelineHandler&) = delete;
  ~PipelineHandler() override { withdraw_all(); }

  Task<> process(Batch batch) override {
    if (batch.empty()) co_return;
    const std::shared_ptr<Parcel> parcel = parcel_of(batch);
    if (!read_ahead_ || failed_at_) {
      co_await pipeline_.write(parcel);
      if (failed_at_ && batch.back().position() >= *failed_at_) failed_at_.reset();
      co_return;
    }
    co_await pipeline_.enqueue(parcel);
    if (parcel->outcome) co_return;
    deferred_.insert(parcel);
    parcel->on_outcome = [this, parcel, ack = batch.defer()](const Result<>& outcome) mutable {
      deferred_.erase(parcel);
      if (outcome) return ack.acknowledge();
      log_.error("{}", outcome.error().what());
      failed_at_ = parcel->records.back().position();
      withdraw_all();
    };
  }

  /// What waits here could otherwise land on top of the next holder's newer writes.
  Task<> lease_lost() override {
    withdraw_all();
    co_return;
  }

 private:
  void withdraw_all() {
    for (const std::shared_ptr<Parcel>& parcel : std::exchange(deferred_, {})) pipeline_.withdraw(*parcel);
  }

  Pipeline& pipeline_;
  Logger log_;
  bool read_ahead_;
  std::set<std::shared_ptr<Parcel>> deferred_;
  /// A deferred batch that fails is read again. Up to its end none is deferred, so that `onHandlerFailure` applies.
  std::optional<Position> failed_at_;
};

}  // namespace

std::shared_ptr<Parcel> parcel_of(const Batch& batch) {
  return std::make_shared<Parcel>(batch.shard(), batch.records(), std::make_shared<Batch>(batch));
}

Pipeline::Pipeline(Runtime& runtime, std::unique_ptr<Destination> destination, DeadLetters dead_letters, Pacing pacing,
                   Logger log)
    : runtime_(runtime),
      destination_(std::move(destination)),
      dead_letters_(std::move(dead_letters)),
      log_(std::move(log)),
      queue_(runtime, *destination_, dead_letters_, pacing, log_) {}

std::unique_ptr<consumer::ShardHandler> Pipeline::handler(bool read_ahead) {
  return std::make_unique<PipelineHandler>(*this, log_, read_ahead);
}

Task<> Pipeline::check() { co_await destination_->router(); }

Task<> Pipeline::enqueue(std::shared_ptr<Parcel> parcel) {
  co_await queue_.room();
  const Destination::Router route = co_await destination_->router();
  auto sort = [parcel, route, seed = runtime_.random(), stop = !dead_letters_.has_place()] {
    return route_records(parcel, route, seed, stop);
  };
  Sorted sorted = co_await runtime_.offload(Pool::compute, std::move(sort));

  if (!sorted.unstorable.empty() && !dead_letters_.has_place()) {
    // The batch comes back until someone steps in, and must not be paid for each time.
    const std::string stopper = position_text(parcel->shard, *sorted.unstorable.front().first);
    if (!stoppers_.contains(stopper)) {
      queue_.add(parcel, std::exchange(sorted.routed, {}));
      co_await await_outcome(*parcel);
      stoppers_.insert(stopper);
    }
  }
  const std::string table = destination_->traits().table;
  for (const auto& each : sorted.unstorable)
    co_await dead_letters_.take(parcel->shard, *each.first, table, each.second);
  queue_.add(parcel, std::move(sorted.routed));
}

Task<> Pipeline::write(std::shared_ptr<Parcel> parcel) {
  co_await enqueue(parcel);
  co_await await_outcome(*parcel);
}

Task<> Pipeline::await_outcome(Parcel& parcel) {
  const Pending if_cancelled([&] { withdraw(parcel); });
  co_await queue_.until_closed(parcel);
  if (!*parcel.outcome) throw Error(parcel.outcome->error());
}

void Pipeline::withdraw(Parcel& parcel) {
  if (parcel.outcome) return;
  const auto untold = std::exchange(parcel.on_outcome, nullptr);
  queue_.close(parcel, std::unexpected(Error(Errc::lease_lost, "the records were withdrawn")));
}

SinkStats Pipeline::stats() {
  SinkStats stats = queue_.stats();
  stats.records_dead_lettered = dead_letters_.taken();
  destination_->add_usage(stats);
  return stats;
}

std::vector<Metric> Pipeline::metrics() {
  using Labels = decltype(Metric::labels);
  const SinkStats now = stats();
  const std::string table = destination_->traits().table;
  std::vector<Metric> all;
  const auto add = [&](std::string_view name, const char* help, auto value, Labels labels = {}) {
    labels.emplace("table", table);
    const Metric::Kind kind = name.ends_with("_total") ? Metric::Kind::counter : Metric::Kind::gauge;
    all.push_back({fmt::format("tailrace_sink_{}", name), help, kind, std::move(labels), static_cast<double>(value)});
  };
  add("records_written_total", "Records that are stored, or superseded by a newer one.", now.records_written);
  add("records_dead_lettered_total", "Records that the table could never take.", now.records_dead_lettered);
  add("records_waiting", "Records that wait for their turn.", now.records_waiting);
  add("requests_throttled_total", "Requests that were throttled or timed out.", now.requests_throttled);
  add("requests_failed_total", "Requests that failed for another reason.", now.requests_failed);
  add("consumed_write_units_total", "As DynamoDB reports them, or as estimated for Keyspaces.", now.write_units);
  add("consumed_read_units_total", "As DynamoDB reports them.", now.read_units);
  for (const SinkStats::HotKey& hot : now.hot_keys) {
    add("hot_key_records_waiting", "The queue of a partition key that was lately held back or throttled.",
        hot.records_waiting, {{"key", hot.key}});
  }
  return all;
}

}  // namespace tailrace::sinks
