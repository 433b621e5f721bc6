#include "advisor/advice/design.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/ranges.h>

#include "advisor/advice/catching_up.hpp"
#include "advisor/advice/key_parts.hpp"
#include "advisor/advice/shard_python.hpp"
#include "advisor/advice/sink_flags.hpp"
#include "advisor/report/wording.hpp"
#include "advisor/sink_layout.hpp"
#include "advisor/stream_shards.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

/// As the sink keeps to 900 of a partition's 1,000.
constexpr double paced_share = 0.9;

class Designer {
 public:
  Designer(const TargetModel& model, const Options& options, const Collector& collector, const ReplayRules& rules,
           Report& report)
      : model_(model), options_(options), collector_(collector), rules_(rules), report_(report) {}

  void add_costs() {
    report_.prices = prices_.list();
    report_.cost = monthly_cost(estimate_.under({}), prices_);
    for (size_t i = 0; i < model_.key_schemas.size(); ++i) {
      for (Candidate& candidate : distribution(i).candidates) {
        const KeyChange change = change_for(candidate, i);
        if (candidate.helps) candidate.cost = monthly_cost(estimate_.under({&change, 1}), prices_);
      }
    }
  }

  std::optional<Design> design() {
    for (size_t i = 0; i < model_.key_schemas.size(); ++i) choose_change(i);
    if (model_.service != Service::kinesis) add_table();
    if (design_.steps.empty()) return std::nullopt;
    design_.python = shard_python(model_, changes_);
    return std::move(design_);
  }

 private:
  Distribution& distribution(size_t key_schema) {
    return key_schema == 0 ? report_.main : report_.indexes[key_schema - 1];
  }

  KeyChange change_for(const Candidate& candidate, size_t key_schema) const {
    return change_of(candidate, blank_change(model_, options_, key_schema, traffic_), traffic_);
  }

  template <class... Arguments>
  void add_step(fmt::format_string<Arguments...> sentence, Arguments&&... arguments) {
    design_.steps.push_back(fmt::format(sentence, std::forward<Arguments>(arguments)...));
  }

  void choose_change(size_t key_schema) {
    const Distribution& today = distribution(key_schema);
    if (today.candidates.empty() || !today.candidates.front().recommended) return;
    const Candidate& best = today.candidates.front();
    const KeyChange& change = changes_.emplace_back(change_for(best, key_schema));
    const std::string formula = best.definition.substr(0, best.definition.find('\n'));
    if (change.reshards) {
      add_step(
          "Give {} {} write shards from {}, and start with an empty table. Rows that were written with today's shards "
          "would not be found.",
          name_in_sentence(report_, today), best.shards, best.column);
    } else if (model_.service == Service::keyspaces) {
      add_step("Create a new table that is partitioned by ({}), since a key cannot be changed.",
               fmt::join(best.partition_key, ", "));
    } else if (model_.service == Service::kinesis) {
      add_step("Give each record the {}.", formula);
      if (auto step = resharding_after(change, model_, traffic_, rules_, report_))
        design_.steps.push_back(std::move(*step));
    } else if (key_schema == 0) {
      add_step("Create a new table, since a key cannot be changed. Its partition key is {}.", formula);
    } else {
      add_step(
          "Give the index {} the partition key {}. On a table that exists, add it under another name, give the old "
          "items that attribute, and delete the old index.",
          today.name, formula);
    }
    const cql::Column& old_key = model_.columns[model_.key_schemas[key_schema].partition_key.back()];
    if (dynamodb_ != nullptr && old_key.type.kind == cql::Kind::decimal)
      add_step("The new key is text, so spell each number in {} in one way only: 7 and 7.0 would be two keys.",
               old_key.name);
  }

  void add_table() {
    const std::vector<Needs> needs = estimate_.under(changes_);
    std::vector<RaisedCapacity> capacity;
    capacity.reserve(needs.size());
    for (size_t i = 0; i < needs.size(); ++i)
      capacity.push_back({raise(needs[i].writes, "write", i), raise(needs[i].reads, "read", i)});
    if (design_.steps.empty()) return;
    if (dynamodb_ != nullptr && dynamodb_->is_provisioned) provision_for_peaks(needs, capacity);
    design_.schema = model_.schema(changes_, capacity);
    design_.cost = monthly_cost(needs, prices_);
    if (dynamodb_ != nullptr && dynamodb_->key_types.empty())
      add_step("The keys were given without types, so the schema has Strings. Put N for any Number.");

    const KeyChange* sharded = nullptr;
    for (const KeyChange& change : changes_) {
      if (change.kind != Candidate::Kind::calculated_shard) continue;
      if (sharded == nullptr && (change.reshards || sharding_of_sink(options_).shards == 0)) {
        sharded = &change;
      } else {
        add_step("A sink shards only one key, so each record must bring its own field {}.",
                 model_.apply(change).value_or(ChangedSchema{}).new_column);
      }
    }
    design_.sink_flags = sink_flags(model_, options_, collector_, changes_, sharded);
    add_pacing(needs, capacity);
    if (dynamodb_ != nullptr && !is_via_sink(options_) && report_.rates == Rates::measured && traffic_.has_plain_rows)
      add_step("If the sink is to write this, check again with --via-sink: what it adds to each item can need more.");
  }

