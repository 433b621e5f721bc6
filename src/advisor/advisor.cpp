#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "advisor/candidates.hpp"
#include "advisor/collector.hpp"
#include "advisor/problems.hpp"
#include "advisor/traffic_reader.hpp"
#include "aws/cql/value.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

constexpr uint64_t rows_between_progress = 1 << 16;

void validate(const Options& options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw Error(Errc::invalid_argument, rule);
  };
  require(options.speedup >= 1e-3 && options.speedup <= 1e9, "the speed-up must be from 0.001 to 1,000,000,000");
  require(options.target_utilisation >= 0.01 && options.target_utilisation <= 1,
          "the target utilisation must be from 0.01 to 1");
  require(options.write_ceiling != 0U && options.read_ceiling != 0U, "a ceiling must be above 0");
  require(options.top >= 1 && options.top <= 10'000, "from 1 to 10,000 partitions can be listed");
  require(!options.time_unit || options.time_unit->count() > 0, "the time unit must be above 0");
}

/// Returns the mean size.
uint64_t measure_rows(const std::vector<Event>& events, Report& report) {
  std::map<std::pair<uint32_t, uint16_t>, uint64_t> rows_of_size;
  uint64_t rows = 0;
  uint64_t total = 0;
  for (const Event& event : events) {
    if (event.is_read) continue;
    ++rows_of_size[{event.bytes, event.extra_units}];
    ++rows;
    total += event.bytes;
  }
  const auto percentile = [&](uint64_t percent) {
    uint64_t seen = 0;
    for (const auto& [size, count] : rows_of_size) {
      seen += count;
      if (seen * 100 < rows * percent) continue;
      const auto [bytes, extra_units] = size;
      if (report.service == Service::kinesis) return RowSize{.bytes = bytes};
      const auto reads = static_cast<double>(read_units(bytes));
      return RowSize{bytes, write_units(bytes) + extra_units, reads, reads / 2};
    }
    return RowSize{};
  };
  report.smallest_row = percentile(0);
  report.median_row = percentile(50);
  report.p99_row = percentile(99);
  report.largest_row = percentile(100);
  return total / std::max<uint64_t>(1, rows);
}

void measure_span(const Traffic& traffic, Report& report) {
  report.start = Time::max();
  report.end = Time::min();
  for (const Trace& trace : traffic.traces) {
    for (const Event& event : trace.events) {
      report.start = std::min(report.start, Time(std::chrono::microseconds(event.time)));
      report.end = std::max(report.end, Time(std::chrono::microseconds(event.time)));
    }
  }
}

std::vector<std::string> spell_key(const Store& store, const Layout& layout, std::string_view key) {
  std::vector<std::string> parts;
  for (const size_t position : layout.partition_key) {
    const std::string_view bytes = layout.partition_key.size() == 1 ? key : take_key_part(key);
    const std::string text = cql::decode(store.columns[position].type.kind, bytes);
    parts.push_back(is_utf8(text) ? text : cql::decode(cql::Kind::blob, bytes));
  }
  return parts;
}

