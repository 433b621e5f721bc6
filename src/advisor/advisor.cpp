#include <algorithm>
#include <utility>

#include "advisor/advice/candidates.hpp"
#include "advisor/advice/design.hpp"
#include "advisor/advice/verdict.hpp"
#include "advisor/assumptions.hpp"
#include "advisor/input/intake.hpp"
#include "advisor/input/places.hpp"
#include "advisor/overwrites.hpp"
#include "advisor/report/wording.hpp"
#include "advisor/sizes.hpp"
#include "advisor/stream_shards.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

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

    report_sizes(intake_.requests().traffic, items, report_);

    std::vector<std::optional<Contents>> contents(model_.key_schemas.size());
    for (size_t i = 0; i < contents.size() && items.rows > 0; ++i)
      contents[i] = measure_contents(model_, i, items, options_);
    if (has_traffic && model_.service == Service::dynamodb) charge_overwrites(collector.traffic);
    const std::optional<uint64_t> mean_bytes = fill_in_sizes(model_, options_, items, intake_.requests().traffic);
    if (!has_traffic) spread_rates(items, options_);

    const ReplayRules rules(model_.service, options_, collector.traffic);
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
    add_doubts(model_, collector.traffic, intake_.counts(), mean_bytes, report_);
    report_.verdict = overall_verdict(report_);
    return std::move(report_);
  }

 private:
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
    if (report_.rates != Rates::none) suggest_better_keys(model_, options_, position, traffic, rules, replay);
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
  const Prices checked_before_the_input_is_read(options);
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
