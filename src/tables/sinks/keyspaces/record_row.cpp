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

// Cassandra's own limits, which are looser than those of Keyspaces. It drops a connection that sends over 16 MiB.
constexpr size_t max_key_bytes = 65'000;
constexpr size_t max_row_bytes = 15 << 20;
constexpr size_t max_name_bytes = 100;

bool is_key(const cql::Table& table, size_t column) {
  return std::ranges::contains(table.partition_key, column) || std::ranges::contains(table.clustering, column);
}

bool is_instant(cql::Kind kind) { return kind == cql::Kind::timestamp || kind == cql::Kind::date; }

/// Throws unless the column can hold what the source gives.
ValueSource source_for_column(std::string_view given, const cql::Column& column) {
  using enum cql::Kind;
  const cql::Kind kind = column.type.kind;
  ValueSource source = ValueSource::parse(given);
  bool fits = cql::is_scalar(kind);
  if (source.is_plain()) {
    fits = !source.terms.front().is_built_in || kind == text || kind == ascii ||
           (source.uses(data_source) && kind == blob) || (source.uses("@partitionKey") && fits) ||
           (source.uses(arrival_source) && (is_instant(kind) || kind == bigint));
    if (source.uses(arrival_source) && kind != bigint) source.terms.front().format = TimeFormat::iso;
  } else if (!source.is_template() && is_instant(kind)) {
    // As a number, its unit would have to be guessed again.
    std::optional<TimeFormat>& format = source.terms.front().format;
    if (format == TimeFormat::seconds || format == TimeFormat::millis) format = TimeFormat::iso;
  }
  require_valid(fits,
                fmt::format("the column '{}' of type {} cannot hold {}", column.name, cql::to_cql(column.type), given));
  return source;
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
      sources(table.columns.size()),
      sizer(table),
      seen_fields(std::move(seen)) {
  for (const cql::Column& column : table.columns) {
    require_valid(column.type.kind != cql::Kind::counter, fmt::format("the column '{}' is a counter", column.name),
                  "a repeated write would count twice, so use a table without counters");
  }
  write_shards::check_writers_sharding(options.sharding);
  std::set<size_t> read_as_times;
  for (const auto& [name, given] : options.columns) {
    const size_t column = cql::find_column(table, name);
    require_valid(column != sharding.column, fmt::format("the column '{}' cannot come from '{}'", name, given));
    const ValueSource& source = sources[column].emplace(source_for_column(given, table.columns[column]));
    if (source.reads_a_time()) read_as_times.insert(column);
    if (is_key(table, column)) continue;
    for (const std::string& field : source.expected_fields()) expected_fields.emplace(name, field);
  }
  for (size_t column = 0; column < sources.size(); ++column) {
    if (!sources[column] && column != sharding.column) expected_fields.emplace(table.columns[column].name, "");
  }
  time_units = column_time_units(options.time_units, table, read_as_times);
}

std::string RowMapping::insert_statement() const {
  return fmt::format("INSERT INTO {} ({}) VALUES ({})", cql::qualified_name(table), cql::column_list(table),
                     fmt::join(std::string(table.columns.size(), '?'), ", "));
}

bool RowMapping::keys_by_position() const {
  const auto is_position = [this](size_t column) { return sources[column] && sources[column]->uses(position_source); };
  return std::ranges::any_of(table.partition_key, is_position) || std::ranges::any_of(table.clustering, is_position);
}

bool RowMapping::keeps_whole_record() const {
  return std::ranges::any_of(sources, [](const auto& source) { return source && source->uses(data_source); });
}

RowEncoder::RowEncoder(std::shared_ptr<const RowMapping> mapping)
    : mapping_(std::move(mapping)),
      finder_(mapping_->seen_fields),
      readers_(mapping_->sources.size()),
      fields_(readers_.size()),
      cells_(readers_.size()),
      generated_(readers_.size()) {
  // The first slots have the columns' numbers. A column with a source leaves its own empty, since it may need several.
  for (size_t column = 0; column < cells_.size(); ++column) {
    if (mapping_->sources[column] || column == mapping_->sharding.column) {
      finder_.add_slot({});
    } else {
      finder_.add_column_slot(mapping_->table.columns[column].name);
    }
  }
  for (size_t column = 0; column < cells_.size(); ++column) {
    if (const auto& source = mapping_->sources[column])
      readers_[column].emplace(*source, finder_, mapping_->time_units[column]);
  }
}

void RowEncoder::fill_from_source(size_t column, const SourceRecord& source) {
  std::optional<SourceReader>& reader = readers_[column];
  if (!reader) return fill(column, *found_[column]);
  if (!reader->source().uses(data_source)) {
    const Field& field = reader->read(found_, source);
    if (std::ranges::contains(mapping_->table.partition_key, column))
      reader->refuse_if_only_template_is_left(mapping_->table.columns[column].name);
    return fill(column, field);
  }
  const std::string_view data = source.record->data();
  const bool is_blob = mapping_->table.columns[column].type.kind == cql::Kind::blob;
  fill(column, is_blob ? "0x" + to_hex(data) : std::string(data));
}

void RowEncoder::fill(size_t column, const Field& field) {
  const cql::Column& target = mapping_->table.columns[column];
  fields_[column] = &field;
  CellConverter converter(mapping_->time_units[column]);
  try {
    cells_[column] = converter.convert(target.type, field);
    for (const std::string& member : converter.left_out())
      left_out_.push_back(fmt::format("{}.{}", field.name, member));
  } catch (const Error& error) {
    const std::string& path = converter.path_of_fault();
    const std::string member = path.empty() ? "" : printable(fmt::format(" at '{:.60}{}'", field.name, path));
    throw Error(error.code(), fmt::format("for the column '{}'{}, {}", target.name, member, error.cause()),
                error.remedy());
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
  const SourceTerm* lacking = readers_[column] ? readers_[column]->lacking() : nullptr;
  throw Error(Errc::invalid_argument,
              fmt::format("it has no value for '{}'", lacking != nullptr ? lacking->name : name),
              fmt::format("if another field holds it, name that with --column {}={:.100}", name,
                          namesake.empty() ? "FIELD" : namesake));
}

void RowEncoder::encode(const SourceRecord& source) {
  const RowMapping& mapping = *mapping_;
  try {
    parser_.parse(source.record->data(), row_);
  } catch (const Error& error) {
    if (!mapping.keeps_whole_record()) throw Error(error.code(), error.cause());
    row_.fields.clear();
  }
  found_ = finder_.find_in(row_);
  left_out_.clear();
  for (size_t column = 0; column < cells_.size(); ++column) fill_from_source(column, source);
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
  if (mapping_->keeps_whole_record()) return names;
  names = left_out_;
  keys::for_each_unused(row_, found_, [&](const std::string& path, const Field&) { names.push_back(path); });
  for (std::string& name : names) name.resize(std::min(name.size(), max_name_bytes));
  return names;
}

}  // namespace tailrace::sinks