Distribution distribute_over_shards(const Store& store, Trace& trace, const Rules& rules, const Report& report,
                                    uint32_t top) {
  std::vector<uint32_t> shard_of_key(trace.keys.size());
  size_t stand_ins = 0;
  for (uint32_t key = 0; key < shard_of_key.size(); ++key) {
    if (Collector::is_stand_in(trace.keys[key])) {
      shard_of_key[key] = static_cast<uint32_t>(stand_ins++ % store.shards.size());
      continue;
    }
    const kinesis::HashKey hash = kinesis::hash_of(trace.keys[key]);
    const auto next = std::ranges::upper_bound(store.shards, hash, {}, [](const auto& shard) { return shard.first; });
    shard_of_key[key] = static_cast<uint32_t>(next - store.shards.begin() - 1);
  }
  for (Event& event : trace.events) event.key = shard_of_key[event.key];
  Distribution shards = Replay(trace.events, store.shards.size(), rules)
                            .describe(
                                top, report.start, report.end,
                                [&](uint32_t shard) -> std::string_view { return store.shards[shard].second; },
                                [&](uint32_t shard) { return std::vector{store.shards[shard].second}; });
  shards.name = "shards";
  shards.partition_key = {"shard"};
  const Demand& all = shards.demand;
  const double whole = rules.utilisation({static_cast<int64_t>(all.writes.peak), static_cast<int64_t>(all.bytes.peak)});
  if (shards.partitions_over_ceiling == 0) {
    shards.verdict = "No shard is throttled.";
  } else if (report.main.partitions_over_ceiling > 0) {
    shards.verdict = "More shards would not be enough: one key alone is over a shard's limit.";
  } else {
    shards.verdict = fmt::format(
        "Split the hot shards: no single key is over the limit. Spread evenly, the whole stream's peak needs {}.",
        shards_needed(whole, rules.target_utilisation));
  }
  return shards;
}

std::vector<std::string> list_assumptions(const Store& store, const Report& report, uint64_t mean_row_bytes) {
  std::vector<std::string> all = store.assumptions();
  all.emplace_back(
      "A request is throttled if it would take its partition past the ceiling within one second, and is not retried.");
  if (store.service != Service::kinesis) {
    all.emplace_back(
        "Burst banks up to 300 s of a table's unused capacity, without guarantee, and does not lift the "
        "partition ceiling. The capacity with burst takes this traffic to repeat.");
  }
  if (report.main.demand.reads.total > 0) {
    all.push_back(
        fmt::format("A read of unstated size fetches one row of the mean size, {} bytes. Under a better key, "
                    "a read that lacks the added column asks every partition of its key.",
                    mean_row_bytes));
  }
  return all;
}

}  // namespace

class Advisor::Impl {
 public:
  Impl(std::shared_ptr<const Store> store, Options options) : store_(std::move(store)), options_(std::move(options)) {
    validate(options_);
  }

  std::unique_ptr<Impl> fresh() const { return std::make_unique<Impl>(store_, options_); }

  void read(std::istream& traffic) {
    TrafficReader reader(traffic, [&](const Row& header) { return collector_.recognise(header); }, collector_.needed());
    while (true) {
      try {
        const Row* row = reader.next();
        if (row == nullptr) return;
        collector_.add(*row, reader.line());
      } catch (const Error& error) {
        reject(fmt::format("line {} of the traffic", reader.line()), error);
      }
      count_row();
    }
  }

  void add_record(Time arrival, std::string_view partition_key, std::string_view data) {
    count_row();
    try {
      if (store_->service == Service::kinesis) {
        parse_stream_record(partition_key, data);
      } else {
        json_.parse(data, row_);
      }
      collector_.add(row_, rows_seen_, arrival);
    } catch (const Error& error) {
      reject(fmt::format("record {} of the sample", rows_seen_), error);
    }
  }

  Report finish() {
    Traffic& traffic = collector_.traffic();
    if (traffic.rows == 0) {
      throw Error(Errc::invalid_argument,
                  skipped_ == 0 ? "the traffic has no rows" : "no row could be read; " + first_error_);
    }
    Rules rules(store_->service, options_);
    Report report{.service = store_->service,
                  .rows = traffic.rows,
                  .skipped_rows = skipped_,
                  .speedup = options_.speedup,
                  .write_ceiling = static_cast<double>(rules.ceiling[0]),
                  .read_ceiling = rules.is_stream ? 0 : static_cast<double>(rules.ceiling[1]) / 2,
                  .byte_ceiling = rules.is_stream ? static_cast<double>(rules.ceiling[1]) : 0,
                  .violations = collector_.quotas().violations(),
                  .notes = collector_.notes()};
    if (skipped_ > 0)
      report.notes.push_back(fmt::format("Rows skipped: {}. The first was {}.", skipped_, first_error_));
    measure_span(traffic, report);
    rules.unstated_read_bytes = measure_rows(traffic.traces.front().events, report);

    for (Trace& trace : traffic.traces) trace.seal();
    report.main = distribute(0, rules, report);
    for (size_t i = 1; i < store_->layouts.size(); ++i) report.indexes.push_back(distribute(i, rules, report));
    if (rules.is_stream)
      report.shards = distribute_over_shards(*store_, traffic.traces.front(), rules, report, options_.top);
    report.assumptions = list_assumptions(*store_, report, rules.unstated_read_bytes);
    report.blind_spots = store_->blind_spots;
    std::ranges::move(collector_.blind_spots(), std::back_inserter(report.blind_spots));
    if (auto doubt = doubt_from_skipped_rows(report)) report.blind_spots.push_back(std::move(*doubt));
    return report;
  }

