// Production workers land a stream in the fake Keyspaces through the production sink, while things go wrong.
#include <map>
#include <memory>
#include <stdexcept>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "consumer/worker.hpp"
#include "simulation/cloud.hpp"
#include "simulation/fakes/keyspaces.hpp"
#include "tables/sinks/keyspaces/destination.hpp"
#include "tables/sinks/shard_writer.hpp"

namespace tailrace::simulation {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using CqlType = FakeKeyspaces::CqlType;

constexpr const char* stream_name = "readings";
constexpr const char* lease_table = "archive";

/// One life of one worker's process.
class SinkWorker {
 public:
  SinkWorker(Cloud& cloud, const std::string& id) : process(cloud.process(id)) {
    const LogCallback quiet = [](LogLevel, std::string_view) {};
    pipeline_ = sinks::keyspaces_pipeline(process, {.table = {.host = FakeKeyspaces::host,
                                                              .keyspace = "plant",
                                                              .name = "readings",
                                                              .username = FakeKeyspaces::username,
                                                              .password = FakeKeyspaces::password},
                                                    .log = quiet});
    consumer::WorkerConfig config;
    config.stream = stream_name;
    config.application = lease_table;
    config.worker_id = id;
    config.start = Start::oldest();
    config.source_access =
        config.dynamodb = {.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }};
    config.log = quiet;
    config.memory = std::make_shared<MemoryBudget>(size_t{128} << 20);
    worker_ = std::make_unique<consumer::Worker>(
        process, config, [this](consumer::Progress&) { return std::make_unique<sinks::ShardWriter>(*pipeline_); });
    process.spawn(worker_->run());
  }
  SinkWorker(const SinkWorker&) = delete;
  SinkWorker& operator=(const SinkWorker&) = delete;
  ~SinkWorker() { process.crash(); }

  Process process;

 private:
  std::unique_ptr<sinks::Pipeline> pipeline_;
  std::unique_ptr<consumer::Worker> worker_;
};

/// One seeded run. Half of its records have a row of their own, and the others overwrite their device's row 0 with a
/// rising version. A broken guarantee is thrown.
class SinkRun {
 public:
  explicit SinkRun(uint64_t seed) : cloud(seed), random_(cloud.world.random().fork()) {
    cloud.dynamodb.on_change = [this](const FakeDynamoDb::Change& change) {
      if (change.after != nullptr) note_lease(*change.after);
    };
    for (const char* id : {"a", "b", "c"}) restart(id);
  }

  void run_with_faults(Duration length) {
    keyspaces.choose_fault = [this](const FakeKeyspaces::Request&) { return keyspaces_fault(); };
    cloud.network.choose_fault = [this](const Call&) { return random_.chance(0.02) ? Fault::reply_lost : Fault::none; };
    for (Duration elapsed{}; elapsed < length; elapsed += 250ms) {
      produce();
      produce();
      if (elapsed == length / 2) crash_a_writer();
      if (random_.chance(0.05)) disturb();
      // Off the beat of the workers' timers, so that a disturbance can meet a request in flight.
      cloud.world.run_for(random_.between(1ms, 499ms));
    }
    keyspaces.choose_fault = nullptr;
    cloud.network.choose_fault = nullptr;
  }

  /// Once the faults have ended, every record must be checkpointed, and each row must hold its last record.
  void expect_all_landed() {
    if (!cloud.world.run_until([this] { return checkpointed_ == produced_; }, 5min))
      throw std::runtime_error(fmt::format("only {} of {} records are checkpointed", checkpointed_, produced_));
    cloud.world.run_for(cloud.network.latest_landing);
    for (const auto& [key, version] : last_versions_) {
      if (stored_version(key) != version)
        throw std::runtime_error(
            fmt::format("the last record of a row is {}, but it holds {}", version, stored_version(key)));
    }
    if (keyspaces.row_count() != last_versions_.size())
      throw std::runtime_error("the table has a row that no record made");
  }

  Cloud cloud;
  FakeKeyspaces keyspaces{cloud.world,
                          cloud.network,
                          "plant",
                          "readings",
                          {{"device", CqlType::text, "partition_key"},
                           {"slot", CqlType::int32, "clustering"},
                           {"version", CqlType::int32}}};
  /// How often each kind of trouble has happened.
  std::map<std::string, size_t> troubles;

 private:
  using RowKey = std::vector<std::string>;
  struct Produced {
    RowKey row;
    size_t version;
  };

  void restart(const std::string& id) {
    workers_.erase(id);
    workers_[id] = std::make_unique<SinkWorker>(cloud, id);
  }

  void produce() {
    const size_t version = ++produced_;
    const RowKey row{fmt::format("device-{}", random_.below(8)), std::to_string(random_.chance(0.5) ? version : 0)};
    const Sequence place = cloud.kinesis.put(
        stream_name, row[0], fmt::format(R"({{"device": "{}", "slot": {}, "version": {}}})", row[0], row[1], version));
    not_checkpointed_[shard_id(place.shard)][place.ordinal] = {row, version};
    last_versions_[row] = version;
  }

  size_t stored_version(const RowKey& row) const {
    return parse_number<size_t>(keyspaces.find(row, "version").value_or("")).value_or(0);
  }

