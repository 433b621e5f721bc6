#include "advisor/advice/design.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "advisor/advice/key_parts.hpp"
#include "advisor/advice/shard_python.hpp"
#include "advisor/advice/sink_flags.hpp"
#include "advisor/report/wording.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

/// As the sink keeps to 900 of a partition's 1,000.
constexpr double paced_share = 0.9;

class Designer {
 public:
  Designer(const TargetModel& model, const Options& options, const Collector& collector, const ReplayRules& rules,
           Report& report)
      : model_(model),
        options_(options),
        collector_(collector),
        report_(report),
        estimate_(model, collector.traffic, rules, report) {}

  void add_costs() {
    report_.prices = prices_.list();
    report_.cost = monthly_cost(estimate_.under({}), prices_);
    for (size_t i = 0; i < model_.key_schemas.size(); ++i) {
      for (Candidate& candidate : distribution(i).candidates) {
        const KeyChange change = change_of(candidate, i, collector_.traffic);
        if (candidate.helps) candidate.cost = monthly_cost(estimate_.under({&change, 1}), prices_);
      }
    }
  }

  std::optional<Design> design() {
    for (size_t i = 0; i < model_.key_schemas.size(); ++i) choose_change(i);
    Design design{.steps = std::move(steps_)};
    if (model_.service != Service::kinesis) add_table(design);
    if (design.steps.empty()) return std::nullopt;
    design.python = shard_python(model_, changes_);
    return design;
  }

 private:
  Distribution& distribution(size_t key_schema) {
    return key_schema == 0 ? report_.main : report_.indexes[key_schema - 1];
  }

  void choose_change(size_t key_schema) {
    const Distribution& today = distribution(key_schema);
    utilisation_.push_back(today.hot_partitions.empty() ? 0 : today.hot_partitions.front().utilisation);
    if (today.candidates.empty() || !today.candidates.front().recommended) return;
    const Candidate& best = today.candidates.front();
    utilisation_.back() = best.utilisation;
    KeyChange change = change_of(best, key_schema, collector_.traffic);
    const bool has_shards = is_sharded_by_sink(model_, key_schema, options_);
    if (has_shards) {
      steps_.push_back(
          fmt::format("The sink shards the key of {} already, and too little. Run this again with a higher "
                      "--write-shards, such as {}, or with --shard-by {}.",
                      name_in_sentence(report_, today),
                      sharding_of_sink(options_).shards * today.hot_partitions.front().suggested_shards, best.column));
      return;
    }
    changes_.push_back(change);
    const std::string formula = best.definition.substr(0, best.definition.find('\n'));
    if (model_.service == Service::keyspaces) {
      steps_.push_back(fmt::format("Create a new table that is partitioned by ({}), since a key cannot be changed.",
                                   fmt::join(best.partition_key, ", ")));
    } else if (model_.service == Service::kinesis) {
      steps_.push_back(fmt::format("Give each record the {}.", formula));
    } else if (key_schema == 0) {
      steps_.push_back(
          fmt::format("Create a new table, since a key cannot be changed. Its partition key is {}.", formula));
    } else {
      steps_.push_back(
          fmt::format("Give the index {} the partition key {}. On a table that exists, add it under another name, give "
                      "the old items "
                      "that attribute, and delete the old index.",
                      today.name, formula));
    }
  }

  void add_table(Design& design) {
    const std::vector<Needs> needs = estimate_.under(changes_);
    std::vector<RaisedCapacity> raised;
    raised.reserve(needs.size());
    for (size_t i = 0; i < needs.size(); ++i)
      raised.push_back({raise(needs[i].writes, "write", i, design), raise(needs[i].reads, "read", i, design)});
    if (design.steps.empty()) return;
    design.schema = model_.schema(changes_, raised);
    design.cost = monthly_cost(needs, prices_);
    if (const auto* table = std::get_if<DynamoDbDefinition>(&model_.definition);
        table != nullptr && table->key_types.empty())
      design.steps.emplace_back("The keys were given without types, so the schema has Strings. Put N for any Number.");

    const KeyChange* sharded = nullptr;
    for (const KeyChange& change : changes_) {
      if (change.kind != Candidate::Kind::calculated_shard) continue;
      if (sharded == nullptr && sharding_of_sink(options_).shards == 0) {
        sharded = &change;
        continue;
      }
      design.steps.push_back(fmt::format("A sink shards only one key, so each record must bring its own field {}.",
                                         model_.apply(change).value_or(ChangedSchema{}).new_column));
    }
    design.sink_flags = sink_flags(model_, options_, collector_, changes_, sharded);
    add_pacing(needs, raised, design);
  }

  std::optional<uint64_t> raise(const std::optional<Capacity>& needed, std::string_view kind, size_t key_schema,
                                Design& design) {
    if (!needed || !needed->exceeds_allowed) return std::nullopt;
    design.steps.push_back(fmt::format("Raise the {} capacity of {} from {} to {} a second.", kind,
                                       name_in_sentence(report_, distribution(key_schema)),
                                       whole_figure(needed->allowed.value_or(0)),
                                       counted(needed->without_burst, "unit")));
    return needed->without_burst;
  }

  // The sink paces the table's partitions, but knows nothing of indexes or of provisioned capacity. When it catches up
  // it writes as fast as it may, so a design that holds the traffic's own rate would still be throttled.
  void add_pacing(const std::vector<Needs>& needs, const std::vector<RaisedCapacity>& raised, Design& design) const {
    if (options_.write_ceiling) {
      design.sink_flags.insert(
          design.sink_flags.end(),
          {"--write-rate", fmt::format("{:.0f}", std::ceil(*options_.write_ceiling * paced_share))});
    }
    const std::optional<Capacity>& table = needs.front().writes;
    if (!table) return;
    const auto peak = static_cast<double>(table->without_burst);
    double rate = default_table_units;
    for (size_t i = 0; i < needs.size(); ++i) {
      const std::optional<Capacity>& own = needs[i].writes;
      if (!own) continue;
      if (i > 0) rate = std::min(rate, peak * std::max(paced_share, std::min(1.0, utilisation_[i])) / utilisation_[i]);
      if (const std::optional<uint64_t> allowed = raised[i].write_units ? raised[i].write_units : own->allowed)
        rate = std::min(rate, table->mean * static_cast<double>(*allowed) / own->mean);
    }
    if (rate >= default_table_units) return;
    design.sink_flags.insert(design.sink_flags.end(),
                             {"--table-rate", fmt::format("{:.0f}", std::max(1.0, std::floor(rate)))});
  }

  const TargetModel& model_;
  const Options& options_;
  const Collector& collector_;
  Report& report_;
  NeedsEstimate estimate_;
  Prices prices_{model_.service, options_};
  std::vector<KeyChange> changes_;
  std::vector<std::string> steps_;
  /// Of each key schema's busiest partition, after the changes.
  std::vector<double> utilisation_;
};

}  // namespace

void recommend_design(const TargetModel& model, const Options& options, const Collector& collector,
                      const ReplayRules& rules, Report& report) {
  Designer designer(model, options, collector, rules, report);
  if (model.service != Service::kinesis) designer.add_costs();
  report.recommended = designer.design();
}

}  // namespace tailrace::keys
