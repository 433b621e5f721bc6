#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "advisor/candidates.hpp"
#include "advisor/collector.hpp"
#include "advisor/traffic_reader.hpp"
#include "advisor/wording.hpp"
#include "base/require.hpp"
#include "tables/rows/capacity.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

constexpr uint64_t rows_between_progress = 1 << 16;

void validate(const Options& options) {
  require_valid(options.speedup >= 1e-3 && options.speedup <= 1e9, "the speed-up must be from 0.001 to 1,000,000,000");
  require_valid(options.target_utilisation >= 0.01 && options.target_utilisation <= 1,
                "the target utilisation must be from 0.01 to 1");
  require_valid(options.write_ceiling != 0U && options.read_ceiling != 0U, "a ceiling must be above 0");
  require_valid(options.top >= 1 && options.top <= 10'000, "from 1 to 10,000 partitions can be listed");
  require_valid(!options.time_unit || options.time_unit->count() > 0, "the time unit must be above 0");
}

/// Gives the report the percentiles of the written rows' sizes, and returns their mean.
uint64_t measure_rows(const std::vector<Request>& requests, Report& report) {
  std::map<std::pair<uint32_t, uint16_t>, uint64_t> rows_of_size;
  uint64_t rows = 0;
  uint64_t total = 0;
  for (const Request& request : requests) {
    if (request.is_read) continue;
    ++rows_of_size[{request.bytes, request.extra_units}];
    ++rows;
    total += request.bytes;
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

/// Replays a stream's requests once more, by shard. That overwrites their keys, so it comes last.
Distribution replay_by_shard(const TargetModel& model, Traffic& traffic, const ReplayRules& rules,
                             const Report& report) {
  RequestLog& log = traffic.logs.front();
  std::vector<uint32_t> shard_of_key(log.key_count());
  size_t keyless = 0;
  for (uint32_t key = 0; key < shard_of_key.size(); ++key) {
    if (log.key(key).starts_with(Traffic::keyless_prefix)) {
      shard_of_key[key] = static_cast<uint32_t>(keyless++ % model.shards.size());
      continue;
    }
    const kinesis::HashKey hash = kinesis::hash_of(log.key(key));
    const auto next = std::ranges::upper_bound(model.shards, hash, {}, [](const auto& shard) { return shard.first; });
    shard_of_key[key] = static_cast<uint32_t>(next - model.shards.begin() - 1);
  }
  for (Request& request : log.requests) request.key = shard_of_key[request.key];
  const auto shard_id = [&](uint32_t shard) -> std::string_view { return model.shards[shard].second; };
  Distribution shards = Replay(log.requests, model.shards.size(), rules, shard_id).distribution;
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

std::vector<std::string> list_assumptions(const TargetModel& model, const Report& report, uint64_t mean_row_bytes) {
  std::vector<std::string> all = model.assumptions;
  all.emplace_back(
      "A request is throttled if it would take its partition past the ceiling within one second, and is not retried.");
  if (model.service != Service::kinesis) {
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

/// Why the rows that were skipped leave the verdict open, if they do.
std::optional<std::string> doubt_from_skipped_rows(const Report& report) {
  if (report.skipped_rows == 0) return std::nullopt;
  constexpr double max_skipped_share = 0.05;
  const auto skipped = static_cast<double>(report.skipped_rows);
  const double all = skipped + static_cast<double>(report.rows);
  const std::string count = fmt::format("{} of {} rows were skipped", figure(skipped), figure(all));
  if (skipped > max_skipped_share * all) return count + ".";

  const double added = skipped * static_cast<double>(std::max<uint64_t>(1, report.median_row.write_units));
  const auto could_go_over = [&](const Partition& partition) {
    return partition.utilisation <= 1 && partition.demand.writes.peak + added > report.write_ceiling;
  };
  for (const Distribution* each : distributions(report)) {
    if (std::ranges::any_of(each->hot_partitions, could_go_over))
      return count + ", which is enough to take a partition over its ceiling.";
  }
  return std::nullopt;
}

void compare_with_schema(std::optional<Capacity>& needed, std::optional<uint64_t> allowed) {
  if (!needed || !allowed) return;
  needed->allowed = allowed;
  needed->exceeds_allowed = needed->with_burst > *allowed;
}

}  // namespace

class Advisor::Impl {
 public:
  Impl(std::shared_ptr<const TargetModel> model, Options options)
      : model_(std::move(model)), options_(std::move(options)) {
    validate(options_);
  }

  std::unique_ptr<Impl> empty_copy() const { return std::make_unique<Impl>(model_, options_); }

  void read(std::istream& traffic) {
    TrafficReader reader(traffic, collector_.fields);
    while (true) {
      try {
        const Row* row = reader.next();
        if (row == nullptr) return;
        collector_.add(*row, reader.line());
      } catch (const Error& error) {
        skip_or_throw(fmt::format("line {} of the traffic", reader.line()), error);
      }
      count_row();
    }
  }

  void add_record(Time arrival, std::string_view partition_key, std::string_view data) {
    count_row();
    try {
      if (model_->service == Service::kinesis) {
        parse_stream_record(partition_key, data);
      } else {
        json_.parse(data, row_);
      }
      collector_.add(row_, rows_seen_, arrival);
    } catch (const Error& error) {
      skip_or_throw(fmt::format("record {} of the sample", rows_seen_), error);
    }
  }

  Report finish() {
    Traffic& traffic = collector_.traffic;
    require_valid(traffic.rows > 0,
                  skipped_ == 0 ? "the traffic has no rows" : "no row could be read; " + first_error_);
    ReplayRules rules(model_->service, options_, traffic);
    Report report{.service = model_->service,
                  .rows = traffic.rows,
                  .skipped_rows = skipped_,
                  .start = traffic.start,
                  .end = traffic.end,
                  .speedup = options_.speedup,
                  .write_ceiling = static_cast<double>(rules.ceiling[0]),
                  .read_ceiling = rules.is_stream ? 0 : static_cast<double>(rules.ceiling[1]) / 2,
                  .byte_ceiling = rules.is_stream ? static_cast<double>(rules.ceiling[1]) : 0,
                  .violations = collector_.quotas.violations,
                  .notes = collector_.input_notes.notes()};
    if (skipped_ > 0)
      report.notes.push_back(fmt::format("Rows skipped: {}. The first was {}.", skipped_, first_error_));
    rules.unstated_read_bytes = measure_rows(traffic.logs.front().requests, report);

    for (RequestLog& log : traffic.logs) log.finish();
    report.main = replay_by_key(0, rules);
    for (size_t i = 1; i < traffic.logs.size(); ++i) report.indexes.push_back(replay_by_key(i, rules));
    if (rules.is_stream) report.shards = replay_by_shard(*model_, traffic, rules, report);
    report.assumptions = list_assumptions(*model_, report, rules.unstated_read_bytes);
    report.blind_spots = model_->blind_spots;
    std::ranges::move(collector_.input_notes.blind_spots(), std::back_inserter(report.blind_spots));
    if (auto doubt = doubt_from_skipped_rows(report)) report.blind_spots.push_back(std::move(*doubt));
    return report;
  }

 private:
  void count_row() {
    if (++rows_seen_ % rows_between_progress == 0 && options_.on_progress) options_.on_progress(rows_seen_);
  }

  void skip_or_throw(const std::string& place, const Error& error) {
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

  Distribution replay_by_key(size_t position, const ReplayRules& rules) {
    const KeySchema& key_schema = model_->key_schemas[position];
    RequestLog& log = collector_.traffic.logs[position];
    Replay replay(log.requests, log.key_count(), rules, [&](uint32_t key) { return log.key(key); });
    Distribution& distribution = replay.distribution;
    for (Partition& each : distribution.hot_partitions) each.key = decode_key(*model_, key_schema, each.key.front());
    distribution.name = key_schema.name;
    for (const size_t column : key_schema.partition_key)
      distribution.partition_key.push_back(model_->columns[column].name);
    suggest_better_keys(*model_, key_schema, collector_.traffic, rules, replay);
    compare_with_schema(distribution.write_capacity, key_schema.max_write_units);
    compare_with_schema(distribution.read_capacity, key_schema.max_read_units);
    return std::move(distribution);
  }

  std::shared_ptr<const TargetModel> model_;
  Options options_;
  Collector collector_{*model_, options_};
  JsonRowParser json_;
  Row row_;
  uint64_t rows_seen_ = 0;
  uint64_t skipped_ = 0;
  std::string first_error_;
};

Advisor::Advisor(const Target& target, Options options) {
  options.ignore_partition_keys |= target.ignores_partition_keys_;
  impl_ = std::make_unique<Impl>(target.model_, std::move(options));
}
Advisor::Advisor(Advisor&&) noexcept = default;
Advisor& Advisor::operator=(Advisor&&) noexcept = default;
Advisor::~Advisor() = default;

void Advisor::read(std::istream& traffic) { impl_->read(traffic); }

void Advisor::add_record(Time arrival, std::string_view partition_key, std::string_view data) {
  impl_->add_record(arrival, partition_key, data);
}

Report Advisor::finish() { return std::exchange(impl_, impl_->empty_copy())->finish(); }

bool Report::has_problem() const {
  const auto is_throttled = [](const Distribution* each) {
    return each->partitions_over_ceiling > 0 || each->write_capacity.value_or(Capacity{}).exceeds_allowed ||
           each->read_capacity.value_or(Capacity{}).exceeds_allowed;
  };
  return !violations.empty() || !blind_spots.empty() || std::ranges::any_of(distributions(*this), is_throttled);
}

}  // namespace tailrace::keys
