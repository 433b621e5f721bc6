// Producers under every fault of the simulator, one mix for each seed.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "simulation/producer/write_ledger.hpp"

namespace tailrace::simulation {
namespace {

constexpr Duration time_under_faults = 40s;
constexpr std::array passing_faults{
    Fault::delayed,    Fault::unreachable,    Fault::request_lost,       Fault::reply_lost,          Fault::lands_late,
    Fault::throttled,  Fault::server_error,   Fault::applied_then_error, Fault::expired_credentials, Fault::denied,
    Fault::error_page, Fault::forbidden_page, Fault::welcome_page};

/// Tells the producer that the stream ignores keys, when it does not. The producer then sends many records of a key at
/// once, and sends again only those that are refused, which is the fault of most producers.
class ClaimsAutoMode final : public Service {
 public:
  explicit ClaimsAutoMode(FakeKinesis& kinesis) : kinesis_(kinesis) {}

  std::string call(std::string_view operation, Json request, std::string_view caller) override {
    constexpr std::string_view keyed = "USER_PARTITION_KEY";
    std::string reply = kinesis_.call(operation, request, caller);
    return reply.contains(keyed) ? reply.replace(reply.find(keyed), keyed.size(), "AUTO") : reply;
  }

 private:
  FakeKinesis& kinesis_;
};

struct Totals {
  size_t stored = 0;
  size_t failed = 0;
  size_t repeated = 0;
  size_t throttled = 0;
  size_t misrouted = 0;
};

/// One seed's run. Each enables only some kinds of fault, since all at once would mask each other.
class ProducerChaos {
 public:
  enum class Bug { none, reordering };

  explicit ProducerChaos(uint64_t seed, Bug bug = Bug::none) : cloud_(seed), random_(Random(seed).fork()) {
    if (bug == Bug::reordering) cloud_.network.mount("Kinesis", liar_);
    cloud_.network.most_latency = random_.pick(std::array<Duration, 3>{5ms, 30ms, 200ms});
    gives_up_early_ = random_.chance(0.3);
    producer_.emplace(cloud_, ProducerOptions{.aggregate = random_.chance(0.5),
                                              .linger = std::chrono::milliseconds(random_.below(50)),
                                              .memory_bytes = size_t{64} << random_.between(10, 14),
                                              .max_calls_in_flight = random_.between(1, 32),
                                              .retry_time = gives_up_early_ ? 1s : 10min,
                                              .single_shard_order = random_.chance(0.1)});
    ledger_.emplace(*producer_);
    ledger_->send("first");
    producer_->flush();  // A denial is retried only once a write has been allowed.
  }

  /// Returns the guarantee that did not hold, or nothing.
  std::string run(Totals& totals) {
    begin_faults();
    for (const Duration calm_at = cloud_.world.now() + time_under_faults; cloud_.world.now() < calm_at;) {
      send_some();
      cause_a_mishap();
      cloud_.world.run_for(random_.between(0ms, 400ms));
    }
    end_faults();
    if (!producer_->flush(30min)) return "the records have no outcome long after the faults have ended";
    cloud_.world.run_for(1min);  // For the requests that land late.

    using enum WriteLedger::Order;
    const WriteLedger::Audit audit = ledger_->audit(stream_, has_ignored_keys_ ? not_promised : checked);
    totals.stored += audit.stored;
    totals.failed += audit.failed;
    totals.repeated += audit.repeated;
    totals.throttled += producer_->stats().entries_throttled;
    totals.misrouted += producer_->stats().aggregates_misrouted;
    if (audit.failure.empty() && audit.failed > 0 && !gives_up_early_) return "records failed for a passing fault";
    return audit.failure;
  }

 private:
  void begin_faults() {
    std::vector<Fault> faults;
    std::ranges::copy_if(passing_faults, std::back_inserter(faults), [this](Fault) { return random_.chance(0.3); });
    const double chance = random_.pick(std::array{0.01, 0.05, 0.2});
    cloud_.network.choose_fault = [this, faults, chance](const Call&) {
      const bool strikes = cloud_.world.now() < outage_until_ || random_.chance(chance);
      return strikes && !faults.empty() ? random_.pick(faults) : Fault::none;
    };
    if (random_.chance(0.5)) cloud_.kinesis.entry_failure_chance = random_.pick(std::array{0.01, 0.2});
    if (random_.chance(0.3)) cloud_.kinesis.listing_lag = random_.between(1s, 45s);
    if (random_.chance(0.3)) cloud_.kinesis.shards_per_page = 2;
  }

