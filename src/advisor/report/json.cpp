#include "base/json.hpp"

#include <array>

#include "advisor/report/figures.hpp"
#include "base/text.hpp"
#include "tailrace/keys_report.hpp"

namespace tailrace::keys {
namespace {

class Writer : public JsonWriter {
 public:
  explicit Writer(const Report& report)
      : is_stream_(report.service == Service::kinesis), has_times_(report.rates == Rates::measured) {}

  void time(std::string_view name, Time it, bool is_known = true) {
    member(name, has_times_ && is_known ? std::optional(time_text(it)) : std::nullopt);
  }

  /// A member that is null or an object.
  template <class T>
  void object(std::string_view name, const std::optional<T>& it, auto write_members) {
    if (!it) {
      key(name).raw("null");
      return;
    }
    key(name).begin_object();
    write_members(*it);
    end_object();
  }

  void cost(const std::optional<MonthlyCost>& monthly) {
    object("monthlyCost", monthly, [&](const MonthlyCost& it) {
      member("onDemand", it.on_demand).member("provisioned", it.provisioned).member("storage", it.storage);
    });
  }

  void stored(std::string_view name, const std::vector<StoredItems>& all) {
    objects(name, all, [&](const StoredItems& each) {
      values("key", each.key).member("items", each.items).member("bytes", each.bytes);
    });
  }

  void row_size(std::string_view name, const RowSize& size) {
    key(name).begin_object().member("bytes", size.bytes).member("writeUnits", size.write_units);
    member("readUnits", size.read_units).member("eventualReadUnits", size.eventual_read_units).end_object();
  }

  void distribution(const Distribution& it, std::string_view verdict_name = "verdict") {
    member("name", it.name);
    values("partitionKey", it.partition_key);
    member("partitions", it.partitions).member("partitionsOverCeiling", it.partitions_over_ceiling);
    member("busiestShare", it.busiest_share).member("gini", it.gini).member(verdict_name, it.verdict);
    object("contents", it.contents, [&](const Contents& held) {
      member("items", held.items).member("bytes", held.bytes).member("partitions", held.partitions);
      member("largestShare", held.largest_share).member("gini", held.gini);
      member("writesAtCeiling", held.writes_at_ceiling).member("hasFewValues", held.has_few_values);
      stored("largestPartitions", held.largest);
    });
    demand(it.demand, true);
    capacity("writeCapacity", it.write_capacity);
    capacity("readCapacity", it.read_capacity);
    objects("hotPartitions", it.hot_partitions, [&](const Partition& each) { partition(each); });
    objects("candidates", it.candidates, [&](const Candidate& each) { candidate(each); });
  }

 private:
  void load(const std::string& name, const Load& it, bool with_total) {
    member("peak" + name, it.peak);
    time("peak" + name + "At", it.peak_at, it.peak > 0);
    if (with_total) member("total" + name, it.total);
    member("throttled" + name, it.throttled);
  }

  void demand(const Demand& it, bool with_totals) {
    if (with_totals) member("requests", it.requests);
    member("throttledRequests", it.throttled_requests);
    load("WriteUnits", it.writes, with_totals);
    load("ReadUnits", it.reads, with_totals);
    if (is_stream_) load("Bytes", it.bytes, with_totals);
  }

  void capacity(std::string_view name, const std::optional<Capacity>& needed) {
    object(name, needed, [&](const Capacity& it) {
      member("mean", it.mean).member("withoutBurst", it.without_burst).member("withBurst", it.with_burst);
      member("onDemandUnitsPerHour", it.on_demand_units_per_hour);
      member("exceedsNewOnDemandTable", it.exceeds_new_on_demand_table);
      member("exceedsDefaultQuota", it.exceeds_default_quota);
      member("allowed", it.allowed).member("exceedsAllowed", it.exceeds_allowed);
    });
  }

  void partition(const Partition& it) {
    values("key", it.key);
    demand(it.demand, true);
    member("utilisation", it.utilisation).member("overCeiling", it.utilisation > 1);
    member("suggestedShards", it.suggested_shards);
    values("heat", it.heat);
  }

  void candidate(const Candidate& it) {
    constexpr std::array kinds = {"addedColumn", "timeBucket", "calculatedShard"};
    member("kind", kinds.at(static_cast<size_t>(it.kind))).member("summary", it.summary);
    member("column", it.column.empty() ? std::nullopt : std::optional(it.column));
    member("shards", it.shards == 0 ? std::nullopt : std::optional(it.shards));
    values("partitionKey", it.partition_key);
    demand(it.demand, false);
    member("utilisation", it.utilisation);
    member("queriesPerKeyRead", it.queries_per_key_read).member("queriesPerRowRead", it.queries_per_row_read);
    member("helps", it.helps).member("splitsRows", it.splits_rows).member("recommended", it.recommended);
    member("caveat", it.caveat).member("definition", it.definition);
    cost(it.cost);
  }

  bool is_stream_;
  bool has_times_;
};

}  // namespace

std::string to_json(const Report& report) {
  constexpr std::array services = {"keyspaces", "dynamodb", "kinesis"};
  constexpr std::array rates = {"measured", "assumed", "none"};
  Writer json(report);
  json.begin_object().member("service", services.at(static_cast<size_t>(report.service)));
  json.member("rows", report.rows).member("skippedRows", report.skipped_rows).member("problem", report.has_problem());
  json.member("verdict", report.verdict).member("rates", rates.at(static_cast<size_t>(report.rates)));
  json.time("start", report.start);
  json.time("end", report.end);
  json.member("speedup", report.speedup);
  json.key("ceilings").begin_object().member("writeUnits", report.write_ceiling);
  json.member("readUnits", report.read_ceiling).member("bytes", report.byte_ceiling).end_object();
  json.key("rowSizes").begin_object();
  json.row_size("smallest", report.smallest_row);
  json.row_size("median", report.median_row);
  json.row_size("p99", report.p99_row);
  json.row_size("largest", report.largest_row);
  json.end_object();
  json.objects("violations", report.violations, [&](const Violation& each) {
    json.member("quota", each.quota).member("limit", each.limit).member("largest", each.largest);
    json.member("rows", each.rows)
        .member("firstLine", each.first_line)
        .member("firstFile", to_valid_utf8(each.first_file));
  });
  json.member("itemsNearLimit", report.items_near_limit);
  json.stored("largestItems", report.largest_items);
  json.distribution(report.main, "keyVerdict");
  json.objects("indexes", report.indexes, [&](const Distribution& each) { json.distribution(each); });
  if (report.shards) {
    json.key("shards").begin_object();
    json.distribution(*report.shards);
    json.end_object();
  }
  json.member("schema", report.schema);
  json.cost(report.cost);
  json.key("prices").begin_object();
  for (const auto& [name, price] : report.prices) json.member(name, price);
  json.end_object();
  json.object("recommended", report.recommended, [&](const Design& design) {
    json.values("steps", design.steps).member("schema", design.schema);
    json.values("sinkFlags", design.sink_flags).member("python", design.python);
    json.cost(design.cost);
  });
  json.values("warnings", report.warnings);
  json.values("blindSpots", report.blind_spots);
  json.values("notes", report.notes);
  json.values("assumptions", report.assumptions);
  return json.end_object().take();
}

}  // namespace tailrace::keys
