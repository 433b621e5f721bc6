#include <fmt/format.h>
#include <gmock/gmock.h>

#include "admin/checkpoints/edits.hpp"
#include "admin/checkpoints/liveness.hpp"
#include "consumer/worker.hpp"
#include "simulation/cloud.hpp"
#include "source/catalog/aws_catalog.hpp"

namespace tailrace::admin {
namespace {

using fleet::TableContents;
using simulation::Fault;
using simulation::shard_id;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
/// When each partition key's records arrived, in order.
using History = std::map<std::string, std::vector<int64_t>>;

struct Recorder final : consumer::ShardHandler {
  explicit Recorder(History& into) : history(into) {}
  Task<> process(Batch batch) override {
    for (const Record& record : batch)
      history[std::string(record.partition_key())].push_back(epoch_millis(record.arrival_time()));
    co_return;
  }
  History& history;
};

/// A stream with a past, an application that reads it when asked to, and its operator.
struct Scene {
  explicit Scene(uint64_t seed, size_t shards = 2)
      : cloud(seed), stream(cloud.kinesis.create_stream("orders", shards)) {}

  WallTime now() const { return cloud.world.wall_time(); }

  void produce(size_t keys = 12) {
    cloud.world.run_for(5s);
    for (size_t number = 0; number < keys; ++number) {
      const std::string key = fmt::format("key-{}", number);
      cloud.kinesis.put("orders", key, "data");
      sent[key].push_back(epoch_millis(now()));
    }
    cloud.world.run_for(5s);
  }

  /// Returns the times between its events.
  std::vector<WallTime> make_history() {
    std::vector<WallTime> times;
    for (int step = 0; step < 8; ++step) {
      times.push_back(now());
      produce(random.below(13));
      const std::vector<size_t> open = stream.open_shards();
      const size_t chosen = random.below(open.size());
      if (random.chance(0.4)) {
        stream.split(open[chosen], now());
      } else if (chosen > 0 && random.chance(0.7)) {
        stream.merge(open[chosen - 1], open[chosen], now());
      }
      cloud.world.run_for(random.chance(0.3) ? 40min : 3s);
    }
    times.push_back(now());
    return times;
  }

  /// Runs a worker for long enough to catch up and to clean finished leases away.
  History read(Start start = Start::oldest(), const std::function<void()>& meanwhile = [] {}) {
    consumer::WorkerConfig config;
    config.stream = "orders";
    config.application = "billing";
    config.worker_id = "w";
    config.start = start;
    config.source_access = config.dynamodb = config.cloudwatch = access;
    config.settings.cleanup_interval = 5s;
    config.log = [](LogLevel, std::string_view) {};
    config.memory = std::make_shared<MemoryBudget>(size_t{64} << 20);
    History delivered;
    simulation::Process host = cloud.process("worker");
    consumer::Worker worker(host, config, [&](consumer::Progress&) { return std::make_unique<Recorder>(delivered); });
    host.spawn(worker.run());
    cloud.world.run_for(90s);
    meanwhile();
    worker.request_stop();
    cloud.world.run_for(20s);
    host.crash();
    return delivered;
  }

  TableContents scan() {
    process.run(tables.detect_layout());
    return process.run(tables.scan());
  }

  std::vector<Edit> plan(Start target, std::vector<std::string> shards = {}) {
    ResetFindings findings;
    return process.run(edits_for_reset(process, *catalog, scan(), {.address = "orders"},
                                       {.to = target, .shards = std::move(shards)}, findings));
  }

  void apply(const std::vector<Edit>& edits) { process.run(apply_edits(tables, scan(), edits)); }

  /// A first attempt is cut off after some of its writes. Some replies are lost too.
  void reset(Start target, const std::vector<std::string>& shards = {}) {
    size_t writes_left = random.below(6);
    cloud.network.choose_fault = [&](const simulation::Call& call) {
      if (!call.operation.ends_with("Item") || call.operation == "GetItem") return Fault::none;
      if (writes_left == 0) return Fault::denied;
      --writes_left;
      return random.chance(0.1) ? Fault::reply_lost : Fault::none;
    };
    const std::vector<Edit> edits = plan(target, shards);
    const Result<> first = process.run(attempt(apply_edits(tables, scan(), edits)));
    EXPECT_TRUE(first || first.error().service_code() == "AccessDeniedException") << first.error().what();
    cloud.world.run_for(1s);
    cloud.network.choose_fault = {};
    apply(plan(target, shards));
    EXPECT_THAT(plan(target, shards), IsEmpty());
  }

