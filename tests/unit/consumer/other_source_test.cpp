// The fleet and the consumer on a source that is not Kinesis, and on sources that break their side of the contract.
#include <list>
#include <ranges>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

/// A log like a table's change stream. Its shards have no hash ranges and each ends after a while, without naming its
/// child. Replies say nothing of lag, every other one is empty, and sequence numbers vary in length.
struct ChangeLog {
  struct Change {
    std::string sequence_number;
    std::string data;
    WallTime time;
  };
  struct Shard : source::Shard {
    std::list<Change> changes{};
  };

  void roll_over() {
    Shard next{{.id = fmt::format("shardId-{:020}-0a1b2c3d", shards.size()), .range = {0, 1}}};
    if (!shards.empty()) {
      shards.back().open = false;
      next.parents = {shards.back().id};
    }
    shards.push_back(next);
  }
  void append(std::string data, WallTime time) {
    shards.back().changes.push_back({std::to_string(last_number += 37), std::move(data), time});
  }

  std::list<Shard> shards;
  int last_number = 0;
  /// Faults of the source's own.
  bool forgets_to_reserve = false;
  bool repeats_records = false;
};

class ChangeReader final : public source::ShardReader {
 public:
  ChangeReader(Runtime& runtime, const ChangeLog& log, const source::ReadOptions& options)
      : runtime_(runtime),
        log_(log),
        shard_(*std::ranges::find(log.shards, options.shard.id, &source::Shard::id)),
        after_(options.after),
        memory_(options.memory) {}

  Task<std::shared_ptr<source::Page>> next() override {
    co_await runtime_.sleep(1s);
    auto page = std::make_shared<source::Page>(Reservation(memory_));
    if (++reads_ % 2 == 1) co_return page;
    for (const ChangeLog::Change& change : shard_.changes) {
      if (Position(change.sequence_number) > after_)
        page->records.emplace_back(Record::Fields{change.data, "key", change.sequence_number, {}, change.time});
    }
    if (!page->records.empty() && !log_.repeats_records) after_ = page->records.back().position();
    if (!log_.forgets_to_reserve) page->memory.resize(page->footprint());
    page->caught_up = shard_.open;
    page->ends_shard = !shard_.open;
    co_return page;
  }
  void disconnect() override {}
  Task<source::Continuity> check_continuity(const source::Page& /*page*/) override { co_return {}; }

 private:
  Runtime& runtime_;
  const ChangeLog& log_;
  const ChangeLog::Shard& shard_;
  Position after_;
  std::shared_ptr<MemoryAccount> memory_;
  int reads_ = 0;
};

class ChangeSource final : public source::Stream, public source::Catalog {
 public:
  ChangeSource(Runtime& runtime, const ChangeLog& log) : runtime_(runtime), log_(log) {}

  const std::string& name() const override { return name_; }
  std::string_view service_name() const override { return "the change log"; }
  Task<source::StreamDescription> describe() override { co_return {.arn = "changes", .epoch = "1", .ready = true}; }
  Task<std::vector<source::Shard>> list_shards(std::optional<WallTime> /*since*/) override {
    co_return std::vector<source::Shard>(log_.shards.begin(), log_.shards.end());
  }
  Task<bool> is_position_of(std::string /*shard_id*/, Position /*position*/) override { co_return true; }
  Task<source::Place> seek(source::Shard /*shard*/, Start /*target*/, WallTime /*horizon*/) override { co_return {}; }
  Task<Position> last_record_before(std::string /*id*/, WallTime /*time*/, WallTime /*horizon*/) override {
    co_return {};
  }
  std::unique_ptr<source::ShardScanner> open_scanner(const source::ScanOptions& /*options*/) override { return {}; }
  void expect(const source::StreamDescription& /*description*/) override {}
  void set_up_reading(const StreamOptions& /*options*/) override {}
  std::unique_ptr<source::ShardReader> open_reader(const source::ReadOptions& options) override {
    return std::make_unique<ChangeReader>(runtime_, log_, options);
  }
  Duration idle_time() const override { return 1s; }
  Task<> tear_down_reading() override { co_return; }

