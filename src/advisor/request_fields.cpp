#include "advisor/request_fields.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/ranges.h>

#include "advisor/sink_layout.hpp"
#include "aws/cql/moment.hpp"
#include "aws/cql/value.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

std::string list_fields(const Row& row) {
  constexpr size_t shown = 12;
  const auto paths = field_paths(row);
  std::string names = "; its fields are";
  for (size_t i = 0; i < std::min(shown, paths.size()); ++i)
    names += fmt::format("{} {:.40}", i > 0 ? "," : "", paths[i].first);
  return paths.empty() ? "" : names + (paths.size() > shown ? " and more" : "");
}

// An epoch time's size tells its unit. Seconds from 1973 on are too large to be offsets from the start of a trace, and
// too small to be any finer unit.
constexpr int64_t least_epoch_seconds = 100'000'000;
constexpr int64_t least_epoch_millis = 1000 * least_epoch_seconds;
constexpr int64_t least_epoch_micros = 1000 * least_epoch_millis;
constexpr int64_t least_epoch_nanos = 1000 * least_epoch_micros;

std::optional<long double> micros_per_epoch_unit(long double count) {
  if (count < least_epoch_seconds) return std::nullopt;
  if (count < least_epoch_millis) return 1e6L;
  if (count < least_epoch_micros) return 1e3L;
  return count < least_epoch_nanos ? 1 : 1e-3L;
}

/// The commonest times are whole numbers of seconds, milliseconds or microseconds, which need neither a calendar nor
/// floating point. This is the unit of one whose size tells it, and otherwise 0.
std::chrono::microseconds whole_epoch_unit(int64_t count) {
  if (count < least_epoch_seconds || count >= least_epoch_nanos) return 0us;
  return count < least_epoch_millis ? 1s : count < least_epoch_micros ? 1ms : 1us;
}

/// As `parse_number`, whose `std::optional` takes as long to return as the digits take to read.
int64_t whole_number_or_zero(std::string_view text) {
  int64_t number = 0;
  const char* end = std::to_address(text.end());
  return std::from_chars(std::to_address(text.begin()), end, number).ptr == end ? number : 0;
}

/// What a number counts in a time, date or timestamp column. It is read as a request's time is, and failing that as CQL
/// would read it. The advisor stores nothing, so a wrong guess can only mislabel a partition.
Duration unit_of_moment(cql::Kind kind, long double count, const Options& options) {
  if (kind == cql::Kind::time) return 1ns;
  if (const auto micros = micros_per_epoch_unit(count)) return Duration(std::llrint(*micros * 1000));
  return kind == cql::Kind::date ? 24h : options.time_unit.value_or(1ms);
}

}  // namespace

void refuse(std::string_view cause, std::string remedy) {
  throw Error(Errc::invalid_argument, printable(cause), std::move(remedy));
}

std::optional<long double> parse_count(std::string_view text) {
  if (const auto whole = parse_number<int64_t>(text)) return static_cast<long double>(*whole);
  return parse_number<double>(text);
}

std::string field_for(const cql::Column& column, const Options& options) {
  return options.fields.contains(column.name) ? options.fields.at(column.name) : column.name;
}

std::vector<std::string> names_of_field(const std::string& name) {
  for (const std::string_view image : {"dynamodb.Keys.", "dynamodb.NewImage.", "dynamodb.OldImage.", "Item.", ""}) {
    const std::string rest = name.starts_with(image) ? name.substr(image.size()) : "";
    if (rest.ends_with(".S") || rest.ends_with(".N") || rest.ends_with(".B"))
      return {name, rest.substr(0, rest.size() - 2)};
  }
  return {name};
}

std::vector<std::string> time_names(const TargetModel& model, const Options& options) {
  if (!options.time_field.empty()) return names_of_field(options.time_field);
  std::vector<std::string> names = {"approximateArrivalTimestamp", "time", "timestamp", "ts", "event_time", "datetime"};
  const auto add_timestamp = [&](const cql::Column& column) {
    if (column.type.kind == cql::Kind::timestamp) names.push_back(field_for(column, options));
  };
  for (const size_t position : model.key_schemas.front().sort_key) add_timestamp(model.columns[position]);
  std::ranges::for_each(model.columns, add_timestamp);
  names.emplace_back("created_at");
  return names;
}

std::vector<std::string> operation_names(const TargetModel& model, const Options& options) {
  if (options.operation_field) return {*options.operation_field};
  std::vector<std::string> names = {"op", "operation"};
  std::erase_if(names, [&](const std::string& name) {
    return model.service == Service::kinesis || std::ranges::contains(model.columns, name, &cql::Column::name);
  });
  return names;
}

