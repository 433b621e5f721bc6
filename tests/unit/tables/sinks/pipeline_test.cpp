#include "tables/sinks/pipeline.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "consumer/testing/tenure_in_memory.hpp"
#include "simulation/cloud.hpp"
#include "tables/sinks/shard_writer.hpp"

namespace tailrace::sinks {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Arrival {
  std::string partition;
  std::string data;
  uint32_t units = 0;
  Duration time{};
};

/// Takes records of the form `PARTITION ROW UNITS [ANYTHING]`, each after a delay of its own.
class Table final : public Destination {
 public:
  explicit Table(simulation::Cloud& cloud, Runtime& runtime) : cloud_(cloud), runtime_(runtime) {}

  Traits traits() const override { return {"t", 16, 1}; }
  Task<Router> router() override { co_return route; }
  void add_usage(SinkStats& /*stats*/) override {}

  Task<Result<std::vector<uint32_t>>> write(std::vector<SourceRecord> sources) override {
    const Route target = route(sources.front());
    const std::string data(sources.front().record->data());
    co_await runtime_.sleep(runtime_.random_between(0ms, 20ms));
    ++attempts;
    if (std::optional<Error> error = std::exchange(next_error, std::nullopt)) throw std::move(*error);
    while (repeats_by_itself && repeats_by_itself(data)) {
      co_await runtime_.sleep(300ms);
      ++attempts;
    }
    if (fails && fails(data)) throw Error(Errc::throttled, "timed out");
    if (data.ends_with("bad")) co_return std::unexpected(Error(Errc::rejected, "it is bad"));
    arrivals.push_back({target.partition, data, target.units, cloud_.world.now()});
    co_await runtime_.sleep(runtime_.random_between(0ms, 20ms));
    co_return std::vector(1, target.units);
  }

  /// The most units in any second, of one partition or of all.
  uint64_t peak(std::string_view partition = {}) const {
    uint64_t most = 0;
    for (const Arrival& first : arrivals) {
      uint64_t units = 0;
      for (const Arrival& each : arrivals) {
        if ((partition.empty() || each.partition == partition) && each.time >= first.time &&
            each.time < first.time + 1s)
          units += each.units;
      }
      most = std::max(most, units);
    }
    return most;
  }

  std::vector<Arrival> arrivals;
  size_t attempts = 0;
  std::function<bool(const std::string&)> fails;
  /// As a client does within one call.
  std::function<bool(const std::string&)> repeats_by_itself;
  std::optional<Error> next_error;

 private:
  static Route route(const SourceRecord& source) {
    const std::vector<std::string_view> words = split(source.record->data(), ' ');
    return {.partition = std::string(words[0]),
            .sequence = std::string(words[1]),
            .units = parse_number<uint32_t>(words[2]).value_or(0)};
  }

  simulation::Cloud& cloud_;
  Runtime& runtime_;
};

struct PacedSink : testing::Test {
  std::shared_ptr<RecordGroup> group(const std::vector<std::string>& lines) {
    std::vector<Record>& records = batches.emplace_back();
    for (const std::string& line : lines) {
      const std::string& data = text.emplace_back(line);
      records.emplace_back(Record::Fields{.data = data, .sequence_number = text.emplace_back(std::to_string(++sent))});
    }
    return std::make_shared<RecordGroup>(ShardInfo{"stream", "shard"}, records);
  }

  std::shared_ptr<RecordGroup> enqueue(const std::vector<std::string>& lines) {
    const std::shared_ptr<RecordGroup> queued = group(lines);
    process.run(pipeline.enqueue(queued));
    return queued;
  }

  /// `pattern` is given each number up to `count`.
  static std::vector<std::string> numbered(size_t count, fmt::format_string<size_t&> pattern) {
    std::vector<std::string> lines;
    lines.reserve(count);
    for (size_t number = 0; number < count; ++number) lines.push_back(fmt::format(pattern, number));
    return lines;
  }