  std::unique_ptr<source::Stream> open(const std::string& /*address*/) override {
    return std::make_unique<ChangeSource>(runtime_, log_);
  }
  std::string address_of(const source::StreamName& identifier) const override { return identifier.name; }
  WallTime service_time() const override { return runtime_.wall_time(); }
  WallTime earliest_service_time() const override { return runtime_.wall_time(); }
  std::map<std::string_view, const aws::Client*> clients() const override { return {}; }

 private:
  Runtime& runtime_;
  const ChangeLog& log_;
  std::string name_ = "changes";
};

class OtherSource : public testing::Test {
 protected:
  struct Member {
    Member(OtherSource& test, const std::string& id, HandlerFactory make_handler)
        : process(test.cloud.world, test.cloud.network, id),
          worker(process, test.config_for(id), std::move(make_handler),
                 std::make_unique<ChangeSource>(process, test.log)) {}
    ~Member() { process.crash(); }

    simulation::Process process;
    Worker worker;
  };

  OtherSource() { log.roll_over(); }

  WorkerConfig config_for(const std::string& id) {
    WorkerConfig config = simulated_config(id, warnings);
    config.stream = "changes";
    return config;
  }
  HandlerFactory collect() {
    return [this](Progress&) { return std::make_unique<CollectingWorker::Handler>(delivered); };
  }
  std::string stored(const std::string& shard_id, std::string_view attribute) {
    const simulation::Attribute* lease = cloud.dynamodb.find("billing", shard_id);
    return lease != nullptr ? std::string(lease->text_of(attribute)) : "no lease";
  }

  simulation::Cloud cloud;
  ChangeLog log;
  std::vector<std::string> warnings;
  Records delivered;
};

TEST_F(OtherSource, AFleetFollowsShardsThatKeepEndingThroughACrash) {
  std::list<Member> members;
  for (const char* id : {"a", "b"}) {
    Member& member = members.emplace_back(*this, id, collect());
    member.process.spawn(member.worker.run());
  }
  std::vector<std::string> sent;
  for (int minute = 1; minute <= 30; ++minute) {
    log.append(sent.emplace_back(std::to_string(minute)), members.back().process.wall_time());
    if (minute % 5 == 0) log.roll_over();
    cloud.world.run_for(1min);
    if (minute == 12)
      members.remove_if(
          [&](const Member& member) { return member.process.name() == stored(log.shards.back().id, "leaseOwner"); });
  }
  cloud.world.run_for(1min);

  EXPECT_EQ(members.size(), 1);
  EXPECT_EQ(delivered["key"], sent);
  EXPECT_EQ(stored(log.shards.front().id, "checkpoint"), "no lease") << "finished leases are cleaned up";
  EXPECT_EQ(stored(log.shards.back().id, "startingHashKey"), "0");
  EXPECT_EQ(stored(log.shards.back().id, "endingHashKey"), "1");
}

TEST_F(OtherSource, APageOutsideTheBudgetStopsTheWorker) {
  log.forgets_to_reserve = true;
  log.append("one", {});
  Member member(*this, "a", collect());

  const Result<> result = member.process.run(attempt(member.worker.run()), 5min);

  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code(), Errc::internal);
  EXPECT_THAT(result.error().what(), testing::HasSubstr("memory budget"));
  EXPECT_TRUE(delivered.empty());
}

TEST_F(OtherSource, ACheckpointThatWouldPassAnUnfinishedBatchStopsTheWorker) {
  /// Acknowledges its first batch only once it has a second, which it keeps.
  struct Lagging final : ShardHandler {
    Task<> process(Batch batch) override {
      acks.push_back(batch.defer());
      if (acks.size() == 2) acks.front().acknowledge();
      co_return;
    }
    std::vector<Ack> acks;
  };
  log.repeats_records = true;
  log.append("one", {});
  Member member(*this, "a", [](Progress&) { return std::make_unique<Lagging>(); });

  const Result<> result = member.process.run(attempt(member.worker.run()), 5min);

  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code(), Errc::internal);
  EXPECT_THAT(result.error().what(), testing::HasSubstr("a checkpoint never passes unfinished work"));
  EXPECT_EQ(stored(log.shards.front().id, "checkpoint"), "TRIM_HORIZON");
}

}  // namespace
}  // namespace tailrace::consumer
