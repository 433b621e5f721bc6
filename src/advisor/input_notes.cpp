#include "advisor/input_notes.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {

void InputNotes::observe_write(const Row& row, Values values, uint64_t bytes) {
  if (all_were_written_ && model_.service != Service::dynamodb) return;
  all_were_written_ = true;
  for (size_t column = 0; column < forms_.size(); ++column) {
    if (values[column]->has_value()) forms_[column][std::to_underlying(values[column]->form)] = true;
    all_were_written_ &= was_written(column);
  }
  // The row's whole text is an upper bound on its unused fields, which spares most rows the search for them.
  if (model_.service != Service::keyspaces || values[fields_.size_slot]->has_value() || !large_unused_field_.empty() ||
      write_units(bytes + row.bytes) == write_units(bytes)) {
    return;
  }
  uint64_t unused_bytes = 0;
  std::pair<uint64_t, std::string> largest;
  for_each_unused(row, values.first(fields_.size_slot + 1), [&](const std::string& path, const Field& field) {
    uint64_t field_bytes = 0;
    for (const Field& part : std::span(&field, 1 + field.descendants)) field_bytes += part.text.size();
    unused_bytes += field_bytes;
    if (field_bytes > largest.first) largest = {field_bytes, path};
  });
  if (write_units(bytes + unused_bytes) > write_units(bytes)) large_unused_field_ = largest.second;
}

std::vector<std::string> InputNotes::unwritten_columns() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < model_.columns.size(); ++i) {
    if (!was_written(i) && traffic_.writes > 0 && traffic_.keyless_records == 0)
      names.push_back(model_.columns[i].name);
  }
  return names;
}

std::vector<std::string> InputNotes::blind_spots() const {
  std::vector<std::string> all;
  std::vector<std::string> flags;
  for (const cql::Column& column : model_.columns) {
    const std::string namesake = fields_.finder.seen_fields().of(column.name).namesake;
    if (!namesake.empty()) flags.push_back(printable(fmt::format("--field {}={:.100}", column.name, namesake)));
  }
  if (!flags.empty()) {
    all.push_back(fmt::format(
        "A column takes a nested field only if that is named, and the figures assume {}. Give that, and the same as "
        "--column to the sink. Where the field is not meant, give COLUMN=COLUMN?.",
        fmt::join(flags, " ")));
  }
  // A user's own log need not have the sort key, but an item that lacks it cannot be stored.
  for (const size_t column : model_.key_schemas.front().sort_key) {
    if (!traffic_.has_plain_rows && traffic_.writes > 0 && !was_written(column))
      all.push_back(fmt::format("No item has the table's sort key, '{}'.", model_.columns[column].name));
  }
  const auto check_index = [&](const KeySchema& index, bool is_empty) {
    if (!is_empty && traffic_.writes == 0) return;
    for (size_t column = 0; column < model_.columns.size(); ++column) {
      if (!index.has_column(column) || was_written(column)) continue;
      all.push_back(
          fmt::format("No write has '{}', so the index {} was not checked.", model_.columns[column].name, index.name));
      return;
    }
    if (is_empty)
      all.push_back(fmt::format("No write has the whole key of the index {}, so it was not checked.", index.name));
  };
  for (size_t i = 1; i < traffic_.logs.size(); ++i)
    check_index(model_.key_schemas[i], traffic_.logs[i].requests.empty());
  for (const KeySchema& index : model_.local_indexes) check_index(index, false);
  if (const auto unwritten = unwritten_columns(); !unwritten.empty() && !large_unused_field_.empty()) {
    all.push_back(fmt::format(
        "No write has a value for {}, and no column takes '{:.60}', which would make writes cost more. If they belong "
        "together, say so with --field COLUMN=FIELD.",
        fmt::join(unwritten, ", "), large_unused_field_));
  }
  return all;
}

void InputNotes::require_field(const std::string& field, size_t slot) const {
  if (!field.empty() && fields_.finder.sources(slot).empty())
    refuse(fmt::format("no row has the field '{}'", field), "check its spelling, and give its whole path");
}

std::vector<std::string> InputNotes::nested_fields_used() const {
  std::vector<std::string> nested;
  for (size_t i = 0; i < model_.columns.size(); ++i) {
    const std::string& name = model_.columns[i].name;
    const auto& sources = fields_.finder.sources(i);
    if (const auto given = options_.fields.find(name); given != options_.fields.end()) {
      if (!may_be_missing(given->second)) require_field(given->second, i);
    } else if (!fields_.finder.seen_fields().of(name).namesake.empty()) {
      continue;  // It is reported as a blind spot instead.
    }
    if (std::ranges::any_of(sources, [&](const std::string& path) { return path.contains('.') && path != name; })) {
      nested.push_back(fmt::format("{} from {}", name, fmt::join(sources, " or ")));
    }
  }
  return nested;
}

std::vector<std::string> InputNotes::notes() const {
  require_field(options_.size_field, fields_.size_slot);
  if (traffic_.has_plain_rows) require_field(options_.operation_field.value_or(""), fields_.operation_slot);
  const auto sources = [&](size_t slot) { return fmt::to_string(fmt::join(fields_.finder.sources(slot), " or ")); };

  std::vector<std::string> notes;
  if (options_.time_field.empty() && traffic_.has_times_from_fields)
    notes.push_back(fmt::format("Times were read from {}.", to_lower(sources(fields_.time_slot))));
  if (traffic_.has_reads && traffic_.has_times_from_fields && !sources(fields_.operation_slot).empty())
    notes.push_back(fmt::format("Reads were told from writes by {}.", sources(fields_.operation_slot)));
  if (traffic_.keyless_records > 0) {
    notes.push_back(fmt::format("Records that no key places, as in AUTO mode, were spread evenly over the shards: {}.",
                                traffic_.keyless_records));
  }
  if (const auto nested = nested_fields_used(); !nested.empty())
    notes.push_back(fmt::format("Nested fields were used: {}.", fmt::join(nested, ", ")));
  if (const auto unwritten = unwritten_columns();
      !unwritten.empty() && options_.size_field.empty() && traffic_.has_plain_rows) {
    notes.push_back(
        fmt::format("No write has a value for {}, so rows may be larger than shown.", fmt::join(unwritten, ", ")));
  }
  if (traffic_.has_untried_columns) {
    const auto tried = std::views::transform(traffic_.candidate_columns, &CandidateColumn::name);
    notes.push_back(
        fmt::format("Only these columns can be in better keys: {}. Choose others with --try.", fmt::join(tried, ", ")));
  }
  for (const CandidateColumn& column : traffic_.candidate_columns) {
    if (column.in_every_write) continue;
    notes.push_back(fmt::format("{} was not tried in a key: some write lacks a valid value for it.", column.name));
  }
  return notes;
}

}  // namespace tailrace::keys
