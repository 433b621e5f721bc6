#include "simulation/fleet/chaos.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "simulation/fleet/fleet.hpp"
#include "simulation/fleet/worker_faults.hpp"

namespace tailrace::simulation {
namespace {

constexpr size_t most_workers = 6;
constexpr size_t most_open_shards = 10;
constexpr size_t small_budget = size_t{256} << 10;
constexpr Duration time_to_settle = 3min;
constexpr size_t most_poison_records = 4;

/// One seed's run. Each seed enables only some kinds of fault, since all at once would mask each other.
class Chaos final : public WorkerFaults<Fleet> {
 public:
  explicit Chaos(uint64_t seed)
      : WorkerFaults(seed, most_workers, [seed](Random& random) { return Fleet(seed, random.between(1, 6)); }) {
    if (seed % 3 == 0) operator_.emplace(fleet_, random_.fork());
    if (seed % 2 == 0) fleet_.settings.kinesis_encoding = KinesisEncoding::json;
  }

  Fleet& fleet() { return fleet_; }
  Operator::Counts orders() const { return operator_ ? operator_->counts() : Operator::Counts(); }

  void run(Duration time_under_faults) {
    configure_workers();
    configure_services();
    choose_actions();
    begin_history();
    for (size_t count = random_.between(1, 4); count > 0; --count)
      world().after(random_.between(0s, 3s), [this] { start_worker(); });

    calm_at_ = world().now() + time_under_faults;
    repeat(random_.pick(std::array{200ms, 1000ms, 4000ms}), [this] { produce(); });
    repeat(random_.pick(std::array{4s, 10s, 30s}), [this] { act(random_.pick(actions_), any_worker()); });
    if (!gentle_) set_ambushes();
    fleet_.run_for(time_under_faults);
    settle();
  }

 private:
  using Action = void (Chaos::*)(const std::string& worker);

  void note(std::string event) const override { fleet_.trace("chaos", std::move(event)); }
  /// Most are near one of the protocol's timeouts.
  Duration spell() override {
    const Duration length = random_.between(0s, random_.pick(std::array{2s, 12s, 12s, 45s}));
    return lasting(random_.chance(0.02) ? 6min : length);
  }
  std::string any_worker() {
    const std::vector<std::string> running = fleet_.running();
    return running.empty() || random_.chance(0.3) ? fleet_.leader() : random_.pick(running);
  }

  void configure_workers() {
    gentle_ = random_.chance(0.2);
    Settings& settings = fleet_.settings;
    Habits& habits = fleet_.habits;
    if (random_.chance(0.3)) settings.strategy = AssignmentStrategy::lease_count;
    if (random_.chance(0.2)) settings.max_leases_per_worker = static_cast<int64_t>(random_.between(2, 4));
    if (random_.chance(0.3)) settings.max_records = static_cast<int64_t>(random_.between(5, 20));
    if (random_.chance(0.7)) settings.cleanup_interval = random_.between(2s, 30s);
    if (random_.chance(0.2)) settings.checkpoint_mode = CheckpointMode::on_request;
    if (settings.checkpoint_mode == CheckpointMode::on_request || random_.chance(0.2)) habits.checkpoint_chance = 0.3;
    settings.deliver_empty_batches = random_.chance(0.1);
    if (random_.chance(0.2)) fleet_.memory_budget = small_budget;
    if (random_.chance(0.4)) habits.throw_chance = 0.1;
    if (random_.chance(0.4)) habits.defer_chance = 0.7;
    if (random_.chance(0.3)) habits.longest_work = 500ms;
    if (!gentle_ && random_.chance(0.3)) habits.hang_chance = 0.02;
    if (!gentle_ && random_.chance(0.3)) habits.drop_chance = 0.05;
    if (random_.chance(0.5)) settings.reader_stall = random_.between(1s, 10s);
    if (random_.chance(0.5)) settings.handler_stall = random_.between(5s, 30s);
    settings.release_stuck_lease = !gentle_ && random_.chance(0.5);
    settings.stop_on_aged_out_records = true;
  }

