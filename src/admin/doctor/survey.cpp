#include "admin/doctor/survey.hpp"

#include <algorithm>

#include "fleet/store/lease_store.hpp"

namespace tailrace::doctor {

const dynamodb::IndexDescription* TableFacts::owner_index() const {
  const auto found = std::ranges::find(description.indexes, fleet::owner_index, &dynamodb::IndexDescription::name);
  return found == description.indexes.end() ? nullptr : &*found;
}

std::vector<const TableSurvey*> ApplicationSurvey::tables_in_use() const {
  if (layout == Layout::three) return {&lease_table, &coordinator_table, &metrics_table};
  return {&lease_table};
}

}  // namespace tailrace::doctor
