#include "advisor/collector.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t max_candidate_columns = 8;
constexpr size_t max_candidate_value_bytes = 64;
constexpr uint64_t max_rows = 1'000'000'000;

/// As `calculated_shard`, but a constant modulus needs no division.
uint32_t hash_value(std::string_view bytes) {
  return static_cast<uint32_t>(static_cast<uint64_t>(murmur3_token(bytes)) % CandidateColumn::modulus);
}

uint32_t hash_sort_key(const KeySchema& table, Values values) {
  uint64_t hash = 0;
  for (const size_t position : table.sort_key) {
    if (!values[position]->is_scalar()) return CandidateColumn::unknown;
    hash = (hash * 31) + std::hash<std::string_view>{}(values[position]->text);
  }
  return static_cast<uint32_t>(hash % CandidateColumn::modulus);
}

bool is_number_key(const TargetModel& model, size_t slot) {
  return model.service == Service::dynamodb && slot < model.columns.size() &&
         model.columns[slot].type.kind == cql::Kind::decimal;
}

bool could_join_a_key(const cql::Column& column, const Field& value) {
  using enum cql::Kind;
  constexpr std::array unsuited = {float32, float64, decimal, blob, counter, duration};
  return cql::is_scalar(column.type.kind) && !column.is_static && !std::ranges::contains(unsuited, column.type.kind) &&
         value.is_scalar() && value.text.size() <= max_candidate_value_bytes;
}

}  // namespace

Collector::Collector(const TargetModel& model, const Options& options)
    : fields(model, options),
      input_notes(model, options, fields, traffic),
      model_(model),
      options_(options),
      keys_(model.key_schemas.size()),
      sizes_(keys_.size()) {
  traffic.logs.resize(keys_.size());
  if (options.candidate_columns.size() > max_candidate_columns) refuse("at most 8 columns can be tried in one run");
  for (const std::string& name : options.candidate_columns) add_candidate_column(name);
}

void Collector::add(const Row& row, uint64_t line, std::optional<Time> arrival) {
  if (traffic.rows == max_rows) throw Error(Errc::limit_exceeded, "the traffic has more than a billion rows");
  Values values = fields.finder.find_in(row);
  const bool is_read = !arrival && fields.is_read(values);
  // Columns are chosen from the first row, and again from the first write, which may have more than a read does.
  if (traffic.writes == 0 && (!is_read || traffic.rows == 0) && options_.candidate_columns.empty()) {
    choose_candidate_columns(row, values);
    values = fields.finder.find_in(row);
  }
  const bool uses_arrival = arrival && options_.time_field.empty();
  traffic.has_times_from_fields |= !uses_arrival;
  const Time time = uses_arrival ? *arrival : Time(std::chrono::microseconds(fields.epoch_micros(row, values)));
  const std::optional<uint64_t> stated_bytes = fields.stated_bytes(values);
  read_keys(row, values, is_read);

  if (is_read) {
    std::ranges::fill(sizes_, WriteSize{stated_bytes.value_or(0)});
  } else {
    quotas.line = line;
    model_.measure({row, values, stated_bytes}, sizes_, quotas);
    input_notes.observe_write(row, values, sizes_.front().bytes);
  }
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i].empty()) continue;
    const Request request{.time = time.time_since_epoch().count(),
                          .row = static_cast<uint32_t>(traffic.rows),
                          .bytes = static_cast<uint32_t>(std::min<uint64_t>(sizes_[i].bytes, UINT32_MAX)),
                          .extra_units = static_cast<uint16_t>(std::min<uint64_t>(sizes_[i].extra_units, UINT16_MAX)),
                          .is_read = is_read};
    traffic.logs[i].add(request, keys_[i]);
  }
  hash_candidate_columns(values, is_read);
  traffic.start = std::min(traffic.start, time);
  traffic.end = std::max(traffic.end, time);
  ++traffic.rows;
  if (!is_read) ++traffic.writes;
}