  void configure_services() {
    Cloud& cloud = fleet_.cloud;
    cloud.network.most_latency = random_.pick(std::array{2ms, 10ms, 100ms});
    cloud.dynamodb.read_lag = random_.pick(std::array{0s, 1s, 5s});
    cloud.dynamodb.index_lag = random_.pick(std::array{0s, 1s, 4s});
    cloud.dynamodb.index_build_time = random_.pick(std::array{1min, 20min});
    if (random_.chance(0.2)) fleet_.create_bare_table();
    cloud.dynamodb.table_creation_time = random_.between(0s, 5s);
    if (random_.chance(0.3)) cloud.dynamodb.page_items = random_.between(2, 6);
    if (random_.chance(0.3)) cloud.kinesis.shards_per_page = random_.between(2, 4);
    if (random_.chance(0.4)) cloud.kinesis.short_reply_chance = 0.3;
    fleet_.stream.auto_distribution = random_.chance(0.2);
  }

  void choose_actions() {
    const auto sometimes = [&](std::initializer_list<Action> kinds) {
      std::ranges::copy_if(kinds, std::back_inserter(actions_), [&](Action) { return random_.chance(0.6); });
    };
    actions_ = {&Chaos::add_worker};
    sometimes({&Chaos::stop, &Chaos::reshard, &Chaos::reshard, &Chaos::jump_clock, &Chaos::pause_reading,
               &Chaos::switch_distribution, &Chaos::reply_oddly});
    if (gentle_) return;
    sometimes(
        {&Chaos::crash, &Chaos::pause, &Chaos::disturb_network, &Chaos::disturb_network, &Chaos::expire_credentials});
    // Orders go with a lease that is deleted by hand.
    if (random_.chance(0.25) && !operator_) actions_.push_back(&Chaos::delete_lease);
  }

  /// Gives the stream a past, and chooses how much of it the application must read.
  void begin_history() {
    const auto kind = random_.pick(std::array{Start::Kind::oldest, Start::Kind::latest, Start::Kind::time});
    const auto pass_time = [&] {
      for (size_t steps = random_.below(6); steps > 0; --steps) {
        fleet_.run_for(random_.between(1ms, 5s));
        random_.chance(0.4) ? reshard("") : produce();
      }
      fleet_.run_for(1s);
    };
    fleet_.ledger.optional_records = kind != Start::Kind::oldest;
    pass_time();
    fleet_.start_position = {kind, world().wall_time()};
    fleet_.ledger.optional_records = kind == Start::Kind::latest;
    pass_time();
    // `latest` means the first launch that gets as far as the table.
    fleet_.on_change = [this](const FakeDynamoDb::Change& change) {
      fleet_.ledger.optional_records = false;
      if (!gentle_ && !calm()) strike_at(change);
    };
  }

  void produce() {
    const std::vector<size_t> open = fleet_.stream.open_shards();
    const bool large = fleet_.memory_budget == small_budget && random_.chance(0.3);
    for (size_t count = random_.between(1, 8); count > 0; --count) {
      const size_t aggregated = random_.chance(0.3) ? random_.between(2, 6) : 1;
      const size_t bytes = large ? random_.below(small_budget / 8 / aggregated) : 0;
      const size_t shard = random_.pick(open);
      fleet_.ledger.produce(shard, aggregated, bytes);
      if (!operator_ || poison_records_ == most_poison_records || !random_.chance(0.02)) continue;
      ++poison_records_;
      fleet_.ledger.poison(shard, fleet_.ledger.produced(shard) - 1 - random_.below(aggregated));
    }
  }

  /// Faults at a random moment mostly find a worker idle, so some are tied to a request.
  void set_ambushes() {
    ambush_chance_ = random_.pick(std::array{0.0, 0.05, 0.2});
    fleet_.on_call = [this](const Call& call) {
      const double chance = ambush_chance_ / (call.caller == Ledger::command_name ? 5 : 100);
      if (!calm() && random_.chance(chance)) act_soon(std::string(call.caller));
    };
  }

