#include "advisor/collector.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "aws/cql/moment.hpp"
#include "aws/cql/value.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "tables/rows/capacity.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t max_traced_columns = 8;
constexpr size_t max_traced_value_bytes = 64;
constexpr uint64_t max_rows = 1'000'000'000;

[[noreturn]] void refuse(std::string_view cause, std::string remedy = {}) {
  throw Error(Errc::invalid_argument, printable(cause), std::move(remedy));
}

std::string field_names(const Row& row) {
  constexpr size_t shown = 12;
  const auto paths = Binder::paths(row);
  std::string names = "; its fields are";
  for (size_t i = 0; i < std::min(shown, paths.size()); ++i)
    names += fmt::format("{} {:.40}", i > 0 ? "," : "", paths[i].first);
  return paths.empty() ? "" : names + (paths.size() > shown ? " and more" : "");
}

std::vector<std::string> time_names(const Store& store, const Options& options) {
  if (!options.time_field.empty()) return {options.time_field};
  std::vector<std::string> names = {"approximateArrivalTimestamp", "time", "timestamp", "ts", "event_time", "datetime"};
  const auto add_timestamp = [&](const cql::Column& column) {
    if (column.type.kind != cql::Kind::timestamp) return;
    names.push_back(options.fields.contains(column.name) ? options.fields.at(column.name) : column.name);
  };
  for (const size_t position : store.layouts.front().sort_key) add_timestamp(store.columns[position]);
  std::ranges::for_each(store.columns, add_timestamp);
  names.emplace_back("created_at");
  return names;
}

std::vector<std::string> operation_names(const Store& store, const Options& options) {
  if (options.operation_field) return {*options.operation_field};
  std::vector<std::string> names = {"op", "operation"};
  std::erase_if(names, [&](const std::string& name) {
    return store.service == Service::kinesis || std::ranges::contains(store.columns, name, &cql::Column::name);
  });
  return names;
}

/// Epoch seconds from 1973 on are too large to be offsets, and too small to be any finer unit.
std::optional<long double> micros_per_epoch_unit(long double count) {
  if (count < 1e8L) return std::nullopt;
  if (count < 1e11L) return 1e6L;
  if (count < 1e14L) return 1e3L;
  return count < 1e17L ? 1 : 1e-3L;
}

std::optional<long double> parse_count(std::string_view text) {
  if (const auto whole = parse_number<int64_t>(text)) return static_cast<long double>(*whole);
  return parse_number<double>(text);
}

/// As `calculated_shard`, but a constant modulus needs no division.
uint32_t token_residue(std::string_view bytes) {
  return static_cast<uint32_t>(static_cast<uint64_t>(murmur3_token(bytes)) % ColumnTrace::modulus);
}

bool could_join_a_key(const cql::Column& column, const Field& value) {
  using enum cql::Kind;
  constexpr std::array unsuited = {float32, float64, decimal, blob, counter, duration};
  return cql::is_scalar(column.type.kind) && !column.is_static && !std::ranges::contains(unsuited, column.type.kind) &&
         value.is_scalar() && value.text.size() <= max_traced_value_bytes;
}

}  // namespace

Collector::Collector(const Store& store, const Options& options)
    : store_(store),
      options_(options),
      fed_(store.columns.size()),
      unfed_count_(fed_.size()),
      keys_(store.layouts.size()),
      weights_(store.layouts.size()) {
  std::map<std::string, std::string> unused = options.fields;
  binder_.assume_namesakes();
  for (const cql::Column& column : store.columns) {
    auto renamed = unused.extract(column.name);
    if (store.service == Service::keyspaces) {
      binder_.want_column(column.name, renamed ? renamed.mapped() : "");
    } else {
      binder_.want({renamed ? renamed.mapped() : column.name});
    }
  }
  if (!unused.empty()) refuse(fmt::format("a field is given for '{}', which is not a column", unused.begin()->first));
  time_slot_ = binder_.want(time_names(store, options));
  operation_slot_ = binder_.want(operation_names(store, options));
  size_slot_ = binder_.want({options.size_field});
  traffic_.traces.resize(store.layouts.size());
  if (options.candidate_columns.size() > max_traced_columns) refuse("at most 8 columns can be tried in one run");
  for (const std::string& name : options.candidate_columns) trace_column(name);
}

std::string Collector::needed() const {
  std::vector<std::string> names;
  for (const size_t position : store_.layouts.front().partition_key) {
    const std::string& name = store_.columns[position].name;
    names.push_back(options_.fields.contains(name) ? options_.fields.at(name) : name);
  }
  const std::string time = options_.time_field.empty() ? "a time" : "'" + options_.time_field + "'";
  return printable(fmt::format("'{}' and {}", fmt::join(names, "', '"), time));
}

