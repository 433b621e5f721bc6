#include "tables/sinks/keyspaces/record_row.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "aws/cql/composite.hpp"
#include "base/bytes.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/sinks/keyspaces/field_cell.hpp"
#include "tables/sinks/keyspaces/options.hpp"
#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {
namespace {

using keys::Field;

constexpr std::string_view whole_record = "@data";
// Cassandra's own limits, which are looser than those of Keyspaces. It drops a connection that sends over 16 MiB.
constexpr size_t max_key_bytes = 65'000;
constexpr size_t max_row_bytes = 15 << 20;
constexpr size_t max_name_bytes = 100;

bool is_key(const cql::Table& table, size_t column) {
  return std::ranges::contains(table.partition_key, column) || std::ranges::contains(table.clustering, column);
}

void check_source(const std::string& source, const cql::Column& column) {
  if (!source.starts_with('@')) return;
  using enum cql::Kind;
  const cql::Kind kind = column.type.kind;
  require_valid(source == whole_record || std::ranges::contains(built_in_sources, source),
                fmt::format("a column cannot come from '{}'", source),
                "name a field, or @data, @position, @partitionKey, @shardId or @arrivalTime");
  const bool fits = kind == text || kind == ascii || (source == whole_record && kind == blob) ||
                    (source == "@partitionKey" && cql::is_scalar(kind)) ||
                    (source == "@arrivalTime" && (kind == timestamp || kind == date || kind == bigint));
  require_valid(
      fits, fmt::format("the column '{}' of type {} cannot hold {}", column.name, cql::to_cql(column.type), source));
}

std::string built_in_text(std::string_view source, cql::Kind kind, const RecordGroup& group, const Record& record) {
  if (source == whole_record)
    return kind == cql::Kind::blob ? "0x" + to_hex(record.data()) : std::string(record.data());
  if (source == "@position") return position_text(group.shard, record);
  if (source == "@partitionKey") return std::string(record.partition_key());
  if (source == "@shardId") return group.shard.shard_id;
  const int64_t arrival = arrival_millis(group, record);
  return kind == cql::Kind::bigint ? std::to_string(arrival) : format_time(from_epoch_millis(arrival));
}

void check_limit(std::string_view what, uint64_t limit, uint64_t actual) {
  if (actual > limit)
    throw Error(Errc::limit_exceeded, fmt::format("{}: {}, where {} are allowed", what, actual, limit));
}

}  // namespace

RowMapping::RowMapping(cql::LiveTable live, const KeyspacesSinkOptions& options, std::shared_ptr<keys::SeenFields> seen)
    : table(std::move(live.table)),
      is_keyspaces(live.is_keyspaces),
      sharding(options.sharding, table),
      time_units(column_time_units(options.time_units, table)),
      sizer(table),
      seen_fields(std::move(seen)) {
  for (const cql::Column& column : table.columns) {
    sources.push_back(column.name);
    require_valid(column.type.kind != cql::Kind::counter, fmt::format("the column '{}' is a counter", column.name),
                  "a repeated write would count twice, so use a table without counters");
  }
  if (sharding.column) sources[*sharding.column].clear();
  if (sharding.column && !sharding.calculated_from && !options.sharding.random)
    throw Error(Errc::invalid_argument, "nothing chooses the shard", "give --shard-by a column, or @random");
  for (const auto& [name, given] : options.columns) {
    const bool may_be_missing = keys::may_be_missing(given);
    const std::string source = given.substr(0, given.size() - (may_be_missing ? 1 : 0));
    const size_t column = cql::find_column(table, name);
    require_valid(column != sharding.column && !source.empty(),
                  fmt::format("the column '{}' cannot come from '{}'", name, source));
    check_source(source, table.columns[column]);
    sources[column] = source;
    is_named[column] = true;
    if (!may_be_missing && !is_built_in(column) && !is_key(table, column)) expected_fields.emplace(name, source);
  }
  for (size_t column = 0; column < sources.size(); ++column) {
    if (!is_named[column] && column != sharding.column) expected_fields.emplace(table.columns[column].name, "");
  }
}

std::string RowMapping::insert_statement() const {
  return fmt::format("INSERT INTO {} ({}) VALUES ({})", cql::qualified_name(table), cql::column_list(table),
                     fmt::join(std::string(table.columns.size(), '?'), ", "));
}

bool RowMapping::keys_by_position() const {
  const auto is_position = [this](size_t column) { return is_built_in(column) && sources[column] == "@position"; };
  return std::ranges::any_of(table.partition_key, is_position) || std::ranges::any_of(table.clustering, is_position);
}

RowEncoder::RowEncoder(std::shared_ptr<const RowMapping> mapping)
    : mapping_(std::move(mapping)),
      finder_(mapping_->seen_fields),
      cells_(mapping_->sources.size()),
      generated_(cells_.size()) {
  for (size_t column = 0; column < cells_.size(); ++column) {
    if (mapping_->is_built_in(column) || column == mapping_->sharding.column) {
      finder_.add_slot({});
    } else {
      finder_.add_column_slot(mapping_->table.columns[column].name,
                              mapping_->is_named[column] ? mapping_->sources[column] : "");
    }
  }
}

