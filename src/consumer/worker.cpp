#include "consumer/worker.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "consumer/delivery/shard_consumer.hpp"
#include "fleet/fleet_member.hpp"
#include "fleet/sole_reader.hpp"
#include "fleet/start_up.hpp"
#include "source/catalog/aws_catalog.hpp"

namespace tailrace::consumer {

Worker::Worker(Runtime& runtime, WorkerConfig config, HandlerFactory make_handler,
               std::unique_ptr<source::Catalog> catalog)
    : runtime_(runtime),
      config_(std::move(config)),
      log_(config_.log, config_.settings.log_level),
      catalog_(catalog ? std::move(catalog)
                       : source::make_aws_catalog(runtime, {config_.source_access,
                                                            config_.settings,
                                                            config_.application,
                                                            {log_, config_.settings.access_denied_grace}})),
      dynamodb_client_(runtime, config_.dynamodb, aws::dynamodb, {log_, config_.settings.access_denied_grace}),
      streams_(runtime, *catalog_, log_, {config_.stream, config_.start, config_.settings.consumer_arn},
               config_.streams, config_.application.empty() ? Start::latest() : Start::oldest()),
      metrics_(runtime, config_.cloudwatch, config_.application, config_.settings, log_),
      dead_letters_(runtime, {runtime, config_.settings.dead_letters, [this] { return config_.source_access; }, log_},
                    config_.dead_letter),
      context_{runtime,
               log_,
               config_.settings,
               streams_,
               metrics_,
               config_.memory,
               config_.published->counters,
               dead_letters_,
               config_.filter,
               tables_},
      make_handler_(std::move(make_handler)),
      stop_(runtime, config_.settings, has_last_record()),
      read_turns_{Semaphore(runtime, config_.memory->backlog_turns()), source::PollTimetable(runtime.now())},
      shards_(log_),
      allocator_(make_allocator()),
      watchdog_(context_, {config_.application, config_.worker_id, shards_, *allocator_, *catalog_, dynamodb_client_,
                           config_.metrics, *config_.published}) {
  set_pauses(config_.pauses);
  if (!streams_.is_multi_stream())
    set_up_reading("");  // So that wrong options are refused before anything is contacted.
}

void Worker::set_up_reading(const std::string& stream_id) {
  const fleet::Streams::Listed* listed = streams_.find(stream_id);
  streams_.at(stream_id).set_up_reading(listed != nullptr ? listed->options : StreamOptions{});
}

void Worker::set_pauses(Pauses pauses) {
  shards_.set_pauses(std::move(pauses));
  watchdog_.decide_on_leases();
}

TaskGroup::FailureHandler Worker::failure_handler() {
  return [this](std::exception_ptr failure) { fail(std::move(failure)); };
}

std::unique_ptr<fleet::ShardAllocator> Worker::make_allocator() {
  const auto read = [this](fleet::Tenure& tenure) { return read_shard(tenure); };
  if (config_.application.empty())
    return std::make_unique<fleet::SoleReader>(streams_, config_.filter, log_, config_.settings.shard_sync_interval,
                                               read, failure_handler());

  tables_.emplace(dynamodb_client_, config_.application, config_.settings);
  const fleet::Context context{runtime_, log_, config_.settings, config_.worker_id, streams_, *tables_, metrics_};
  return std::make_unique<fleet::FleetMember>(context, read, failure_handler());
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
  const std::string stream_id = tenure.lease().stream_id();
  HeldShard shard(context_, tenure);
  const ScopeGuard listing = shards_.add(shard);
  set_up_reading(stream_id);
  std::shared_ptr<StreamOutcomes>& outcomes = outcomes_[stream_id];
  if (!outcomes)
    outcomes = std::make_shared<StreamOutcomes>(FailureBalance(config_.settings.max_failed_records_percent));

  for (auto end = SessionEnd::needs_new_handler; end == SessionEnd::needs_new_handler;) {
    log_.debug("reading {} from {}", tenure.lease().key, tenure.lease().checkpoint.sequence_number());
    shard.caught_up = false;
    Progress progress(runtime_, tenure, config_.settings.checkpoint_mode, shard.stream.name(), outcomes,
                      failure_handler());
    progress.link()->run_has_set_end = stop_.has_set_end();
    if (const fleet::Streams::Listed* listed = streams_.find(stream_id); listed != nullptr && listed->description) {
      progress.link()->distributes_by_key = listed->description->distributes_by_key;
      progress.link()->stream_arn = listed->description->arn;
    }
    HandlerSession session(context_, shard, stop_, progress, make_handler_);
    end = co_await consume_shard(session, shards_, read_turns_);
  }
}

void Worker::fail(std::exception_ptr failure) {
  if (!failure_) failure_ = std::move(failure);
  request_stop();
}

bool Worker::was_never_answered() const {
  return dynamodb_client_.was_never_reached() ||
         std::ranges::any_of(catalog_->clients(), [](const auto& entry) { return entry.second->was_never_reached(); });
}

bool Worker::has_last_record() const { return config_.filter.until || source::is_file_address(config_.stream); }

Task<> Worker::stop_when_done() {
  for (;;) {
    co_await runtime_.sleep(tables_ ? 500ms : 50ms);
    std::set<std::string> caught_up;
    for (const HeldShard* shard : shards_) {
      if (shard->has_reached_until || (shard->caught_up && config_.settings.stop_when_caught_up))
        caught_up.insert(shard->key());
    }
    if (!(co_await attempt(allocator_->is_done_except_for(std::move(caught_up)))).value_or(false)) continue;
    if (const std::optional<Error> loss = report_ended_streams()) fail(std::make_exception_ptr(*loss));
    co_return request_stop();
  }
}

std::optional<Error> Worker::report_ended_streams() {
  std::optional<Error> loss;
  bool all_have_ended = true;
  for (const fleet::Streams::Listed& stream : streams_.wanted()) {
    loss = streams_.at(stream.id).loss_at_end();
    all_have_ended &= loss.has_value();
    if (!loss || !ended_streams_.insert(stream.id).second) continue;
    log_.error("{}", loss->what());
    context_.counters.add(&ConsumerStats::aged_out_gaps);
  }
  return all_have_ended ? loss : std::nullopt;
}

Task<> Worker::fail_when_streams_have_ended() {
  for (;; co_await runtime_.sleep(5s)) {
    const std::optional<Error> loss = report_ended_streams();
    if (!loss) continue;
    if ((co_await attempt(allocator_->is_done_except_for({}))).value_or(false))
      co_return fail(std::make_exception_ptr(*loss));
  }
}

Task<> Worker::run() {
  using enum Snapshot::Phase;
  watchdog_.enter(starting);
  const ScopeGuard on_exit([this] { watchdog_.enter(stopped); });
  TaskGroup watching(runtime_, failure_handler());
  watching.spawn(watchdog_.run());

  bool joined = false;
  const auto join = [&]() -> Task<> {
    const cloudwatch::Scope scope(metrics_, "Scheduler:Initialize");
    co_await fleet::retry_during_start_up(
        runtime_, log_, config_.settings.startup_timeout, [this] { return dead_letters_.check(); },
        [] { return false; });
    co_await fleet::retry_during_start_up(
        runtime_, log_, config_.settings.startup_timeout,
        [&] { return scope.measure("Initialize.", allocator_->join()); }, [this] { return was_never_answered(); });
    joined = true;
  };
  const Result<> start = co_await attempt(race(runtime_, join(), stop_.until_stopped()));
  if (!joined) co_await metrics_.flush();
  if (!start) throw start.error();
  if (!joined) co_return;

  TaskGroup duties(runtime_, failure_handler());
  duties.spawn(allocator_->run());
  duties.spawn(metrics_.run());
  duties.spawn(fail_when_streams_have_ended());
  if (streams_.is_multi_stream()) duties.spawn(streams_.identify_added_streams());
  if (config_.settings.stop_when_caught_up || has_last_record() || !config_.filter.shards.empty())
    duties.spawn(stop_when_done());
  watchdog_.enter(running);
  co_await stop_.until_stopped();
  watchdog_.enter(stopping);
  duties.cancel();
  co_await allocator_->leave(config_.settings.shutdown_grace);
  co_await race(runtime_, metrics_.flush(), runtime_.sleep(1s));
  co_await streams_.tear_down_reading();
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace tailrace::consumer