 private:
  void count_row() {
    if (++rows_seen_ % rows_between_progress == 0 && options_.on_progress) options_.on_progress(rows_seen_);
  }

  void reject(const std::string& place, const Error& error) {
    const std::string cause = place + ": " + error.cause();
    if (!options_.skip_bad_rows || error.code() != Errc::invalid_argument)
      throw Error(error.code(), cause, error.remedy());
    if (skipped_++ == 0) first_error_ = cause;
  }

  /// A stream takes any bytes. JSON only adds fields to try in better keys.
  void parse_stream_record(std::string_view partition_key, std::string_view data) {
    try {
      json_.parse(data, row_);
    } catch (const Error&) {
      row_ = {.bytes = data.size()};
    }
    constexpr std::string_view key_name = "partitionKey";
    for (Field& field : row_.fields) {
      if (field.name == key_name) field.name = "data's own partitionKey";
    }
    row_.fields.push_back({key_name, partition_key, Field::Form::string});
  }

  Distribution distribute(size_t position, const Rules& rules, const Report& report) {
    const Layout& layout = store_->layouts[position];
    Trace& trace = collector_.traffic().traces[position];
    Replay replay(trace.events, trace.keys.size(), rules);
    Distribution distribution = replay.describe(
        options_.top, report.start, report.end, [&](uint32_t key) { return trace.keys[key]; },
        [&](uint32_t key) { return spell_key(*store_, layout, trace.keys[key]); });
    distribution.name = layout.name;
    for (const size_t column : layout.partition_key) distribution.partition_key.push_back(store_->columns[column].name);
    advise(*store_, layout, collector_.traffic(), replay, rules, distribution);
    compare_capacity(layout, distribution);
    return distribution;
  }

  std::shared_ptr<const Store> store_;
  Options options_;
  Collector collector_{*store_, options_};
  JsonRowParser json_;
  Row row_;
  uint64_t rows_seen_ = 0;
  uint64_t skipped_ = 0;
  std::string first_error_;
};

Advisor::Advisor(const Target& target, Options options)
    : impl_(std::make_unique<Impl>(target.store_, std::move(options))) {}
Advisor::Advisor(Advisor&&) noexcept = default;
Advisor& Advisor::operator=(Advisor&&) noexcept = default;
Advisor::~Advisor() = default;

void Advisor::read(std::istream& traffic) { impl_->read(traffic); }

void Advisor::add_record(Time arrival, std::string_view partition_key, std::string_view data) {
  impl_->add_record(arrival, partition_key, data);
}

Report Advisor::finish() { return std::exchange(impl_, impl_->fresh())->finish(); }

bool Report::has_problem() const {
  const auto throttled = [](const Distribution& each) {
    return each.partitions_over_ceiling > 0 || each.write_capacity.value_or(Capacity{}).exceeds_allowed ||
           each.read_capacity.value_or(Capacity{}).exceeds_allowed;
  };
  return !violations.empty() || !blind_spots.empty() || throttled(main) || std::ranges::any_of(indexes, throttled) ||
         (shards && throttled(*shards));
}

}  // namespace tailrace::keys