  std::optional<uint64_t> raise(const std::optional<Capacity>& needed, std::string_view kind, size_t key_schema) {
    if (!needed || !needed->exceeds_allowed) return std::nullopt;
    add_step("Raise the {} capacity of {} from {} to {} a second.", kind,
             name_in_sentence(report_, distribution(key_schema)), whole_figure(needed->allowed.value_or(0)),
             counted(needed->without_burst, "unit"));
    return needed->without_burst;
  }

  // A CreateTable request has no auto scaling. Its minimum would be throttled, and its maximum could cost a fortune.
  void provision_for_peaks(const std::vector<Needs>& needs, std::vector<RaisedCapacity>& capacity) {
    bool has_chosen = false;
    const auto choose = [&](std::optional<uint64_t>& units, std::optional<uint64_t> provisioned,
                            std::optional<uint64_t> most, const std::optional<Capacity>& needed) {
      if (provisioned && provisioned == most) return;
      has_chosen = true;
      units = std::max(provisioned.value_or(1), needed.value_or(Capacity{}).without_burst);
    };
    for (size_t i = 0; i < needs.size(); ++i) {
      const KeyDefinition& key = dynamodb_->key_at(i);
      choose(capacity[i].write_units, key.provisioned_write_units, key.max_write_units, needs[i].writes);
      choose(capacity[i].read_units, key.provisioned_read_units, key.max_read_units, needs[i].reads);
    }
    if (has_chosen)
      add_step(
          "Where today's capacity scales or is unknown, the schema provisions this traffic's peak. Add any auto "
          "scaling.");
  }

  // The sink paces the table's partitions, but knows nothing of indexes or of provisioned capacity. When it catches up
  // it writes as fast as it may, so a design that holds the traffic's own rate would still be throttled.
  void add_pacing(const std::vector<Needs>& needs, const std::vector<RaisedCapacity>& capacity) {
    const auto add_flag = [this](const char* flag, double units) {
      design_.sink_flags.insert(design_.sink_flags.end(),
                                {flag, fmt::format("{:.0f}", std::max(1.0, std::floor(units)))});
    };
    if (options_.write_ceiling) add_flag("--write-rate", *options_.write_ceiling * paced_share);
    const std::optional<Capacity>& table = needs.front().writes;
    if (!table) return;
    const auto added_bytes = needs | std::views::transform(&Needs::added_bytes) | std::ranges::to<std::vector>();
    double rate =
        rate_that_indexes_take(model_, traffic_, rules_, changes_, added_bytes, paced_share, default_table_units);
    for (const auto& [needed, given] : std::views::zip(needs, capacity)) {
      const Capacity own = needed.writes.value_or(Capacity{});
      if (const std::optional<uint64_t> allowed = given.write_units ? given.write_units : own.allowed;
          allowed && own.mean > 0)
        rate = std::min(rate, table->mean / own.mean * static_cast<double>(*allowed));
    }
    if (rate >= default_table_units) return;
    add_flag("--table-rate", std::max(rate, std::ceil(table->mean)));
    if (rate < 1.05 * table->mean) {
      add_step(
          "This leaves the sink no room to catch up: its --table-rate is about the traffic's own, and a "
          "backlog may be throttled even so. For more, add capacity, or shards with a lower --target-utilisation.");
    }
  }

  const TargetModel& model_;
  const Options& options_;
  const Collector& collector_;
  const ReplayRules& rules_;
  Report& report_;
  const Traffic& traffic_ = collector_.traffic;
  const DynamoDbDefinition* dynamodb_ = std::get_if<DynamoDbDefinition>(&model_.definition);
  NeedsEstimate estimate_{model_, traffic_, rules_, report_};
  Prices prices_{options_};
  std::vector<KeyChange> changes_;
  Design design_;
};

}  // namespace

void recommend_design(const TargetModel& model, const Options& options, const Collector& collector,
                      const ReplayRules& rules, Report& report) {
  Designer designer(model, options, collector, rules, report);
  if (model.service != Service::kinesis) designer.add_costs();
  report.recommended = designer.design();
}

}  // namespace tailrace::keys
