#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "advisor/advice/candidates.hpp"
#include "advisor/advice/design.hpp"
#include "advisor/advice/verdict.hpp"
#include "advisor/assumptions.hpp"
#include "advisor/input/intake.hpp"
#include "advisor/input/places.hpp"
#include "advisor/overwrites.hpp"
#include "advisor/report/wording.hpp"
#include "tables/rows/capacity.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

/// Gives the report the percentiles of the written rows' sizes, and returns their mean if any is known.
std::optional<uint64_t> measure_rows(const std::vector<Request>& requests, Report& report) {
  std::map<std::pair<uint32_t, uint16_t>, uint64_t> rows_of_size;
  uint64_t rows = 0;
  uint64_t total = 0;
  for (const Request& request : requests) {
    if (request.is_read || request.is_unsized || request.effect == Effect::shows_old_item) continue;
    ++rows_of_size[{request.bytes, request.extra_units}];
    ++rows;
    total += request.bytes;
  }
  if (rows == 0) return std::nullopt;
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
  return total / rows;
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

void compare_with_schema(std::optional<Capacity>& needed, std::optional<uint64_t> allowed) {
  if (!needed || !allowed) return;
  needed->allowed = allowed;
  needed->exceeds_allowed = needed->with_burst > *allowed;
}

/// Makes the report on all that an Intake has taken, and uses that up.
class Analysis {
 public:
  explicit Analysis(Intake& intake) : intake_(intake) {}

  Report run() {
    intake_.conclude(report_);
    report_.schema = model_.schema({}, {});
    Traffic& items = intake_.items().traffic;
    const bool has_traffic = intake_.requests().traffic.rows > 0;
    report_.rates = has_traffic ? Rates::measured : intake_.assumes_rates() ? Rates::assumed : Rates::none;
    Collector& collector = has_traffic ? intake_.requests() : intake_.items();
    for (Traffic* each : {&items, &intake_.requests().traffic}) std::ranges::for_each(each->logs, &RequestLog::finish);

    const std::optional<uint64_t> mean_bytes = measure_sizes();
    std::vector<std::optional<Contents>> contents(model_.key_schemas.size());
    for (size_t i = 0; i < contents.size() && items.rows > 0; ++i)
      contents[i] = measure_contents(model_, i, items, options_);
    if (has_traffic && model_.service == Service::dynamodb) charge_overwrites(collector.traffic);
    if (!has_traffic) spread_rates(items, options_);

    ReplayRules rules(model_.service, options_, collector.traffic);
    rules.unstated_bytes = mean_bytes.value_or(0);
    describe_replay(rules);
    for (size_t i = 0; i < contents.size(); ++i) {
      Distribution& distribution = i == 0 ? report_.main : report_.indexes.emplace_back();
      distribution = replay_by_key(i, collector.traffic, rules);
      distribution.contents = std::move(contents[i]);
    }
    if (report_.rates != Rates::none) recommend_design(model_, options_, collector, rules, report_);
    if (rules.is_stream) report_.shards = replay_by_shard(model_, collector.traffic, rules, report_);
    report_.warnings.append_range(warn_of_contents(model_, report_));
    add_assumptions(options_, collector.traffic, mean_bytes, report_);
    report_.verdict = overall_verdict(report_);
    return std::move(report_);
  }

 private:
  /// Returns the size to take for an item whose own is not shown.
  std::optional<uint64_t> measure_sizes() {
    const std::optional<uint64_t> of_items = measure_rows(intake_.items().traffic.logs.front().requests, report_);
    const std::optional<uint64_t> of_writes = measure_rows(intake_.requests().traffic.logs.front().requests, report_);
    if (options_.item_bytes) return *options_.item_bytes;
    if (of_writes || of_items) return of_writes ? of_writes : of_items;
    const StoredSize stored = model_.key_schemas.front().stored.value_or(StoredSize{});
    return stored.items == 0 ? std::nullopt : std::optional(stored.bytes / stored.items);
  }

  void describe_replay(const ReplayRules& rules) {
    report_.start = rules.start;
    report_.end = rules.end;
    report_.speedup = options_.speedup;
    report_.write_ceiling = static_cast<double>(rules.ceiling[0]);
    report_.read_ceiling = rules.is_stream ? 0 : static_cast<double>(rules.ceiling[1]) / 2;
    report_.byte_ceiling = rules.is_stream ? static_cast<double>(rules.ceiling[1]) : 0;
  }

  Distribution replay_by_key(size_t position, Traffic& traffic, const ReplayRules& rules) const {
    const KeySchema& key_schema = model_.key_schemas[position];
    RequestLog& log = traffic.logs[position];
    Replay replay(log.requests, log.key_count(), rules, [&](uint32_t key) { return log.key(key); });
    Distribution& distribution = replay.distribution;
    for (Partition& each : distribution.hot_partitions) {
      each.key = decode_key(model_, key_schema, each.key.front());
      if (report_.rates == Rates::assumed) each.heat.clear();
    }
    distribution.name = key_schema.name;
    for (const size_t column : key_schema.partition_key)
      distribution.partition_key.push_back(model_.columns[column].name);
    if (report_.rates != Rates::none) suggest_better_keys(model_, position, traffic, rules, replay);
    compare_with_schema(distribution.write_capacity, key_schema.max_write_units);
    compare_with_schema(distribution.read_capacity, key_schema.max_read_units);
    return std::move(distribution);
  }

  Intake& intake_;
  const TargetModel& model_ = intake_.model();
  const Options& options_ = intake_.options();
  Report report_{.service = model_.service};
};

}  // namespace

Advisor::Advisor(const Target& target, Options options) {
  options.ignore_partition_keys |= target.ignores_partition_keys_;
  const Prices checked_before_the_input_is_read(target.service(), options);
  intake_ = std::make_unique<Intake>(target.model_, std::move(options));
}
Advisor::Advisor(Advisor&&) noexcept = default;
Advisor& Advisor::operator=(Advisor&&) noexcept = default;
Advisor::~Advisor() = default;

void Advisor::read(std::istream& traffic) { read_stream(traffic, *intake_); }

void Advisor::read_place(const std::string& place, const AwsOptions& aws) { keys::read_place(place, aws, *intake_); }

void Advisor::add_record(Time arrival, std::string_view partition_key, std::string_view data) {
  const Timestamp millis = std::chrono::floor<Timestamp::duration>(arrival);
  intake_->add_record({}, Record({.data = data, .partition_key = partition_key, .arrival_time = millis}), arrival);
}

Report Advisor::finish() { return Analysis(*std::exchange(intake_, intake_->empty_copy())).run(); }

bool Report::has_problem() const {
  const auto is_throttled = [](const Distribution* each) {
    return each->partitions_over_ceiling > 0 || each->write_capacity.value_or(Capacity{}).exceeds_allowed ||
           each->read_capacity.value_or(Capacity{}).exceeds_allowed;
  };
  return !violations.empty() || !blind_spots.empty() || !warnings.empty() ||
         std::ranges::any_of(distributions(*this), is_throttled);
}

}  // namespace tailrace::keys