  History sent_since(WallTime time) const {
    History part = sent;
    for (auto& [key, times] : part) std::erase_if(times, [&](int64_t each) { return each < epoch_millis(time); });
    std::erase_if(part, [](const auto& entry) { return entry.second.empty(); });
    return part;
  }

  simulation::Cloud cloud;
  simulation::Stream& stream;
  simulation::Random random = cloud.world.random().fork();
  History sent;
  Settings settings;
  simulation::Process process = cloud.process("operator");
  aws::Access access{.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }};
  aws::Client dynamodb{process, access, aws::dynamodb};
  std::unique_ptr<source::Catalog> catalog = source::make_aws_catalog(process, {access});
  fleet::Tables tables{dynamodb, "billing", settings};
};

class AnyLineage : public testing::TestWithParam<uint64_t> {
 protected:
  AnyLineage() { scene.cloud.kinesis.short_reply_chance = 0.2; }
  Scene scene{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Seeds, AnyLineage, testing::Range<uint64_t>(1, 21));

TEST_P(AnyLineage, ExactlyTheRecordsFromTheTargetAreDelivered) {
  // The application has read all of the past, none of it, or began after it.
  const size_t kind = GetParam() % 3;
  if (kind == 0) scene.read();
  const std::vector<WallTime> times = scene.make_history();
  if (kind > 0) scene.read(kind == 1 ? Start::oldest() : Start::latest());

  const WallTime time = times[scene.random.below(times.size())];
  for (const Start target : {Start::at(time), Start::latest(), Start::oldest(), Start::at(time)}) {
    const WallTime from = target.kind == Start::Kind::latest ? scene.now() : target.time;
    scene.reset(target);
    scene.produce();
    ASSERT_EQ(scene.read(Start::latest()), scene.sent_since(from));
  }
}

TEST_P(AnyLineage, OneShardIsRewoundAndNoOtherKeyIsLeftStale) {
  const std::vector<WallTime> times = scene.make_history();
  scene.read();
  const WallTime time = times[scene.random.below(times.size())];
  const simulation::Shard& shard = scene.stream.shards[scene.random.below(scene.stream.shards.size())];
  scene.reset(Start::at(time), {shard_id(shard.number)});
  scene.produce();

  History delivered = scene.read();
  for (const auto& [key, wanted] : scene.sent_since(time)) {
    const simulation::HashKey hash = simulation::hash_of(key);
    const bool is_named = shard.first_hash <= hash && hash <= shard.last_hash;
    const auto count =
        is_named ? std::ssize(wanted) : std::clamp<ptrdiff_t>(std::ssize(delivered[key]), 1, std::ssize(wanted));
    EXPECT_EQ(delivered[key], std::vector(wanted.end() - count, wanted.end())) << key;
  }
}

TEST_P(AnyLineage, AnExportBringsItsMomentBack) {
  scene.make_history();
  scene.read(GetParam() % 2 == 0 ? Start::oldest() : Start::latest());
  const WallTime time = scene.now();
  const std::vector<StreamRef> streams{{.address = "orders"}};
  const CheckpointFile file = read_checkpoints(export_checkpoints(scene.scan(), streams, "billing", time), "it");
  const auto plan = [&] {
    return scene.process.run(edits_for_import(scene.process, *scene.catalog, scene.scan(), file, streams));
  };
  EXPECT_THAT(plan(), IsEmpty());

  scene.make_history();
  if (scene.random.chance(0.5)) {
    scene.read();
  } else {
    scene.reset(Start::oldest());
  }
  scene.apply(plan());
  EXPECT_THAT(plan(), IsEmpty());
  EXPECT_EQ(scene.read(), scene.sent_since(time));
}

TEST(Reset, NeverSkipsTheRecordsOfAShardThatWasNotNamed) {
  Scene scene(1, 1);
  scene.read();
  scene.produce();
  scene.stream.split(0, scene.now());
  scene.produce();
  EXPECT_THAT([&] { scene.plan(Start::latest(), {"1"}); },
              ThrowsMessage<Error>(HasSubstr("reading has not come that far in " + shard_id(0))));
}

TEST(Reset, KeepsThePauseOfKeysWhoseShardIsFinishedAndWaitsForAMerge) {
  Scene scene(1);
  scene.read();
  scene.stream.merge(0, 1, scene.now());
  scene.stream.split(2, scene.now());
  scene.produce();
  fleet::LeaseStore& store = scene.tables.leases();
  const fleet::Lease finished{.key = shard_id(0), .checkpoint = Position::shard_end(), .children = {shard_id(2)}};
  scene.process.run(store.reposition(scene.scan().leases.at(0), finished));
  for (const fleet::Lease& lease : scene.scan().leases)
    scene.process.run(store.give_orders(lease, {.paused_at = scene.now()}));

  scene.apply(scene.plan(Start::latest()));
  const TableContents table = scene.scan();
  for (const size_t shard : {3U, 4U}) {
    ASSERT_NE(table.find_lease(shard_id(shard)), nullptr);
    EXPECT_TRUE(table.find_lease(shard_id(shard))->orders.paused_at) << shard;
  }
}

TEST(Reset, AMarkThatLandsLateDoesNotHoldALeaseThatWasMadeAgain) {
  Scene scene(1);
  fleet::Lease held;
  scene.read(Start::oldest(), [&] { held = scene.scan().leases.at(0); });
  fleet::LeaseStore& store = scene.tables.leases();
  scene.process.run(store.delete_by_force(held.key));
  scene.process.run(store.create({.key = held.key, .checkpoint = Position::trim_horizon()}));
  EXPECT_EQ(scene.process.run(store.give_orders(held, {.resetting = true})), fleet::WriteOutcome::condition_failed);
}

TEST(Reset, AReleaseThatLandsLateDoesNotFreeTheLeaseOfTheNextReset) {
  Scene scene(1, 1);
  scene.read();
  fleet::LeaseStore& store = scene.tables.leases();
  const auto create_as_a_reset_does = [&] {
    scene.process.run(store.delete_by_force(shard_id(0)));
    scene.process.run(store.create({.key = shard_id(0), .checkpoint = Position("1"), .orders = {.resetting = true}}));
    return scene.scan().leases.at(0);
  };
  const fleet::Lease first = create_as_a_reset_does();
  create_as_a_reset_does();
  EXPECT_EQ(scene.process.run(store.give_orders(first, {})), fleet::WriteOutcome::condition_failed);
}

TEST(Reset, ALeaseThatLandsAfterItsShardWasReadAgainIsDeletedUnread) {
  Scene scene(1, 1);
  const Position first(scene.cloud.kinesis.put("orders", "key", "data").text());
  scene.produce();
  scene.stream.split(0, scene.now());
  scene.produce();
  scene.read();
  ASSERT_EQ(scene.scan().find_lease(shard_id(0)), nullptr);

  scene.process.run(scene.tables.leases().create(
      {.key = shard_id(0), .checkpoint = first, .orders = {.resetting = true, .reset_at = scene.now()}}));
  EXPECT_THAT(scene.read(), IsEmpty());
  EXPECT_EQ(scene.scan().find_lease(shard_id(0)), nullptr);
}

TEST(Reset, ClearsAwayTheLeaseOfAnExpiredShard) {
  Scene scene(1, 1);
  scene.read();
  scene.stream.split(0, scene.now());
  scene.cloud.world.run_for(25h);
  scene.produce();
  scene.reset(Start::oldest());
  EXPECT_EQ(scene.scan().find_lease(shard_id(0)), nullptr);
  EXPECT_EQ(scene.read(), scene.sent);
}

TEST(Reset, FindsTheEndOfABusyPastWithoutReadingIt) {
  Scene scene(1, 1);
  simulation::Sequence last;
  for (int second = 0; second < 3 * 3600; ++second) {
    scene.cloud.world.run_for(1s);
    last = scene.cloud.kinesis.put("orders", "key", "1");
  }
  scene.cloud.world.run_for(13h);
  const std::unique_ptr<source::Stream> stream = scene.catalog->open("orders");
  const source::Place place = scene.process.run(stream->seek({shard_id(0)}, Start::latest(), scene.now() - 25h));
  EXPECT_EQ(place.checkpoint, Position(last.text()));
  EXPECT_LT(scene.cloud.kinesis.bytes_read, 40);
  EXPECT_EQ(scene.cloud.kinesis.throttled, 0);
}

TEST(Reset, StoresTheRecordBeforeTheFirstWantedOne) {
  Scene scene(1, 1);
  scene.read();
  const WallTime before_all = scene.now();
  scene.produce();
  const simulation::Sequence last_unwanted = scene.cloud.kinesis.put("orders", "key", "data");
  scene.cloud.world.run_for(3h);
  const WallTime target = scene.now();
  scene.produce();
  scene.read();
  EXPECT_EQ(scene.plan(Start::at(target)).at(0).after->checkpoint, Position(last_unwanted.text()));
  EXPECT_EQ(scene.plan(Start::at(before_all)).at(0).after->checkpoint, Position::trim_horizon());
}

TEST(Reset, DoesNotTakeOneFalseEndForTheEndOfAShard) {
  Scene scene(1, 1);
  scene.read();
  const WallTime target = scene.now();
  scene.produce();
  scene.stream.split(0, scene.now());
  scene.cloud.kinesis.false_end_chance = 1;
  scene.reset(Start::at(target));
  EXPECT_EQ(scene.read(), scene.sent);
}

TEST(Reset, DoesNotTakeShardsThatAListingLacksYetForExpiredOnes) {
  Scene scene(1, 1);
  scene.cloud.world.run_for(10min);
  scene.stream.split(0, scene.now());
  scene.produce();
  scene.read();
  scene.cloud.kinesis.listing_lag = 5min;
  EXPECT_THAT([&] { scene.plan(Start::latest()); },
              ThrowsMessage<Error>(HasSubstr("does not list shardId-000000000002 yet")));
}

TEST(Reset, GivesWayToAWorkerThatStartsAfterThePlanWasMade) {
  Scene scene(1);
  scene.produce();
  scene.read();
  const std::vector<Edit> edits = scene.plan(Start::oldest());
  scene.read();
  EXPECT_THAT([&] { scene.apply(edits); }, ThrowsMessage<Error>(HasSubstr("someone else has just changed")));
}

TEST(Liveness, ARunningWorkerIsNoticedAndAStoppedOneNeedsNoWait) {
  Scene scene(1);
  scene.read(Start::oldest(), [&] {
    const TableContents table = scene.scan();
    const Instant until = scene.process.now() + silence_needed(table, scene.now(), scene.settings);
    EXPECT_THAT([&] { scene.process.run(expect_no_workers(scene.tables, table, until, scene.settings)); },
                ThrowsMessage<Error>(HasSubstr("the worker 'w' is alive")));
  });
  EXPECT_EQ(silence_needed(scene.scan(), scene.now(), scene.settings), 0s);
}

TEST(Liveness, TheWaitOutlastsEachKindOfQuietWorker) {
  const WallTime now = from_epoch_millis(1'000'000);
  const fleet::LeaderLock java_lock{"java", 120s, "v"};
  const std::vector<std::tuple<const char*, TableContents, Duration>> cases{
      {"a holder of ours", {.leases = {{.key = "s", .owner = "w", .tenure = "1@w"}}}, 10s},
      {"a Java holder", {.leases = {{.key = "s", .owner = "java"}}}, 20s},
      {"a Java worker without leases", {.workers = {{"java", 995}}}, 35s},
      {"one whose report is ahead of the clock", {.workers = {{"java", 9000}}}, 40s},
      {"one that stopped long ago", {.workers = {{"java", 900}}, .lock = java_lock}, 0s},
      {"a leader that has yet to report", {.lock = java_lock}, 40s},
      {"ours, free to take the lock", {.workers = {{.id = "w", .time = 1000, .native = true}}}, 5s},
      {"ours, behind a dead Java leader",
       {.workers = {{"java", 900}, {.id = "w", .time = 1000, .native = true}}, .lock = java_lock},
       40s}};
  for (const auto& [name, table, wanted] : cases) EXPECT_EQ(silence_needed(table, now, Settings()), wanted) << name;
  EXPECT_EQ(silence_needed({.workers = {{.id = "w", .time = 1000, .native = true}}}, now, Settings(), true), 40s);
}

}  // namespace
}  // namespace tailrace::admin