size_t Collector::recognise(const Row& header) const {
  Binder binder = binder_.fresh();
  binder.bind(header);
  const auto found = [&](size_t slot) { return binder.found(slot); };
  if (!found(time_slot_) || !std::ranges::all_of(store_.layouts.front().partition_key, found)) return 0;
  size_t count = 0;
  for (size_t slot = 0; slot <= size_slot_; ++slot) count += found(slot) ? 1U : 0U;
  return count;
}

int64_t Collector::read_time(const Row& row, const Field& field) const {
  if (!field.is_scalar()) {
    refuse(fmt::format("the row has no time{}", binder_.found(time_slot_) ? "" : field_names(row)),
           "name the field that holds it with --time-field");
  }
  const std::string_view text = trim(field.text);
  if (const auto time = cql::parse_calendar_time(text)) return time->time_since_epoch().count();
  const std::optional<long double> count = parse_count(text);
  if (!count) {
    refuse(fmt::format("'{:.60}' in '{}' is not a time that can be read in only one way", text, field.name),
           "write it as 2026-03-01T12:00:00.250Z or an epoch time, or give --skip-bad-rows");
  }
  const std::optional<long double> unit =
      options_.time_unit ? static_cast<long double>(options_.time_unit->count()) / 1000 : micros_per_epoch_unit(*count);
  if (!unit) refuse(fmt::format("the time {} is too small to tell its unit", text), "give the unit with --time-unit");
  constexpr long double year_9999 = 2.534e17L;
  const long double micros = *count * *unit;
  if (std::isnan(micros) || std::abs(micros) > year_9999) refuse(fmt::format("the time {:.60} is out of range", text));
  return std::llrint(micros);
}

bool Collector::read_operation(const Field& field) const {
  static constexpr auto reads = std::to_array<std::string_view>({"read", "r", "get", "getitem", "select", "query"});
  static constexpr auto writes = std::to_array<std::string_view>(
      {"write", "", "w", "put", "putitem", "insert", "update", "updateitem", "upsert", "delete", "deleteitem"});
  if (!field.has_value()) return false;
  const std::string operation = to_lower(trim(field.text));
  if (std::ranges::contains(writes, operation)) return false;
  if (store_.service == Service::kinesis) refuse("a stream's traffic can hold only writes");
  if (std::ranges::contains(reads, operation)) return true;
  refuse(fmt::format("'{:.60}' in '{}' is neither read nor write", field.text, field.name),
         "name the right field with --op-field, or give --op-field '' if every row is a write");
}

std::optional<uint64_t> Collector::read_size(const Field& field) const {
  if (!field.has_value()) return std::nullopt;
  // In some countries 1.000 is a thousand.
  const bool grouped = field.text.size() > 4 && field.text[field.text.size() - 4] == '.';
  const std::optional<double> bytes = parse_number<double>(field.text);
  if (grouped || !bytes || *bytes != std::floor(*bytes) || *bytes < 0 || *bytes > UINT32_MAX) {
    refuse(fmt::format("'{:.60}' in '{}' is not a number of bytes", field.text, field.name), "write plain digits");
  }
  return static_cast<uint64_t>(*bytes);
}

/// A number in a timestamp or a date is read as a request's time is, and else as CQL would. Nothing is stored, so a
/// wrong guess can only mislabel a partition.
bool Collector::append_scalar(cql::Kind kind, std::string_view text) {
  if (cql::encode(kind, text, encoded_)) return true;
  const std::optional<long double> count = cql::is_moment(kind) ? parse_count(text) : std::nullopt;
  if (!count) return false;
  std::chrono::nanoseconds unit = kind == cql::Kind::time ? 1ns : kind == cql::Kind::date ? 24h : 1ms;
  if (kind != cql::Kind::time) {
    const std::optional<long double> micros = micros_per_epoch_unit(*count);
    if (micros) unit = std::chrono::nanoseconds(std::llrint(*micros * 1000));
    if (!micros && kind == cql::Kind::timestamp) unit = options_.time_unit.value_or(unit);
  }
  return cql::encode_counted_moment(kind, text, unit, encoded_);
}