  std::deque<std::string> text;
  std::deque<std::vector<Record>> batches;
  size_t sent = 0;
  std::vector<std::string> logged;
  simulation::Cloud cloud;
  simulation::Process process = cloud.process("worker");
  Logger log{[this](LogLevel, std::string_view line) { logged.emplace_back(line); }};
  Pipeline pipeline{
      process, std::make_unique<Table>(cloud, process), DeadLetters(process, "", {}, log), {100, 300}, log};
  Table& table = dynamic_cast<Table&>(pipeline.destination());
};

TEST_F(PacedSink, AHotKeyWaitsAndIsNamedWhileColdOnesFlow) {
  const auto hot = enqueue(numbered(1000, "hot {} 1"));
  cloud.world.run_for(500ms);
  process.run(pipeline.write(group(numbered(100, "cold-{} row 1"))));
  EXPECT_LT(cloud.world.now(), 1s);
  const SinkStats stats = pipeline.stats();
  ASSERT_EQ(stats.hot_keys.size(), 1);
  EXPECT_EQ(stats.hot_keys[0].key, "hot");
  EXPECT_EQ(stats.hot_keys[0].records_waiting, 900);

  ASSERT_TRUE(cloud.world.run_until([&] { return hot->outcome.has_value(); }, 10s));
  EXPECT_EQ(table.peak("hot"), 100);
  EXPECT_THAT(logged, ElementsAre(HasSubstr("the hot key 'hot' of table 't'")));
  EXPECT_THAT(logged, ElementsAre(HasSubstr("the metrics show it as " + stats.hot_keys[0].digest)));
  cloud.world.run_for(2min);
  EXPECT_TRUE(pipeline.stats().hot_keys.empty());
}

TEST_F(PacedSink, ShardsWithinTheirPaceHoldARateThatOneKeyCannot) {
  for (int row = 0; row < 2000; ++row) {
    enqueue({fmt::format("hot,{} {} 1", row % 4, row)});
    cloud.world.run_for(((row + 1) * 4ms) - cloud.world.now());
  }
  cloud.world.run_for(50ms);
  EXPECT_EQ(table.arrivals.size(), 2000);
  EXPECT_GE(table.peak(), 240);
  EXPECT_TRUE(pipeline.stats().hot_keys.empty());
}

TEST_F(PacedSink, TheTableIsPacedInUnits) {
  process.run(pipeline.write(group(numbered(500, "key-{} row 3"))));
  EXPECT_EQ(table.peak(), 300);
  EXPECT_LT(cloud.world.now(), 5s);
  EXPECT_TRUE(logged.empty());
}

TEST_F(PacedSink, AWriteAboveTheRateGoesAloneAndIsPaidFor) {
  process.run(pipeline.write(group({"a 1 250", "a 2 1"})));
  EXPECT_GE(table.arrivals.at(1).time, 2500ms);
}

TEST_F(PacedSink, EachRowKeepsItsOrderThroughFailures) {
  table.fails = [this](const std::string&) { return process.random() % 4 == 0; };
  std::map<std::string, std::vector<std::string>> expected;
  for (int version = 0; version < 300; ++version) {
    const std::string row = fmt::format("{} {}", process.random() % 3, process.random() % 3);
    enqueue({expected[row].emplace_back(fmt::format("{} 1 v{}", row, version))});
  }
  cloud.world.run_for(5min);
  std::map<std::string, std::vector<std::string>> written;
  for (const Arrival& each : table.arrivals) written[each.data.substr(0, 3)].push_back(each.data);
  EXPECT_EQ(written, expected);
  EXPECT_EQ(pipeline.stats().requests_throttled, table.attempts - 300);
}

TEST_F(PacedSink, AThrottledKeyDoesNotHoldUpTheOthers) {
  table.fails = [](const std::string& data) { return data.starts_with("hot"); };
  enqueue(numbered(500, "hot {} 1"));
  cloud.world.run_for(5s);
  process.run(pipeline.write(group(numbered(200, "cold-{} row 1"))));
  EXPECT_LT(cloud.world.now(), 6s);
  EXPECT_THAT(logged, Contains(HasSubstr("'hot' of table 't' is being throttled")));
}

TEST_F(PacedSink, AnOutageIsProbedGentlyAndReportedAfterAMinute) {
  table.fails = [](const std::string&) { return true; };
  EXPECT_THAT([&] { process.run(pipeline.write(group(numbered(5000, "key-{} row 1")))); },
              ThrowsMessage<Error>(HasSubstr("timed out")));
  EXPECT_THAT(cloud.world.now(), testing::AllOf(testing::Ge(60s), testing::Lt(61s)));
  EXPECT_LT(table.attempts, 60 * 50);
  table.fails = nullptr;
  process.run(pipeline.write(group({"key-1 row 1"})));
  EXPECT_EQ(table.arrivals.size(), 1);
}

TEST_F(PacedSink, WhatIsWithdrawnIsNotSentAndItsRecordsAreLetGo) {
  const auto hot = enqueue(numbered(1000, "hot {} 1"));
  cloud.world.run_for(500ms);
  pipeline.withdraw(*hot);
  cloud.world.run_for(1min);
  EXPECT_EQ(table.arrivals.size(), 100);
  EXPECT_EQ(hot.use_count(), 1);
}

TEST_F(PacedSink, ARefusedRecordStopsItsParcel) {
  EXPECT_THAT([&] { process.run(pipeline.write(group({"a 1 1 bad"}))); },
              ThrowsMessage<Error>(HasSubstr("record 1/0 of shard cannot be stored in table 't': it is bad")));
  EXPECT_EQ(table.attempts, 1);
}

/// Its batches come from a tenure that runs out after 2.5 s, and whose handler is never told so.
struct LeasedSink : PacedSink {
  LeasedSink() { *tenure.held_until() = process.now() + 2500ms; }

