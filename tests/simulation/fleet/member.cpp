#include "simulation/fleet/member.hpp"

#include <fmt/format.h>

#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {

class Member::Handler final : public consumer::ShardHandler {
 public:
  Handler(Member& member, consumer::Progress& progress)
      : member_(member),
        habits_(member.around_.habits),
        ledger_(member.around_.ledger),
        progress_(progress),
        reading_(std::make_shared<Ledger::Reading>(
            ledger_.begin_reading(member.process.name(), *shard_number(progress.shard().shard_id)))),
        entry_(member.reading.insert(reading_->shard)) {
    note("begins");
  }
  ~Handler() override { member_.reading.erase(entry_); }

  Task<> initialize() override { return work(); }

  Task<> process(Batch batch) override {
    if (member_.is_paused(reading_->shard))
      ledger_.violated(
          fmt::format("{} was given a batch of shard {}, which it has paused", reading_->worker, reading_->shard));
    const Ledger::Span span = ledger_.delivered(*reading_, batch.records());
    std::unique_ptr<ScopeGuard> held = hold(batch);
    Result<> result = co_await attempt(work());
    if (ledger_.has_poison(span)) result = std::unexpected(Error(Errc::handler_failed, "a poison record"));
    if (!result) {
      if (!batch.empty()) reading_->next = span.begin;
      throw result.error();
    }
    while (habits_.blocked || member_.blocked) co_await member_.process.sleep(1s);
    if (chance(habits_.defer_chance)) {
      member_.deferred_.spawn(finish_later(member_, reading_, span, batch, batch.defer(), std::move(held)));
    } else {
      ledger_.finished(span);
      if (!batch.empty()) note(fmt::format("processes records {} to {}", span.begin, span.end - 1));
      // Perhaps inside an aggregate, where the next holder must then resume.
      if (!batch.empty() && chance(habits_.checkpoint_chance))
        co_await attempt(
            progress_.checkpoint(member_.random_.pick(batch.records()).position(), progress_.newest_batch()));
    }
    if (chance(habits_.checkpoint_chance)) co_await checkpoint();
  }

  Task<> shard_ended() override {
    ledger_.told_of_end(*reading_);
    return work();
  }

  Task<> shutdown_requested() override {
    note("is asked to shut down");
    if (habits_.checkpoint_chance == 0) co_return;
    co_await member_.process.sleep(habits_.longest_deferral + 1ms);
    co_await checkpoint();
  }

  Task<> lease_lost() override {
    note("learns that it has lost the lease");
    co_return;
  }

 private:
  bool chance(double probability) { return member_.random_.chance(probability); }
  void note(std::string_view event) const {
    member_.around_.trace(fmt::format("shard {}", reading_->shard), fmt::format("{} {}", reading_->worker, event));
  }

  Task<> work() {
    const Duration longest = chance(habits_.hang_chance) ? habits_.longest_hang : habits_.longest_work;
    co_await member_.process.sleep(member_.random_.between({}, longest));
    if (chance(habits_.throw_chance)) throw Error(Errc::handler_failed, "a simulated failure");
  }

  Task<> checkpoint() {
    if (chance(0.3) && !progress_.finished().is_sentinel())
      co_await attempt(progress_.prepare({progress_.finished(), "state"}));
    co_await attempt(progress_.checkpoint());
  }

  std::unique_ptr<ScopeGuard> hold(const Batch& batch) {
    size_t bytes = 0;
    for (const Record& record : batch) bytes += record.data().size();
    member_.bytes_with_handlers_ += bytes;
    member_.check_memory();
    return std::make_unique<ScopeGuard>([&member = member_, bytes] { member.bytes_with_handlers_ -= bytes; });
  }

  static Task<> finish_later(Member& member, std::shared_ptr<Ledger::Reading> reading, Ledger::Span span, Batch batch,
                             Ack ack, std::unique_ptr<ScopeGuard> held) {
    // Parameters would live until the task is reaped.
    const Batch records = std::move(batch);
    const std::unique_ptr<ScopeGuard> counted = std::move(held);
    Ack acknowledgement = std::move(ack);
    const Habits& habits = member.around_.habits;
    co_await member.process.sleep(member.random_.between({}, habits.longest_deferral));
    if (member.random_.chance(habits.drop_chance)) {
      reading->may_rewind = true;
    } else {
      member.around_.ledger.finished(span);
      acknowledgement.acknowledge();
    }
  }

  Member& member_;
  const Habits& habits_;
  Ledger& ledger_;
  consumer::Progress& progress_;
  std::shared_ptr<Ledger::Reading> reading_;
  std::multiset<size_t>::iterator entry_;
};

Member::Member(const Surroundings& surroundings, consumer::WorkerConfig config)
    : process(surroundings.cloud.process(config.worker_id)),
      around_(surroundings),
      random_(process.random()),
      memory_(std::make_shared<MemoryBudget>(surroundings.memory_budget)),
      published_(config.published),
      next_key_(random_.next()),
      deferred_(process) {
  config.source_access = config.dynamodb = {.region = "us-east-1", .credentials = [this] { return credentials(); }};
  config.memory = memory_;
  worker_ = std::make_unique<consumer::Worker>(process, std::move(config), [this](consumer::Progress& progress) {
    return std::make_unique<Handler>(*this, progress);
  });
  process.spawn(run());
}

Member::~Member() { process.crash(); }

Task<> Member::run() {
  const Result<> result = co_await attempt(worker_->run());
  exited = true;
  around_.trace(process.name(), result ? "exits" : fmt::format("fails: {}", result.error().cause()));
  const bool excused =
      result ? stopping
             : !joined && (aws::is_transient(result.error()) || result.error().code() == Errc::no_credentials);
  if (!excused) {
    around_.ledger.violated(fmt::format("{} ended unasked: {}", process.name(), result ? "" : result.error().what()));
  }
}

void Member::request_stop() {
  stopping = true;
  worker_->request_stop();
}

void Member::pause_reading(std::optional<size_t> shard, Duration length) {
  paused_.insert(shard);
  tell_pauses();
  deferred_.spawn(resume_later(shard, length));
}

Task<> Member::resume_later(std::optional<size_t> shard, Duration length) {
  co_await process.sleep(length);
  paused_.erase(paused_.find(shard));
  tell_pauses();
}

void Member::tell_pauses() {
  consumer::Pauses pauses{.everything = paused_.contains(std::nullopt)};
  for (const std::optional<size_t> shard : paused_) {
    if (shard) pauses.shards.emplace(Fleet::stream_name, shard_id(*shard));
  }
  worker_->set_pauses(std::move(pauses));
}

aws::Credentials Member::credentials() const {
  return {.access_key = fmt::to_string(around_.cloud.world.now() < next_key_at_ ? key_ : next_key_),
          .secret_key = "secret"};
}

void Member::expire_credentials(Duration until_renewed) {
  key_ = std::exchange(next_key_, random_.next());
  next_key_at_ = around_.cloud.world.now() + until_renewed;
  around_.cloud.network.expired_keys.insert(fmt::to_string(key_));
}

void Member::check_memory() {
  // The handlers' own count shows up a budget that keeps its books wrongly.
  const size_t used = memory_->used();
  if (used > around_.memory_budget || bytes_with_handlers_ > used) {
    around_.ledger.violated(fmt::format("{} counts {} bytes against a budget of {}, and its handlers hold {}",
                                        process.name(), used, around_.memory_budget, bytes_with_handlers_));
  }
}

}  // namespace tailrace::simulation