bool Collector::read_key(const Layout& layout, Values values, std::string& key) {
  key.clear();
  if (store_.service == Service::kinesis &&
      (options_.ignore_partition_keys || (values[0]->form == Field::Form::string && values[0]->text.empty()))) {
    key = fmt::format("{}{}", stand_in_prefix, ++stand_ins_);
    return true;
  }
  if (!std::ranges::all_of(layout.partition_key, [&](size_t column) { return values[column]->has_value(); }))
    return false;
  for (const size_t position : layout.partition_key) {
    const cql::Column& column = store_.columns[position];
    const Field& value = *values[position];
    encoded_.clear();
    if (!value.is_scalar()) {
      if (cql::is_scalar(column.type.kind)) refuse(fmt::format("the key '{}' is an array or an object", column.name));
      for (const Field& part : std::span(&value + 1, value.descendants)) {
        encoded_ +=
            fmt::format("{}{}{}{}", encoded_.empty() ? "" : ", ", part.name, part.name.empty() ? "" : ": ", part.text);
      }
    } else if (!append_scalar(column.type.kind, value.text)) {
      refuse(fmt::format("'{:.60}' does not fit the key '{}', whose type is {}", value.text, column.name,
                         cql::to_cql(column.type)));
    }
    if (layout.partition_key.size() == 1) {
      key = encoded_;
    } else {
      append_key_part(key, std::string_view(encoded_).substr(0, UINT16_MAX));
    }
  }
  return !key.empty();
}

/// A write goes to every layout whose key it has, and a read to the first. Returns how many layouts to look at.
size_t Collector::read_keys(const Row& row, Values values, bool is_read) {
  for (size_t i = 0; i < keys_.size(); ++i) {
    const Layout& layout = store_.layouts[i];
    const bool has_key = read_key(layout, values, keys_[i]);
    if (is_read && has_key) return i + 1;
    if (is_read) continue;
    if (i == 0 && !has_key) break;
    const auto has_value = [&](size_t column) { return values[column]->has_value(); };
    if (i > 0 && !std::ranges::all_of(layout.sort_key, has_value)) keys_[i].clear();
    if (i + 1 == keys_.size()) return keys_.size();
  }
  const std::vector<size_t>& key = store_.layouts.front().partition_key;
  const size_t lacking = *std::ranges::min_element(key, {}, [&](size_t column) { return values[column]->has_value(); });
  const std::string& name = store_.columns[lacking].name;
  if (binder_.found(lacking)) refuse(fmt::format("the partition key '{}' is empty", name));
  refuse(fmt::format("the row has no field for the partition key '{}'{}", name, field_names(row)),
         "name it with --field COLUMN=FIELD");
}

void Collector::trace_column(const std::string& name) {
  if (std::ranges::contains(traffic_.columns, name, &ColumnTrace::name)) return;
  const auto column = std::ranges::find(store_.columns, name, &cql::Column::name);
  const bool declared = column != store_.columns.end();
  const bool has_schema = store_.service == Service::keyspaces;
  if (has_schema && (!declared || column->is_static))
    refuse(fmt::format("'{}' is not a column that can join the key", name));
  const size_t slot =
      declared ? static_cast<size_t>(column - store_.columns.begin())
               : binder_.want({name}, options_.candidate_columns.empty() ? Binder::Fit::exact : Binder::Fit::loose);
  sources_.push_back({slot, has_schema ? column->type.kind : cql::Kind::text});
  traffic_.columns.push_back({name, slot, std::vector(traffic_.rows, ColumnTrace::unknown)});
}

void Collector::choose_columns(const Row& row, Values values) {
  const Layout& table = store_.layouts.front();
  std::vector<std::string> names;
  for (const size_t position : table.sort_key) {
    if (values[position]->is_scalar()) names.push_back(store_.columns[position].name);
  }
  const auto sort_columns = std::ssize(names);
  for (size_t i = 0; i < store_.columns.size(); ++i) {
    const bool in_every_key = store_.layouts.size() == 1 && std::ranges::contains(table.partition_key, i);
    if (!in_every_key && could_join_a_key(store_.columns[i], *values[i])) names.push_back(store_.columns[i].name);
  }
  if (store_.service != Service::keyspaces) {
    for (const auto& [path, field] : Binder::paths(row)) {
      const bool is_fraction =
          field->form != Field::Form::string && field->text.contains('.') && parse_count(field->text);
      if (!is_fraction && could_join_a_key({}, *field) && !std::ranges::contains(values, field)) names.push_back(path);
    }
  }
  // Only so many can be tried, and ids spread best.
  std::stable_partition(names.begin() + sort_columns, names.end(),
                        [](const std::string& name) { return to_lower(name).ends_with("id"); });
  for (const std::string& name : names) {
    if (traffic_.columns.size() < max_traced_columns) trace_column(name);
    columns_left_out_ |= !std::ranges::contains(traffic_.columns, name, &ColumnTrace::name);
  }
}

