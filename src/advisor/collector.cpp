#include "advisor/collector.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/text.hpp"
#include "items/format.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/sinks/dynamodb/record_order.hpp"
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

/// The sink's and the item store's own attributes are not in the records that a shard is calculated from.
bool is_tailraces_own(std::string_view path) {
  return path.starts_with(sinks::origin_attribute) || path.starts_with(items::manifest_attribute);
}

template <class Narrow>
Narrow at_most(uint64_t number) {
  return static_cast<Narrow>(std::min<uint64_t>(number, std::numeric_limits<Narrow>::max()));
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
      has_chosen_columns_(!options.candidate_columns.empty()),
      keys_(model.key_schemas.size()),
      sizes_(keys_.size() + model.local_indexes.size()) {
  traffic.logs.resize(keys_.size());
  traffic.index_entries.resize(sizes_.size() - 1);
  if (options.candidate_columns.size() > max_candidate_columns) refuse("at most 8 columns can be tried in one run");
  for (const std::string& name : options.candidate_columns) add_candidate_column(name);
}

void Collector::add_request(const Row& row, RowPlace place) {
  values_ = fields.find_in({&row});
  const std::optional<Effect> effect = fields.effect(values_);
  const Time time = fields.time(row, values_);
  add_found({.item = {&row}, .time = time, .effect = effect.value_or(Effect::none), .is_read = !effect}, place);
  traffic.has_plain_rows = traffic.has_times_from_fields = true;
}

bool Collector::add(const Operation& operation, RowPlace place) {
  values_ = fields.find_in(operation.item);
  traffic.has_plain_rows |= operation.item.form == Image::Form::loose;
  if (!operation.takes_time_field) return add_found(operation, place);
  Operation retimed = operation;
  retimed.time = fields.time(*operation.item.row, values_);
  return add_found(retimed, place);
}

bool Collector::add_found(const Operation& operation, RowPlace place) {
  if (traffic.rows == max_rows) throw Error(Errc::limit_exceeded, "the traffic has more than a billion rows");
  const bool is_whole_write = !operation.is_read && operation.item.form != Image::Form::key;
  // Columns are chosen from the first row, and again from the first whole item, which may have more.
  if (!has_chosen_columns_ && (is_whole_write || traffic.rows == 0)) {
    choose_candidate_columns(*operation.item.row);
    values_ = fields.find_in(operation.item);
  }
  const std::optional<uint64_t> stated_bytes = fields.stated_bytes(values_);
  if (!read_keys(operation)) return false;
  measure(operation, stated_bytes, place);
  has_chosen_columns_ |= is_whole_write;
  const bool is_unsized = !is_whole_write && stated_bytes.value_or(0) == 0;
  log_requests(operation, is_unsized);
  hash_candidate_columns(operation);
  ++traffic.rows;
  if (operation.effect == Effect::shows_old_item || operation.is_copy) {
    ++traffic.extra_rows;
    return true;
  }
  traffic.start = std::min(traffic.start, operation.time);
  traffic.end = std::max(traffic.end, operation.time);
  traffic.has_reads |= operation.is_read;
  if (!operation.is_read) ++traffic.writes;
  if (!operation.is_read && is_unsized) ++traffic.unsized_writes;
  return true;
}

// A write must have the table's partition key, and also goes to each index whose whole key it has. A read goes only to
// the first of them whose partition key it has.
bool Collector::read_keys(const Operation& operation) {
  if (model_.service == Service::kinesis &&
      (options_.ignore_partition_keys || (values_[0]->form == Field::Form::string && values_[0]->text.empty()))) {
    keys_.front() = fmt::format("{}{}", Traffic::keyless_prefix, ++traffic.keyless_records);
    return true;
  }
  for (std::string& key : keys_) key.clear();
  if (!operation.index.empty()) return read_key_of_named_index(operation);
  const bool writes_indexes = operation.effect != Effect::none;
  const bool may_read_index = operation.is_read && operation.item.form == Image::Form::loose;
  fields.append_key(model_.key_schemas.front(), values_, keys_.front());
  bool has_key = !keys_.front().empty();
  for (size_t i = 1; i < keys_.size(); ++i) {
    const KeySchema& index = model_.key_schemas[i];
    if (has_key ? writes_indexes && index.has_sort_key_in(values_) : may_read_index)
      fields.append_key(index, values_, keys_[i]);
    has_key |= !keys_[i].empty();
  }
  if (!has_key && !operation.may_lack_key) fields.refuse_missing_key(operation.item, values_);
  return has_key;
}

bool Collector::read_key_of_named_index(const Operation& operation) {
  const auto global = std::ranges::find(model_.key_schemas | std::views::drop(1), operation.index, &KeySchema::name);
  const bool is_local = std::ranges::contains(model_.local_indexes, operation.index, &KeySchema::name);
  if (global == model_.key_schemas.end() && !is_local) return false;
  const auto position = is_local ? 0 : static_cast<size_t>(global - model_.key_schemas.begin());
  fields.append_key(model_.key_schemas[position], values_, keys_[position]);
  return !keys_[position].empty();
}

void Collector::measure(const Operation& operation, std::optional<uint64_t> stated_bytes, RowPlace place) {
  if (operation.is_read) {
    std::ranges::fill(sizes_, WriteSize{stated_bytes.value_or(0)});
    return;
  }
  QuotaChecker of_old_items;
  quotas.place = place;
  model_.measure({operation.item, values_, stated_bytes}, sizes_,
                 operation.effect == Effect::shows_old_item ? of_old_items : quotas);
  input_notes.observe_write(*operation.item.row, values_, sizes_.front().bytes);
  if (operation.effect != Effect::none) return;
  // A write that changes nothing reaches no index.
  sizes_.front().extra_units = 0;
  std::ranges::fill(sizes_ | std::views::drop(1), WriteSize{});
}

void Collector::log_requests(const Operation& operation, bool is_unsized) {
  const auto row = static_cast<uint32_t>(traffic.rows);
  for (size_t i = 0; i < sizes_.size(); ++i) {
    const WriteSize& size = sizes_[i];
    const bool is_local = i >= keys_.size();
    if (is_local ? operation.is_read || size.bytes == 0 : keys_[i].empty()) continue;
    const auto bytes = at_most<uint32_t>(size.bytes);
    if (i > 0 && !operation.is_read) {
      const auto request = static_cast<uint32_t>(is_local ? 0 : traffic.logs[i].requests.size());
      traffic.index_entries[i - 1].push_back({row, request, bytes, size.key_digest, size.digest});
    }
    if (is_local) continue;
    traffic.logs[i].add({.time = operation.time.time_since_epoch().count(),
                         .row = row,
                         .bytes = bytes,
                         .extra_units = at_most<uint16_t>(size.extra_units),
                         .effect = operation.effect,
                         .is_read = operation.is_read,
                         .is_unsized = is_unsized && (operation.is_read || size.digest == IndexEntry::unknown),
                         .is_eventual = operation.is_eventual.value_or(options_.eventual_reads),
                         // An index is brought up to date afterwards, at the usual price.
                         .in_transaction = operation.in_transaction && i == 0,
                         .is_copy = operation.is_copy,
                         .hides_an_item = operation.hides_an_item},
                        keys_[i]);
  }
}

uint64_t Collector::latest_item_bytes() const {
  uint64_t bytes = sizes_.front().bytes;
  for (const WriteSize& entry : sizes_ | std::views::drop(keys_.size())) bytes += entry.bytes;
  return bytes;
}

std::vector<std::string> Collector::latest_primary_key() const {
  const KeySchema& table = model_.key_schemas.front();
  std::vector<std::string> key = decode_key(model_, table, keys_.front());
  for (const size_t position : table.sort_key) key.push_back(to_valid_utf8(values_[position]->text));
  return key;
}

std::optional<uint64_t> Collector::digest_of_latest_primary_key() const {
  std::string key = keys_.front();
  for (const size_t position : model_.key_schemas.front().sort_key) {
    if (!values_[position]->is_scalar()) return std::nullopt;
    append_key_part(key, values_[position]->text);
  }
  return std::hash<std::string>{}(key);
}

void Collector::choose_candidate_columns(const Row& row) {
  const Values values = values_;
  const KeySchema& table = model_.key_schemas.front();
  std::vector<std::string> names;
  for (const size_t position : table.sort_key) {
    if (values[position]->is_scalar()) names.push_back(model_.columns[position].name);
  }
  if (model_.key_schemas.size() > 1 && values[table.partition_key.front()]->is_scalar())
    names.push_back(model_.columns[table.partition_key.front()].name);
  const auto key_columns = std::ssize(names);
  for (size_t i = 0; i < model_.columns.size(); ++i) {
    const bool in_every_key = model_.key_schemas.size() == 1 && std::ranges::contains(table.partition_key, i);
    if (!in_every_key && could_join_a_key(model_.columns[i], *values[i])) names.push_back(model_.columns[i].name);
  }
  if (model_.service != Service::keyspaces) {
    for (const auto& [path, field] : field_paths(row)) {
      const bool is_fraction =
          field->form != Field::Form::string && field->text.contains('.') && parse_count(field->text);
      if (is_fraction || is_tailraces_own(path) || std::ranges::contains(values, field)) continue;
      if (could_join_a_key({}, *field)) names.push_back(path);
    }
  }
  // Only so many can be tried, and ids spread best.
  std::stable_partition(names.begin() + key_columns, names.end(),
                        [](const std::string& name) { return to_lower(name).ends_with("id"); });
  for (const std::string& name : names) {
    if (traffic.candidate_columns.size() < max_candidate_columns) add_candidate_column(name);
    traffic.has_untried_columns |= !std::ranges::contains(traffic.candidate_columns, name, &CandidateColumn::name);
  }
}

void Collector::add_candidate_column(const std::string& name) {
  if (std::ranges::contains(traffic.candidate_columns, name, &CandidateColumn::name)) return;
  const auto column = std::ranges::find(model_.columns, names_of_field(name).back(), &cql::Column::name);
  const bool is_declared = column != model_.columns.end();
  const bool has_schema = model_.service == Service::keyspaces;
  if (has_schema && (!is_declared || column->is_static))
    refuse(fmt::format("'{}' is not a column that can join the key", name));
  // A name that the user typed may be spelt loosely. One that was taken from a row is exact.
  const NameMatch match = options_.candidate_columns.empty() ? NameMatch::exact : NameMatch::path_or_last_part;
  traffic.candidate_columns.push_back({.name = is_declared ? column->name : name,
                                       .slot = is_declared ? static_cast<size_t>(column - model_.columns.begin())
                                                           : fields.finder.add_slot(names_of_field(name), match),
                                       .kind = has_schema ? column->type.kind : cql::Kind::text,
                                       .hashes = {traffic.rows, CandidateColumn::unknown}});
}

void Collector::hash_candidate_columns(const Operation& operation) {
  const Values values = values_;
  const KeySchema& table = model_.key_schemas.front();
  if (table.overwrites) traffic.sort_keys.push_back(hash_sort_key(table, values));
  for (CandidateColumn& column : traffic.candidate_columns) {
    if (!column.in_every_write) continue;
    std::optional<std::string_view> bytes = fields.encode(column.kind, *values[column.slot]);

    std::string number;
    if (bytes && model_.is_number_key(column.slot)) {
      if (const std::optional<Decimal> value = dynamodb::parse_decimal(*bytes)) bytes = number = value->plain_text();
    }
    column.hashes.push_back(bytes ? hash_value(*bytes) : CandidateColumn::unknown);
    // The item that a write removes or replaces is found by its key, and may have lacked the column.
    if (operation.is_read || (!bytes && operation.effect >= Effect::removes)) continue;
    ++column.writes;
    column.write_bytes += bytes.value_or("").size();
    column.in_every_write = bytes.has_value();
  }
}

}  // namespace tailrace::keys