  /// Called at the moment when a checkpoint is stored.
  void note_lease(const Attribute& lease) {
    const std::optional<Sequence> checkpoint = Sequence::parse(lease.text_of("checkpoint"));
    if (!checkpoint && lease.text_of("checkpoint") != "SHARD_END") return;
    std::map<uint64_t, Produced>& records = not_checkpointed_[std::string(lease.text_of("leaseKey"))];
    for (; !records.empty() && (!checkpoint || records.begin()->first <= checkpoint->ordinal); ++checkpointed_) {
      const Produced record = records.extract(records.begin()).mapped();
      if (stored_version(record.row) >= record.version) continue;
      // Thrown on a later turn, because this runs inside the fake DynamoDB.
      cloud.world.after({}, [record] {
        throw std::runtime_error(
            fmt::format("a checkpoint is ahead of record {}, which is not stored", record.version));
      });
    }
  }

  Fault keyspaces_fault() {
    struct Chance {
      const char* name;
      Fault fault;
      double chance;
    };
    const bool is_overloaded = cloud.world.now() < overloaded_until_;
    for (const Chance& each : {Chance{"throttled", Fault::throttled, is_overloaded ? 0.95 : 0.05},
                               {"applied, yet timed out", Fault::applied_then_error, 0.03},
                               {"lands late", Fault::lands_late, 0.05},
                               {"delayed", Fault::delayed, 0.02},
                               {"reply lost", Fault::reply_lost, 0.005},
                               {"request lost", Fault::request_lost, 0.005},
                               {"cut at a request", Fault::unreachable, 0.01},
                               {"server error", Fault::server_error, 0.01}}) {
      if (!random_.chance(each.chance)) continue;
      ++troubles[each.name];
      return each.fault;
    }
    return Fault::none;
  }

  /// Its next request to Keyspaces is its last, so it dies with records that are not stored.
  void crash_a_writer() {
    keyspaces.choose_fault = [this, has_crashed = false](const FakeKeyspaces::Request& request) mutable {
      if (std::exchange(has_crashed, true)) return keyspaces_fault();
      ++troubles["crash"];
      const std::string id = request.connection.caller();
      workers_.at(id)->process.crash();
      cloud.world.after(random_.between(1ms, 20s), [this, id] { restart(id); });
      return random_.chance(0.5) ? Fault::request_lost : Fault::lands_late;
    };
  }

  void disturb() {
    const std::vector<std::shared_ptr<Connection>> open = cloud.network.sockets().open();
    if (open.empty()) return;
    const std::shared_ptr<Connection> connection = random_.pick(open);
    const std::map<std::string, std::function<void()>> disturbances{
        {"cut", [&] { connection->cut(); }},
        {"silence", [&] { connection->silence(); }},
        {"pause", [&] { workers_.at(connection->caller())->process.pause(random_.between(1s, 30s)); }},
        {"overload", [&] { overloaded_until_ = cloud.world.now() + random_.between(1s, 10s); }},
        {"statements forgotten", [&] { keyspaces.forget_prepared_statements(); }},
        {"split", [&] { stream_.split(random_.pick(stream_.open_shards()), cloud.world.wall_time()); }}};
    const auto [name, act] = random_.pick(disturbances);
    ++troubles[name];
    act();
  }

  Random random_;
  Stream& stream_ = cloud.kinesis.create_stream(stream_name, 3);
  Duration overloaded_until_{};
  size_t produced_ = 0;
  size_t checkpointed_ = 0;
  /// By shard, and then by place in it.
  std::map<std::string, std::map<uint64_t, Produced>> not_checkpointed_;
  std::map<RowKey, size_t> last_versions_;
  std::map<std::string, std::unique_ptr<SinkWorker>> workers_;
};

TEST(KeyspacesSinkUnderFaults, NoCheckpointIsAheadOfTheRowsAndEachRowEndsWithItsLastRecord) {
  const uint64_t seeds = parse_number<uint64_t>(environment_variable("TAILRACE_SINK_SEEDS").value_or("")).value_or(8);
  std::map<std::string, size_t> troubles;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    SinkRun run(seed);
    EXPECT_NO_THROW({
      run.run_with_faults(60s);
      run.expect_all_landed();
    }) << "seed "
       << seed;
    for (const auto& [name, count] : run.troubles) troubles[name] += count;
  }
  EXPECT_THAT(troubles, testing::SizeIs(15)) << "some kind of trouble never happened";
}

TEST(KeyspacesSinkUnderFaults, TheCheckNoticesAnAcknowledgedWriteThatIsNotStored) {
  SinkRun run(1);
  run.keyspaces.drops_write = [writes = 0]() mutable { return ++writes % 10 == 0; };
  EXPECT_THAT([&] { run.run_with_faults(60s); }, ThrowsMessage<std::runtime_error>(HasSubstr("a checkpoint is ahead")));
}

// The manual warns of this, and it shows that the timestamps are what keeps a row's order in the first test.
TEST(KeyspacesSinkUnderFaults, WithoutClientSideTimestampsALateWriteCanOverwriteANewerOne) {
  const auto run_seeds = [] {
    for (uint64_t seed = 1; seed <= 8; ++seed) {
      SinkRun run(seed);
      run.keyspaces.has_client_timestamps = false;
      run.run_with_faults(60s);
      run.expect_all_landed();
    }
  };
  EXPECT_THAT(run_seeds, ThrowsMessage<std::runtime_error>(testing::AnyOf(HasSubstr("the last record of a row"),
                                                                          HasSubstr("a checkpoint is ahead"))));
}

}  // namespace
}  // namespace tailrace::simulation