void RowEncoder::fill(size_t column, const Field& field) {
  const cql::Column& target = mapping_->table.columns[column];
  fields_[column] = &field;
  try {
    CellConverter converter(mapping_->time_units[column]);
    cells_[column] = converter.convert(target.type, field);
    for (const std::string& member : converter.left_out())
      left_out_.push_back(fmt::format("{}.{}", field.name, member));
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("for the column '{}', {}", target.name, error.cause()), error.remedy());
  }
}

void RowEncoder::fill(size_t column, std::string text) {
  auto& [storage, field] = generated_[column];
  storage = std::move(text);
  field = {.text = storage, .form = Field::Form::string};
  fill(column, field);
}

void RowEncoder::require_value(size_t column) const {
  if (cells_[column]) return;
  const std::string& name = mapping_->table.columns[column].name;
  const std::string namesake = printable(finder_.seen_fields().of(name).namesake);
  throw Error(Errc::invalid_argument, fmt::format("it has no value for '{}'", mapping_->sources[column]),
              fmt::format("if another field holds it, name that with --column {}={:.100}", name,
                          namesake.empty() ? "FIELD" : namesake));
}

void RowEncoder::encode(const SourceRecord& source) {
  const RowMapping& mapping = *mapping_;
  try {
    parser_.parse(source.record->data(), row_);
  } catch (const Error& error) {
    if (!std::ranges::contains(mapping.sources, whole_record)) throw Error(error.code(), error.cause());
    row_.fields.clear();
  }
  const std::span<const Field* const> found = finder_.find_in(row_);
  left_out_.clear();
  fields_.assign(found.begin(), found.end());
  for (size_t column = 0; column < cells_.size(); ++column) {
    // A record of a stream in AUTO mode may have no key, and an empty one would put all such records in one row.
    const bool lacks_key = mapping.sources[column] == "@partitionKey" && source.record->partition_key().empty();
    if (mapping.is_built_in(column) && !lacks_key) {
      const cql::Kind kind = mapping.table.columns[column].type.kind;
      fill(column, built_in_text(mapping.sources[column], kind, *source.group, *source.record));
    } else {
      fill(column, *found[column]);
    }
  }
  if (const write_shards::Rule& rule = mapping.sharding; rule.column) {
    if (rule.calculated_from) require_value(*rule.calculated_from);
    fill(*rule.column, std::to_string(rule.calculated_from ? rule.shard_of_value(*cells_[*rule.calculated_from])
                                                           : rule.shard_of_position(*source.record)));
  }
  check_and_measure();
}

void RowEncoder::check_and_measure() {
  const cql::Table& table = mapping_->table;
  size_t key_bytes = 0;
  size_t row_bytes = 0;
  for (size_t column = 0; column < cells_.size(); ++column) {
    const size_t bytes = cells_[column] ? cells_[column]->size() : 0;
    row_bytes += bytes;
    if (!is_key(table, column)) continue;
    require_value(column);
    key_bytes += bytes;
  }
  if (table.partition_key.size() == 1 && cells_[table.partition_key.front()] == "")
    throw Error(Errc::invalid_argument, "its partition key is empty");
  check_limit("key bytes", max_key_bytes, key_bytes);
  check_limit("row bytes", max_row_bytes, row_bytes);
  const keys::KeyspacesRowSize size = mapping_->sizer.size(fields_);
  if (mapping_->is_keyspaces) size.for_each_quota(table.has_ttl, check_limit);
  units_ = static_cast<uint32_t>(keys::write_units(size.row) +
                                 (size.static_data > 0 ? keys::write_units(size.static_data) : 0));
}

EncodedRow RowEncoder::row() const {
  cql::Values values;
  for (size_t column = 0; column < cells_.size(); ++column)
    fields_[column]->form == Field::Form::absent ? values.add_unset() : values.add(cells_[column]);
  return {std::move(values), units_, sequence(), unused_fields()};
}

std::string RowEncoder::sequence() const {
  const cql::Table& table = mapping_->table;
  std::string key;
  for (const size_t column : table.partition_key) cql::append_cell(key, cells_[column]);
  // All the rows of a partition write its static columns, so those tables keep the whole partition in order.
  if (std::ranges::any_of(table.columns, &cql::Column::is_static)) return key;
  for (const size_t column : table.clustering) cql::append_cell(key, cells_[column]);
  return key;
}

Route RowEncoder::route() const {
  const cql::Table& table = mapping_->table;
  Route route{.sequence = sequence(), .units = units_};
  for (const size_t column : table.partition_key) {
    if (column != table.partition_key.front()) route.partition += ", ";
    route.partition += cql::spell(table.columns[column].type, cells_[column]);
  }
  if (std::ranges::any_of(table.columns, &cql::Column::is_static)) {
    for (const size_t column : table.clustering) cql::append_cell(route.coverage, cells_[column]);
  }
  for (const Field* field : fields_) route.coverage += field->form == Field::Form::absent ? '0' : '1';
  // A field without a column counts too, since the table may have gained one by the time that the row is written.
  for (const std::string& name : unused_fields()) cql::append_cell(route.coverage, name);
  return route;
}

std::vector<std::string> RowEncoder::unused_fields() const {
  std::vector<std::string> names;
  if (std::ranges::contains(mapping_->sources, whole_record)) return names;
  names = left_out_;
  keys::for_each_unused(row_, fields_, [&](const std::string& path, const Field&) { names.push_back(path); });
  for (std::string& name : names) name.resize(std::min(name.size(), max_name_bytes));
  return names;
}

}  // namespace tailrace::sinks
