#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "advisor/load_meter.hpp"
#include "advisor/target_model.hpp"
#include "tailrace/item_jobs.hpp"

namespace tailrace::keys {

struct Prices {
  /// AWS's prices in US dollars for us-east-1, which DynamoDB and Keyspaces share, but for those that the options
  /// replace. Throws `Errc::invalid_argument` for an unknown name or a price below 0.
  explicit Prices(const Options& options);
  std::vector<std::pair<std::string, double>> list() const;

  double million_write_units = ItemPrices{}.million_write_units;
  double million_read_units = ItemPrices{}.million_read_units;
  double write_unit_hour = 0.00065;
  double read_unit_hour = 0.00013;
  double table_gb_month = ItemPrices{}.table_gb_month;
};

/// What a table or one of its global indexes needs.
struct Needs {
  std::optional<Capacity> writes, reads;
  std::optional<StoredSize> stored;
  uint64_t added_bytes = 0;  ///< To each of its items, by the changes.
};

/// Works out what the table and its indexes would need under changed keys.
class NeedsEstimate {
 public:
  /// `traffic` has been replayed, which left each log in the order of its keys, and `report` has the distributions.
  NeedsEstimate(const TargetModel& model, const Traffic& traffic, const ReplayRules& rules, const Report& report)
      : model_(model), traffic_(traffic), rules_(rules), report_(report) {}

  /// For each of the model's key schemas. The peaks are taken to grow as the totals do.
  std::vector<Needs> under(std::span<const KeyChange> changes) const;

 private:
  Cost total_units(size_t key_schema, uint64_t added_bytes, const KeyChange* own_change) const;

  const TargetModel& model_;
  const Traffic& traffic_;
  const ReplayRules& rules_;
  const Report& report_;
};

MonthlyCost monthly_cost(std::span<const Needs> needs, const Prices& prices);

}  // namespace tailrace::keys