// A write must have the table's partition key, and also goes to each index whose whole key it has. A read goes only to
// the first of them whose partition key it has.
void Collector::read_keys(const Row& row, Values values, bool is_read) {
  if (model_.service == Service::kinesis &&
      (options_.ignore_partition_keys || (values[0]->form == Field::Form::string && values[0]->text.empty()))) {
    keys_.front() = fmt::format("{}{}", Traffic::keyless_prefix, ++traffic.keyless_records);
    return;
  }
  const auto has_value = [&](size_t column) { return values[column]->has_value(); };
  bool has_key = false;
  for (size_t i = 0; i < keys_.size(); ++i) {
    const KeySchema& key_schema = model_.key_schemas[i];
    const bool is_index_write = !is_read && i > 0;
    keys_[i].clear();
    if (is_index_write ? has_key : !has_key) fields.append_key(key_schema, values, keys_[i]);
    if (is_index_write && !std::ranges::all_of(key_schema.sort_key, has_value)) keys_[i].clear();
    has_key |= !keys_[i].empty();
  }
  if (!has_key) fields.refuse_missing_key(row, values);
}

void Collector::choose_candidate_columns(const Row& row, Values values) {
  const KeySchema& table = model_.key_schemas.front();
  std::vector<std::string> names;
  for (const size_t position : table.sort_key) {
    if (values[position]->is_scalar()) names.push_back(model_.columns[position].name);
  }
  const auto sort_columns = std::ssize(names);
  for (size_t i = 0; i < model_.columns.size(); ++i) {
    const bool in_every_key = model_.key_schemas.size() == 1 && std::ranges::contains(table.partition_key, i);
    if (!in_every_key && could_join_a_key(model_.columns[i], *values[i])) names.push_back(model_.columns[i].name);
  }
  if (model_.service != Service::keyspaces) {
    for (const auto& [path, field] : field_paths(row)) {
      const bool is_fraction =
          field->form != Field::Form::string && field->text.contains('.') && parse_count(field->text);
      if (!is_fraction && could_join_a_key({}, *field) && !std::ranges::contains(values, field)) names.push_back(path);
    }
  }
  // Only so many can be tried, and ids spread best.
  std::stable_partition(names.begin() + sort_columns, names.end(),
                        [](const std::string& name) { return to_lower(name).ends_with("id"); });
  for (const std::string& name : names) {
    if (traffic.candidate_columns.size() < max_candidate_columns) add_candidate_column(name);
    traffic.has_untried_columns |= !std::ranges::contains(traffic.candidate_columns, name, &CandidateColumn::name);
  }
}

void Collector::add_candidate_column(const std::string& name) {
  if (std::ranges::contains(traffic.candidate_columns, name, &CandidateColumn::name)) return;
  const auto column = std::ranges::find(model_.columns, name, &cql::Column::name);
  const bool is_declared = column != model_.columns.end();
  const bool has_schema = model_.service == Service::keyspaces;
  if (has_schema && (!is_declared || column->is_static))
    refuse(fmt::format("'{}' is not a column that can join the key", name));
  // A name that the user typed may be spelt loosely. One that was taken from a row is exact.
  const NameMatch match = options_.candidate_columns.empty() ? NameMatch::exact : NameMatch::path_or_last_part;
  traffic.candidate_columns.push_back({.name = name,
                                       .slot = is_declared ? static_cast<size_t>(column - model_.columns.begin())
                                                           : fields.finder.add_slot({name}, match),
                                       .kind = has_schema ? column->type.kind : cql::Kind::text,
                                       .hashes = std::vector(traffic.rows, CandidateColumn::unknown)});
}

void Collector::hash_candidate_columns(Values values, bool is_read) {
  const KeySchema& table = model_.key_schemas.front();
  if (table.overwrites) traffic.sort_keys.push_back(hash_sort_key(table, values));
  for (CandidateColumn& column : traffic.candidate_columns) {
    if (!column.in_every_write) continue;
    std::optional<std::string_view> bytes = fields.encode(column.kind, *values[column.slot]);
    // As in the sink, DynamoDB's `1.0` and `1` are one key, and so must get one shard.
    std::string number;
    if (bytes && is_number_key(model_, column.slot)) {
      if (const std::optional<Decimal> value = dynamodb::parse_decimal(*bytes)) bytes = number = value->plain_text();
    }
    column.hashes.push_back(bytes ? hash_value(*bytes) : CandidateColumn::unknown);
    if (is_read) continue;
    ++column.writes;
    column.write_bytes += bytes.value_or("").size();
    column.in_every_write = bytes.has_value();
  }
}

}  // namespace tailrace::keys