Time parse_request_time(const Field& field, std::optional<std::chrono::nanoseconds> unit) {
  const int64_t whole = whole_number_or_zero(field.text);
  if (const auto step = whole_epoch_unit(whole); step != 0us && unit.value_or(step) == step) return Time(whole * step);
  const std::string_view text = trim(field.text);
  if (const auto time = cql::parse_calendar_time(text)) return *time;
  const std::optional<long double> count = parse_count(text);
  if (!count) {
    refuse(fmt::format("'{:.60}' in '{}' is not a time that can be read in only one way", text, field.name),
           "write it as 2026-03-01T12:00:00.250Z or an epoch time, or give --skip-bad-rows");
  }
  const std::optional<long double> step =
      unit ? static_cast<long double>(unit->count()) / 1000 : micros_per_epoch_unit(*count);
  if (!step) refuse(fmt::format("the time {} is too small to tell its unit", text), "give the unit with --time-unit");
  constexpr long double year_9999 = 2.534e17L;
  const long double micros = *count * *step;
  if (std::isnan(micros) || std::abs(micros) > year_9999) refuse(fmt::format("the time {:.60} is out of range", text));
  return Time(std::chrono::microseconds(std::llrint(micros)));
}

Time time_of_row(const Row& row, const Field& found, const Options& options) {
  if (found.is_scalar()) return parse_request_time(found, options.time_unit);
  refuse(fmt::format("the row has no time{}", found.name.empty() ? list_fields(row) : ""),
         "name the field that holds it with --time-field, or give --format items if the rows are what the table holds");
}

bool names_a_read(std::string_view operation) {
  static constexpr auto reads = std::to_array<std::string_view>({"read", "r", "get", "getitem", "select", "query"});
  return std::ranges::contains(reads, to_lower(trim(operation)));
}

RequestFields::RequestFields(const TargetModel& model, const Options& options) : model_(model), options_(options) {
  for (const auto& [name, field] : options.fields) {
    if (!std::ranges::contains(model.columns, name, &cql::Column::name))
      refuse(fmt::format("a field is given for '{}', which is not a column", name));
  }
  finder.assume_namesakes();
  for (const cql::Column& column : model.columns) {
    if (model.service == Service::keyspaces) {
      finder.add_column_slot(column.name, options.fields.contains(column.name) ? options.fields.at(column.name) : "");
    } else {
      finder.add_slot(names_for(column));
    }
  }
  time_slot = finder.add_slot(time_names(model, options));
  operation_slot = finder.add_slot(operation_names(model, options));
  size_slot = finder.add_slot({options.size_field});
}

std::vector<std::string> RequestFields::names_for(const cql::Column& column) const {
  const std::string field = field_for(column, options_);
  // In the item that the sink makes, the column has been filled from the field.
  if (field != column.name && is_via_sink(options_)) return {column.name, field};
  return names_of_field(field);
}

size_t RequestFields::count_known_headings(const Row& header, Required required) const {
  FieldFinder trial = finder.with_same_slots();
  trial.find_in(header);
  const auto found = [&](size_t slot) { return trial.found(slot); };
  if (required.time && !found(time_slot)) return 0;
  if (required.key && !std::ranges::all_of(model_.key_schemas.front().partition_key, found)) return 0;
  size_t count = 0;
  for (size_t slot = 0; slot <= size_slot; ++slot) count += found(slot) ? 1U : 0U;
  return count;
}

std::string RequestFields::describe(Required required) const {
  std::vector<std::string> names;
  for (const size_t column : model_.key_schemas.front().partition_key)
    names.push_back(field_for(model_.columns[column], options_));
  const std::string key = fmt::format("'{}'", fmt::join(names, "', '"));
  const std::string time = options_.time_field.empty() ? "a time" : "'" + options_.time_field + "'";
  return printable(required.key && required.time ? key + " and " + time : required.key ? key : time);
}

Time RequestFields::time(const Row& row, Values values) const { return time_of_row(row, *values[time_slot], options_); }

std::optional<Effect> RequestFields::effect(Values values) const {
  static constexpr auto writes =
      std::to_array<std::string_view>({"write", "", "w", "put", "putitem", "insert", "update", "updateitem", "upsert"});
  const Field& field = *values[operation_slot];
  if (!field.has_value()) return Effect::replaces;
  const std::string operation = to_lower(trim(field.text));
  if (std::ranges::contains(writes, operation)) return Effect::replaces;
  if (operation == "delete" || operation == "deleteitem") return Effect::removes;
  if (model_.service == Service::kinesis) refuse("a stream's traffic can hold only writes");
  if (names_a_read(operation)) return std::nullopt;
  refuse(fmt::format("'{:.60}' in '{}' is neither read nor write", field.text, field.name),
         "name the right field with --op-field, or give --op-field '' if every row is a write");
}