std::optional<std::string_view> Collector::encode(cql::Kind kind, const Field& value) {
  if (!value.is_scalar()) return std::nullopt;
  if (kind == cql::Kind::text) return value.text;
  encoded_.clear();
  if (!append_scalar(kind, value.text)) return std::nullopt;
  return encoded_;
}

uint32_t Collector::sort_key_hash(Values values) const {
  uint64_t hash = 0;
  for (const size_t position : store_.layouts.front().sort_key) {
    if (!values[position]->is_scalar()) return ColumnTrace::unknown;
    hash = (hash * 31) + std::hash<std::string_view>{}(values[position]->text);
  }
  return static_cast<uint32_t>(hash % ColumnTrace::modulus);
}

void Collector::trace_values(Values values, bool is_read) {
  if (store_.layouts.front().overwrites) traffic_.sort_keys.push_back(sort_key_hash(values));
  for (size_t i = 0; i < sources_.size(); ++i) {
    ColumnTrace& column = traffic_.columns[i];
    if (!column.in_every_write) continue;
    const std::optional<std::string_view> bytes = encode(sources_[i].kind, *values[sources_[i].slot]);
    column.residues.push_back(bytes ? token_residue(*bytes) : ColumnTrace::unknown);
    if (is_read) continue;
    column.write_bytes += bytes.value_or("").size();
    column.in_every_write = bytes.has_value();
  }
}

void Collector::note_coverage(const Row& row, Values values) {
  if (unfed_count_ == 0) return;
  for (size_t column = 0; column < fed_.size(); ++column) {
    if (fed_[column] || !values[column]->has_value()) continue;
    fed_[column] = true;
    --unfed_count_;
  }
  const uint64_t units = write_units(weights_[0].bytes);
  if (store_.service != Service::keyspaces || values[size_slot_]->has_value() || !heavy_unused_field_.empty() ||
      write_units(weights_[0].bytes + row.bytes) == units) {
    return;
  }
  uint64_t unused_bytes = 0;
  std::pair<uint64_t, std::string> heaviest;
  for_each_unused(row, values.first(size_slot_ + 1), [&](const std::string& path, const Field& field) {
    uint64_t bytes = 0;
    for (const Field& part : std::span(&field, 1 + field.descendants)) bytes += part.text.size();
    unused_bytes += bytes;
    if (bytes > heaviest.first) heaviest = {bytes, path};
  });
  if (write_units(weights_[0].bytes + unused_bytes) > units) heavy_unused_field_ = heaviest.second;
}

void Collector::add(const Row& row, uint64_t line, std::optional<Time> arrival) {
  if (traffic_.rows == max_rows) throw Error(Errc::limit_exceeded, "the traffic has more than a billion rows");
  Values values = binder_.bind(row);
  const bool is_read = !arrival && read_operation(*values[operation_slot_]);
  // A read may lack columns that the first write will show.
  if (traffic_.writes == 0 && (!is_read || traffic_.rows == 0) && options_.candidate_columns.empty()) {
    choose_columns(row, values);
    values = binder_.bind(row);
  }
  const bool arrived = arrival && options_.time_field.empty();
  times_from_rows_ |= !arrived;
  const int64_t time = arrived ? arrival->time_since_epoch().count() : read_time(row, *values[time_slot_]);
  const std::optional<uint64_t> stated_bytes = read_size(*values[size_slot_]);
  const size_t layouts = read_keys(row, values, is_read);

  if (is_read) {
    weights_[layouts - 1] = {stated_bytes.value_or(0)};
  } else {
    quotas_.at_line(line);
    store_.weigh({row, values, stated_bytes}, weights_, quotas_);
    note_coverage(row, values);
  }
  for (size_t i = 0; i < layouts; ++i) {
    if (keys_[i].empty()) continue;
    const Event event{.time = time,
                      .row = static_cast<uint32_t>(traffic_.rows),
                      .bytes = static_cast<uint32_t>(std::min<uint64_t>(weights_[i].bytes, UINT32_MAX)),
                      .extra_units = static_cast<uint16_t>(std::min<uint64_t>(weights_[i].extra_units, UINT16_MAX)),
                      .is_read = is_read};
    traffic_.traces[i].add(event, keys_[i]);
  }
  trace_values(values, is_read);
  ++traffic_.rows;
  if (!is_read) ++traffic_.writes;
}

std::vector<std::string> Collector::unfed_columns() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < store_.columns.size(); ++i) {
    if (!fed_[i] && traffic_.writes > 0 && stand_ins_ == 0) names.push_back(store_.columns[i].name);
  }
  return names;
}