  /// And some to the rare writes, around which the protocol is most delicate.
  void strike_at(const FakeDynamoDb::Change& change) {
    const auto differs = [&](std::string_view member) {
      return change.before->text_of(member) != change.after->text_of(member);
    };
    const bool rare = change.before == nullptr || change.after == nullptr || differs("leaseOwner") ||
                      differs("checkpointOwner") || differs("ownerName") ||
                      (differs("checkpoint") && change.after->text_of("checkpoint") == "SHARD_END");
    if (!rare || !random_.chance(ambush_chance_)) return;
    act_soon(std::string(change.after != nullptr && random_.chance(0.5) ? holder_of(*change.after) : change.caller));
  }

  void act_soon(std::string worker) {
    world().after(random_.between({}, 3 * fleet_.cloud.network.most_latency),
                  [this, victim = std::move(worker)] { act(random_.pick(actions_), victim); });
  }

  void strike_command(Process& command) {
    ++faults_;
    if (random_.chance(0.5)) return disturb_network(command.name());
    const bool crashes = random_.chance(0.7);
    note(crashes ? "crash the command" : "pause the command");
    crashes ? command.crash() : command.pause(spell());
  }

  void act(Action action, const std::string& worker) {
    if (worker == Ledger::command_name && !calm() && operator_ && operator_->command() != nullptr)
      return strike_command(*operator_->command());
    if (calm() || (action != &Chaos::add_worker && fleet_.find(worker) == nullptr)) return;
    ++faults_;
    (this->*action)(worker);
  }

  Process& launch(const std::string& id) override {
    note("start " + id);
    return fleet_.start(id).process;
  }

  void pause_reading(const std::string& worker) {
    const Duration length = spell();
    std::optional<size_t> shard;
    if (random_.chance(0.5)) shard = random_.pick(fleet_.stream.open_shards());
    note(
        fmt::format("{} pauses {} for {:.3f} s", worker, shard ? shard_id(*shard) : "every shard", to_seconds(length)));
    fleet_.find(worker)->pause_reading(shard, length);
  }

  void expire_credentials(const std::string& worker) {
    note("expire the credentials of " + worker);
    fleet_.find(worker)->expire_credentials(random_.chance(0.5) ? spell() : 0s);
  }

  void disturb_network(const std::string& worker) {
    disturb_requests(worker,
                     std::array{"", "", "DynamoDB", "DynamoDB", "Kinesis", "UpdateItem", "PutItem", "Scan", "Leader"});
  }

  void switch_distribution(const std::string& /*worker*/) {
    bool& is_auto = fleet_.stream.auto_distribution;
    is_auto = !is_auto;
    note(is_auto ? "distribute records as AUTO does" : "distribute records by key");
  }

  /// They do most harm around a reshard, when a shard that is new looks like one that has gone.
  void reply_oddly(const std::string& worker) {
    FakeKinesis& kinesis = fleet_.cloud.kinesis;
    kinesis.not_found_chance = random_.pick(std::array{0.0, 0.3, 1.0});
    kinesis.false_end_chance = random_.pick(std::array{0.0, 0.3});
    kinesis.listing_lag = random_.pick(std::array{0s, 5s, 60s});
    const Duration length = spell();
    note(fmt::format(
        "for {:.3f} s, shards are not found with chance {} and end falsely with chance {}, and listings are {} s old",
        to_seconds(length), kinesis.not_found_chance, kinesis.false_end_chance, to_seconds(kinesis.listing_lag)));
    world().after(length, [&kinesis] {
      kinesis.not_found_chance = kinesis.false_end_chance = 0;
      kinesis.listing_lag = {};
    });
    if (random_.chance(0.5)) reshard(worker);
  }

  void delete_lease(const std::string& /*worker*/) {
    const size_t shard = random_.below(fleet_.stream.shards.size());
    note(fmt::format("delete the lease of shard {}", shard));
    fleet_.delete_lease(shard);
  }