  Batch batch(const std::vector<std::string>& lines) {
    return Batch(progress.begin(group(lines)->records, nullptr, {}));
  }
  void expect_lease_lost(const Batch& written) {
    EXPECT_THAT([&] { process.run(pipeline.write(group_of(written))); },
                testing::Throws<Error>(testing::Property(&Error::code, Errc::lease_lost)));
  }

  TenureInMemory tenure{process, {.stream = "stream", .shard_id = "shard"}};
  consumer::Progress progress{process, tenure, CheckpointMode::automatic, "stream"};
};

TEST_F(LeasedSink, SendsNoQueuedWriteOnceTheLeaseHasRunOut) {
  ShardWriter writer(pipeline);
  process.run(writer.process(batch(numbered(1000, "hot {} 1"))));
  cloud.world.run_for(1min);
  EXPECT_EQ(table.attempts, 300);
  EXPECT_EQ(pipeline.stats().records_waiting, 0);
  EXPECT_EQ(progress.finished(), Position::trim_horizon());
}

TEST_F(LeasedSink, NorDoesAWriteForAHandlerOfOnesOwn) {
  const auto other_shard = enqueue(numbered(500, "other {} 1"));
  expect_lease_lost(batch(numbered(1000, "hot {} 1")));
  expect_lease_lost(batch({"cold row 1"}));
  cloud.world.run_for(1min);
  EXPECT_EQ(table.attempts, 300 + 500);
  EXPECT_TRUE(other_shard->outcome.value().has_value());
}

TEST_F(LeasedSink, StopsADestinationThatIsRepeatingAWrite) {
  table.repeats_by_itself = [this](const std::string&) { return cloud.world.now() < 10s; };
  expect_lease_lost(batch({"a row 1"}));
  cloud.world.run_for(1min);
  EXPECT_EQ(table.attempts, 9);
  EXPECT_TRUE(table.arrivals.empty());
}

TEST_F(LeasedSink, TellsTheConsumerWhoseFaultAFailureIs) {
  const auto blame_for = [this](const std::string& line, std::optional<Error> error) {
    table.next_error = std::move(error);
    const Batch failing = batch({line});
    EXPECT_THROW(process.run(pipeline.write(group_of(failing))), Error);
    return detail::Delivery::of(failing).report->read().cause;
  };
  EXPECT_EQ(blame_for("a 1 1 bad", {}), RecordGroup::Cause::record);
  EXPECT_EQ(blame_for("b 1 1", Error(Errc::not_found, "no table")), RecordGroup::Cause::passing_fault);
  EXPECT_EQ(blame_for("c 1 1", Error(Errc::invalid_argument, "no such field")), RecordGroup::Cause::set_up);
}

}  // namespace
}  // namespace tailrace::sinks