std::string Collector::assumed_fields() const {
  std::vector<std::string> flags;
  for (const cql::Column& column : store_.columns) {
    const Sightings::Seen seen = binder_.sightings().of(column.name);
    if (!seen.namesake.empty()) flags.push_back(fmt::format("--field {}={:.100}", column.name, seen.namesake));
  }
  if (flags.empty()) return {};
  return fmt::format(
      "A column takes a nested field only if that is named, and the figures assume {}. Give that, and the same as "
      "--column to the sink. Where the field is not meant, give COLUMN=COLUMN?.",
      printable(fmt::to_string(fmt::join(flags, " "))));
}

std::vector<std::string> Collector::blind_spots() const {
  std::vector<std::string> all;
  if (std::string sentence = assumed_fields(); !sentence.empty()) all.push_back(std::move(sentence));
  const auto check_index = [&](const Layout& index, bool is_empty) {
    for (const auto* key : {&index.partition_key, &index.sort_key}) {
      if (key->empty() || fed_[key->front()]) continue;
      all.push_back(fmt::format("No write has '{}', so the index {} was not checked.",
                                store_.columns[key->front()].name, index.name));
      return;
    }
    if (is_empty)
      all.push_back(fmt::format("No write has the whole key of the index {}, so it was not checked.", index.name));
  };
  for (size_t i = 1; i < store_.layouts.size(); ++i) {
    const bool is_empty = traffic_.traces[i].events.empty();
    if (is_empty || traffic_.writes > 0) check_index(store_.layouts[i], is_empty);
  }
  for (const Layout& index : store_.local_indexes) {
    if (traffic_.writes > 0) check_index(index, false);
  }
  if (const auto unfed = unfed_columns(); !unfed.empty() && !heavy_unused_field_.empty()) {
    all.push_back(fmt::format(
        "No write has a value for {}, and no column takes '{:.60}', which would make writes cost more. If they belong "
        "together, say so with --field COLUMN=FIELD.",
        fmt::join(unfed, ", "), heavy_unused_field_));
  }
  return all;
}

std::vector<std::string> Collector::notes() const {
  const auto require = [&](const std::string& field, size_t slot) {
    if (!field.empty() && binder_.sources(slot).empty())
      refuse(fmt::format("no row has the field '{}'", field), "check its spelling, and give its whole path");
  };
  require(options_.size_field, size_slot_);
  require(options_.operation_field.value_or(""), operation_slot_);

  std::vector<std::string> notes;
  if (const auto& sources = binder_.sources(time_slot_); options_.time_field.empty() && times_from_rows_) {
    notes.push_back(fmt::format("Times were read from {}.", to_lower(fmt::to_string(fmt::join(sources, " or ")))));
  }
  if (traffic_.writes < traffic_.rows) {
    notes.push_back(
        fmt::format("Reads were told from writes by {}.", fmt::join(binder_.sources(operation_slot_), " or ")));
  }
  if (stand_ins_ > 0) {
    notes.push_back(fmt::format("Records that no key places, as in AUTO mode, were spread evenly over the shards: {}.",
                                stand_ins_));
  }
  std::vector<std::string> nested;
  for (size_t i = 0; i < store_.columns.size(); ++i) {
    const std::string& name = store_.columns[i].name;
    const auto& sources = binder_.sources(i);
    if (const auto given = options_.fields.find(name); given != options_.fields.end()) {
      if (!may_be_missing(given->second)) require(given->second, i);
    } else if (!binder_.sightings().of(name).namesake.empty()) {
      continue;  // It is a blind spot.
    }
    if (std::ranges::any_of(sources, [&](const std::string& path) { return path.contains('.') && path != name; })) {
      nested.push_back(fmt::format("{} from {}", name, fmt::join(sources, " or ")));
    }
  }
  if (!nested.empty()) notes.push_back(fmt::format("Nested fields were used: {}.", fmt::join(nested, ", ")));
  if (const auto lacking = unfed_columns(); !lacking.empty() && options_.size_field.empty()) {
    notes.push_back(
        fmt::format("No write has a value for {}, so rows may be larger than shown.", fmt::join(lacking, ", ")));
  }
  if (columns_left_out_) {
    std::vector<std::string> tried;
    std::ranges::transform(traffic_.columns, std::back_inserter(tried), &ColumnTrace::name);
    notes.push_back(
        fmt::format("Only these columns can be in better keys: {}. Choose others with --try.", fmt::join(tried, ", ")));
  }
  for (const ColumnTrace& column : traffic_.columns) {
    if (column.in_every_write) continue;
    notes.push_back(fmt::format("{} was not tried in a key: some write lacks a valid value for it.", column.name));
  }
  return notes;
}

}  // namespace tailrace::keys