  void end_faults() {
    cloud_.network.choose_fault = nullptr;
    cloud_.kinesis.entry_failure_chance = 0;
    cloud_.kinesis.listing_lag = {};
  }

  void send_some() {
    for (size_t count = random_.below(random_.chance(0.05) ? 600 : 30); count > 0; --count) {
      const size_t key = random_.below(random_.chance(0.3) ? 3 : key_count_);
      const size_t bytes = random_.chance(0.005) ? random_.between(20'000, 200'000) : random_.below(300);
      ledger_->send(random_.chance(keyless_part_) ? "" : fmt::format("key-{}", key), bytes);
    }
  }

  void cause_a_mishap() {
    const std::vector<size_t> open = stream_.open_shards();
    const size_t place = random_.below(open.size());
    const WallTime now = cloud_.world.wall_time();
    if (random_.chance(reshard_chance_) && open.size() < 8) {
      stream_.split(open[place], now);
    } else if (random_.chance(reshard_chance_) && place > 0) {
      stream_.merge(open[place - 1], open[place], now);
    } else if (random_.chance(0.1)) {
      // Another producer takes nearly all that the shard allows this second.
      stream_.shards[open[place]].records_written.take(cloud_.world.now(), random_.between(950, 1000));
    }
    if (random_.chance(0.01)) outage_until_ = cloud_.world.now() + random_.between(0s, 8s);
    if (random_.chance(0.005)) producer_->process.pause(random_.between(0s, 15s));
    if (random_.chance(0.005)) producer_->process.clock_skew = random_.between(0min, 20min) - 10min;
    if (random_.chance(0.02)) ledger_->resume_all();
    if (switches_mode_ && random_.chance(0.02)) {
      stream_.auto_distribution = !stream_.auto_distribution;
      has_ignored_keys_ = true;
    }
  }

  Cloud cloud_;
  Random random_;
  Stream& stream_ = cloud_.kinesis.create_stream(stream_name, random_.between(1, 4));
  ClaimsAutoMode liar_{cloud_.kinesis};
  const size_t key_count_ = random_.pick(std::array<size_t, 3>{5, 50, 2000});
  const double keyless_part_ = random_.pick(std::array{0.0, 0.2, 0.9});
  const double reshard_chance_ = random_.pick(std::array{0.0, 0.02, 0.1});
  const bool switches_mode_ = random_.chance(0.15);
  bool gives_up_early_ = false;
  bool has_ignored_keys_ = false;
  Duration outage_until_{};
  std::optional<SimulatedProducer> producer_;
  std::optional<WriteLedger> ledger_;
};

constexpr uint64_t test_count = 4;

using ProducerSeeds = testing::TestWithParam<uint64_t>;

TEST_P(ProducerSeeds, StoreEveryAcceptedRecordInItsKeysOrder) {
  const auto seeds = parse_number<uint64_t>(environment_variable("TAILRACE_PRODUCER_SEEDS").value_or("160")).value();
  Totals totals;
  for (uint64_t seed = GetParam(); seed < seeds; seed += test_count)
    EXPECT_EQ(ProducerChaos(seed).run(totals), "") << "seed " << seed;
  fmt::println("{} records stored, {} failed, {} repeated; {} entries throttled; {} aggregates misrouted",
               totals.stored, totals.failed, totals.repeated, totals.throttled, totals.misrouted);
  // Otherwise the faults have not reached what they are meant to test.
  EXPECT_THAT((std::array{totals.stored, totals.failed, totals.repeated, totals.throttled, totals.misrouted}),
              testing::Each(testing::Gt(0)));
}

INSTANTIATE_TEST_SUITE_P(Quarter, ProducerSeeds, testing::Range<uint64_t>(0, test_count));

TEST(WriteLedger, CatchesAPlantedReorderingBug) {
  std::array<std::string, 10> failures;
  Totals totals;
  for (uint64_t seed = 0; seed < failures.size(); ++seed)
    failures.at(seed) = ProducerChaos(seed, ProducerChaos::Bug::reordering).run(totals);
  EXPECT_THAT(failures, testing::Contains(testing::HasSubstr("can be read before")).Times(testing::Ge(5)));
}

}  // namespace
}  // namespace tailrace::simulation