  /// Several in a row leave shards that never held a record.
  void reshard(const std::string& /*worker*/) {
    Stream& stream = fleet_.stream;
    for (size_t count = random_.pick(std::array<size_t, 4>{1, 1, 2, 3}); count > 0; --count) {
      const std::vector<size_t> open = stream.open_shards();
      const size_t index = random_.below(open.size());
      if (index > 0 && (open.size() >= most_open_shards || random_.chance(0.6))) {
        note(fmt::format("merge shards {} and {} into {}", open[index - 1], open[index], stream.shards.size()));
        stream.merge(open[index - 1], open[index], world().wall_time());
      } else if (open.size() < most_open_shards) {
        note(fmt::format("split shard {} into {} and the next", open[index], stream.shards.size()));
        stream.split(open[index], world().wall_time());
      }
    }
  }

  /// Keeps enough workers running for the lease cap.
  void staff() override {
    const auto cap = static_cast<size_t>(fleet_.settings.max_leases_per_worker);
    const std::vector<std::string> running = fleet_.running();
    auto staying =
        static_cast<size_t>(std::ranges::count_if(running, [&](const auto& id) { return !fleet_.find(id)->stopping; }));
    for (; staying * cap < fleet_.stream.open_shards().size(); ++staying) start_worker();
  }

  /// Well under a second, unless there are hundreds of shards, the pages are tiny and the network is slow.
  Duration usual_listing_time() const {
    const Cloud& cloud = fleet_.cloud;
    const size_t pages = 1 + (fleet_.stream.shards.size() / cloud.kinesis.shards_per_page);
    return static_cast<int64_t>(pages) * (cloud.network.least_latency + cloud.network.most_latency);
  }

  void settle() {
    note("the faults stop");
    if (operator_) operator_->wind_down();
    outlast_faults(gentle_);
    if (operator_) operator_->expect_to_finish_within(10min, [this] { staff(); });
    staff();

    // Records under a small budget, or hundreds of generations of shards, may take any time while they grow fewer.
    // The leader vets a new lease against a listing, which may have to wait for the one that is under way.
    const Duration longest_generation = (operator_ ? 90s : 20s) + 2 * usual_listing_time();
    const auto work_left = [this] {  // Skipped records are no backlog, but have to be read past.
      return fleet_.ledger.backlog() + fleet_.ledger.shards_to_end() + fleet_.ledger.skipped_ahead();
    };
    for (size_t left = std::numeric_limits<size_t>::max(); work_left() < left;) {
      left = work_left();
      if (left > 0) fleet_.run_for(longest_generation);
    }
    fleet_.expect_rest_within(time_to_settle);
    fleet_.expect_steady_for(40s);
    expect_health(fleet_.settings.checkpoint_mode);
    if (gentle_ && fleet_.ledger.duplicates() > 0) {
      throw Violation(fmt::format("{} records were repeated, with no crash or lost lease", fleet_.ledger.duplicates()));
    }
  }

  std::optional<Operator> operator_;
  size_t poison_records_ = 0;
  /// Only what must cause no duplicate: clean stops, pauses of reading, reshards, clock jumps, odd replies, stale reads
  /// and failing handlers.
  bool gentle_ = false;
  std::vector<Action> actions_;
  double ambush_chance_ = 0;
};

}  // namespace

Verdict run_seed(uint64_t seed, Duration time_under_faults, const Trace& narrate) {
  Chaos chaos(seed);
  Fleet& fleet = chaos.fleet();
  const World& world = fleet.cloud.world;
  if (narrate) {
    fleet.log = fleet.trace = [&](const std::string& subject, std::string event) {
      narrate(fmt::format("{:9.3f} {}", to_seconds(world.now()), subject), std::move(event));
    };
  }
  std::string failure;
  try {
    chaos.run(time_under_faults);
  } catch (const std::exception& error) {
    failure = fmt::format("at {:.3f} s, {}", to_seconds(world.now()), error.what());
  }
  return {failure,
          fleet.cloud.network.fingerprint(),
          world.now(),
          chaos.faults(),
          fleet.ledger.records(),
          fleet.ledger.duplicates(),
          chaos.orders()};
}

}  // namespace tailrace::simulation
