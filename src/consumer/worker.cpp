#include "consumer/worker.hpp"

#include <fmt/format.h>

#include "fleet/fleet_member.hpp"
#include "fleet/sole_reader.hpp"
#include "fleet/start_up.hpp"

namespace tailrace::consumer {

Worker::Worker(Runtime& runtime, WorkerConfig config, HandlerFactory make_handler)
    : runtime_(runtime),
      config_(std::move(config)),
      log_(config_.log, config_.settings.log_level),
      kinesis_client_(runtime, config_.kinesis, aws::kinesis, {log_, config_.settings.access_denied_grace}),
      dynamodb_client_(runtime, config_.dynamodb, aws::dynamodb, {log_, config_.settings.access_denied_grace}),
      streams_(kinesis_client_, log_, {config_.stream, config_.start, config_.settings.consumer_arn}, config_.streams,
               config_.application.empty() ? Start::latest() : Start::oldest()),
      metrics_(runtime, config_.cloudwatch, config_.application, config_.settings, log_),
      shared_{runtime,
              log_,
              config_.settings,
              streams_,
              metrics_,
              config_.memory,
              config_.published->counters,
              std::move(make_handler)},
      source_(make_source()),
      watchdog_({config_.application, config_.worker_id, shared_, *source_, kinesis_client_, dynamodb_client_,
                 config_.metrics},
                *config_.published) {
  set_pauses(config_.pauses);
  if (!streams_.many()) registration_for("");  // Refuses a wrong name at once.
}

Registration* Worker::registration_for(const std::string& stream_id) {
  if (config_.settings.retrieval_mode != RetrievalMode::fan_out) return nullptr;
  const fleet::Streams::Listed* listed = streams_.find(stream_id);
  const std::string consumer_arn = listed != nullptr ? listed->options.consumer_arn : "";
  return &registrations_
              .try_emplace(stream_id, streams_.at(stream_id), consumer_arn, config_.settings, log_, config_.application)
              .first->second;
}

std::unique_ptr<fleet::ShardAllocator> Worker::make_source() {
  const auto read = [this](fleet::Tenure& tenure) { return read_shard(tenure); };
  const auto on_failure = [this](std::exception_ptr failure) { fail(std::move(failure)); };
  if (config_.application.empty()) return std::make_unique<fleet::SoleReader>(streams_, log_, read, on_failure);

  tables_.emplace(dynamodb_client_, config_.application, config_.settings);
  const fleet::Context context{runtime_, log_, config_.settings, config_.worker_id, streams_, *tables_, metrics_};
  return std::make_unique<fleet::FleetMember>(context, read, on_failure);
}

void Worker::refuse_stored_future_start(const fleet::Lease& lease) const {
  if (lease.started() || !lease.start_at || !streams_.is_in_future(*lease.start_at)) return;
  throw Error(
      Errc::conflict,
      fmt::format("the lease of {} begins at {}, which is in the future", lease.key, format_time(*lease.start_at)),
      fmt::format("stop the workers, and run: tailrace checkpoints reset {} --to oldest", config_.application));
}

Task<> Worker::read_shard(fleet::Tenure& tenure) {
  refuse_stored_future_start(tenure.lease());
  ShardWatch watch(shared_, tenure);
  for (bool again = true; again;) {
    log_.debug("reading {} from {}", tenure.lease().key, tenure.lease().checkpoint.sequence_number());
    ShardConsumer consumer(shared_, tenure, watch, registration_for(tenure.lease().stream_id()));
    again = co_await consumer.run();
  }
}

void Worker::request_stop() {
  shared_.stopping = true;
  shared_.changed.notify();
}

void Worker::fail(std::exception_ptr failure) {
  if (!failure_) failure_ = std::move(failure);
  request_stop();
}

Task<> Worker::until_stopped() {
  const auto quota = static_cast<uint64_t>(config_.settings.stop_after_records);
  co_await shared_.changed.until([&] { return shared_.stopping || (quota > 0 && shared_.records_done >= quota); });
  shared_.stopping = true;
}

Task<> Worker::stop_when_caught_up() {
  for (;;) {
    co_await runtime_.sleep(tables_ ? 500ms : 50ms);
    if ((co_await attempt(source_->has_nothing_but(shared_.caught_up))).value_or(false)) co_return request_stop();
  }
}

Task<> Worker::run() {
  using enum Snapshot::Phase;
  watchdog_.enter(starting);
  const ScopeGuard on_exit([this] { watchdog_.enter(stopped); });
  TaskGroup watching(runtime_, [this](std::exception_ptr failure) { fail(std::move(failure)); });
  watching.spawn(watchdog_.run());

  bool joined = false;
  const auto join = [&]() -> Task<> {
    const cloudwatch::Scope scope(metrics_, "Scheduler:Initialize");
    co_await fleet::wait_through_passing_faults(
        runtime_, log_, config_.settings.startup_timeout, [&] { return scope.measure("Initialize.", source_->join()); },
        [this] { return kinesis_client_.was_never_reached() || dynamodb_client_.was_never_reached(); });
    joined = true;
  };
  const Result<> start = co_await attempt(race(runtime_, join(), until_stopped()));
  if (!joined) co_await metrics_.flush();
  if (!start) throw start.error();
  if (!joined) co_return;

  TaskGroup duties(runtime_, [this](std::exception_ptr failure) { fail(std::move(failure)); });
  duties.spawn(source_->run());
  duties.spawn(metrics_.run());
  if (streams_.many()) duties.spawn(streams_.follow());
  if (config_.settings.stop_when_caught_up) duties.spawn(stop_when_caught_up());
  watchdog_.enter(running);
  co_await until_stopped();
  watchdog_.enter(stopping);
  duties.cancel();
  co_await source_->leave(config_.settings.shutdown_grace);
  co_await race(runtime_, metrics_.flush(), runtime_.sleep(1s));
  for (auto& [stream_id, registration] : registrations_) co_await registration.remove_if_temporary();
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace tailrace::consumer