std::optional<uint64_t> RequestFields::stated_bytes(Values values) const {
  const Field& field = *values[size_slot];
  if (!field.has_value()) return std::nullopt;
  // In some countries 1.000 is a thousand.
  const bool grouped = field.text.size() > 4 && field.text[field.text.size() - 4] == '.';
  const std::optional<double> bytes = parse_number<double>(field.text);
  if (grouped || !bytes || *bytes != std::floor(*bytes) || *bytes < 0 || *bytes > UINT32_MAX) {
    refuse(fmt::format("'{:.60}' in '{}' is not a number of bytes", field.text, field.name), "write plain digits");
  }
  return static_cast<uint64_t>(*bytes);
}

std::optional<std::string_view> RequestFields::encode(cql::Kind kind, const Field& value) {
  if (!value.is_scalar()) return std::nullopt;
  if (kind == cql::Kind::text) return value.text;
  if (kind == cql::Kind::bigint || kind == cql::Kind::timestamp) {
    int64_t number = whole_number_or_zero(value.text);
    if (kind == cql::Kind::timestamp) number = number * whole_epoch_unit(number) / 1ms;
    encoded_number_ = cql::big_endian(number);
    if (number != 0) return std::string_view(encoded_number_);
  }
  encoded_.clear();
  if (cql::encode(kind, value.text, encoded_)) return encoded_;
  const std::optional<long double> count = cql::is_moment(kind) ? parse_count(value.text) : std::nullopt;
  if (count && cql::encode_counted_moment(kind, value.text, unit_of_moment(kind, *count, options_), encoded_))
    return encoded_;
  return std::nullopt;
}

void RequestFields::append_key(const KeySchema& key_schema, Values values, std::string& key) {
  if (!std::ranges::all_of(key_schema.partition_key, [&](size_t column) { return values[column]->has_value(); }))
    return;
  for (const size_t position : key_schema.partition_key) {
    const cql::Column& column = model_.columns[position];
    const Field& value = *values[position];
    std::optional<std::string_view> bytes = encode(column.type.kind, value);
    if (!value.is_scalar()) {
      if (cql::is_scalar(column.type.kind)) refuse(fmt::format("the key '{}' is an array or an object", column.name));
      // A frozen collection needs only to be told from others and shown, so its parts are joined as text.
      encoded_.clear();
      for (const Field& part : std::span(&value + 1, value.descendants)) {
        encoded_ +=
            fmt::format("{}{}{}{}", encoded_.empty() ? "" : ", ", part.name, part.name.empty() ? "" : ": ", part.text);
      }
      bytes = encoded_;
    } else if (!bytes) {
      refuse(fmt::format("'{:.60}' does not fit the key '{}', whose type is {}", value.text, column.name,
                         cql::to_cql(column.type)));
    }
    if (key_schema.partition_key.size() == 1) {
      key += *bytes;
    } else {
      append_key_part(key, bytes->substr(0, UINT16_MAX));
    }
  }
}

void RequestFields::refuse_missing_key(const Image& item, Values values) const {
  const std::vector<size_t>& key = model_.key_schemas.front().partition_key;
  const size_t lacking = *std::ranges::min_element(key, {}, [&](size_t column) { return values[column]->has_value(); });
  const std::string& name = model_.columns[lacking].name;
  if (finder.found(lacking)) refuse(fmt::format("the partition key '{}' is empty", name));
  refuse(fmt::format("the row has no field for the partition key '{}'{}", name, list_fields(*item.row)),
         item.form == Image::Form::loose
             ? "name it with --field COLUMN=FIELD"
             : "name it with --field COLUMN=FIELD, or give --format requests if AWS's records are themselves the rows");
}

void append_key_part(std::string& key, std::string_view part) {
  key += static_cast<char>(part.size() >> 8);
  key += static_cast<char>(part.size());
  key += part;
  key += '\0';
}

std::vector<std::string> decode_key(const TargetModel& model, const KeySchema& key_schema, std::string_view key) {
  std::vector<std::string> parts;
  for (const size_t position : key_schema.partition_key) {
    std::string_view bytes = key;
    if (key_schema.partition_key.size() > 1) {
      bytes = key.substr(2, (size_t{static_cast<uint8_t>(key[0])} << 8) | static_cast<uint8_t>(key[1]));
      key.remove_prefix(bytes.size() + 3);
    }
    const std::string text = cql::decode(model.columns[position].type.kind, bytes);
    parts.push_back(is_utf8(text) ? text : cql::decode(cql::Kind::blob, bytes));
  }
  return parts;
}

}  // namespace tailrace::keys
