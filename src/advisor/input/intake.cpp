#include "advisor/input/intake.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/require.hpp"
#include "base/scope_guard.hpp"
#include "base/text.hpp"
#include "tables/items/format.hpp"

namespace tailrace::keys {
namespace {

constexpr uint64_t rows_between_progress = 1 << 12;

Options validated(Options options, Service service) {
  require_valid(options.speedup >= 1e-3 && options.speedup <= 1e9, "the speed-up must be from 0.001 to 1,000,000,000");
  require_valid(options.target_utilisation >= 0.01 && options.target_utilisation <= 1,
                "the target utilisation must be from 0.01 to 1");
  require_valid(options.write_ceiling != 0U && options.read_ceiling != 0U, "a ceiling must be above 0");
  require_valid(options.top >= 1 && options.top <= 10'000, "from 1 to 10,000 partitions can be listed");
  require_valid(!options.time_unit || options.time_unit->count() > 0, "the time unit must be above 0");
  for (std::optional<double>* rate : {&options.writes_per_second, &options.reads_per_second}) {
    if (*rate == 0) rate->reset();
    require_valid(rate->value_or(1) >= 0.001 && rate->value_or(1) <= 1e7,
                  "a rate must be 0, or from 0.001 to 10,000,000 a second");
  }
  const bool has_rate = options.writes_per_second || options.reads_per_second;
  require_valid(!has_rate || options.speedup == 1, "an assumed rate cannot be sped up", "give a higher one");
  const bool has_items = has_rate || options.format == InputFormat::items;
  require_valid(!has_items || service != Service::kinesis, "a stream holds no items", "give its records as traffic");
  require_valid(!has_items || options.via_sink.index() == 0, "the sink takes a stream's records, not a table's items",
                "leave out --via-sink: items that the sink wrote have what it adds");
  return options;
}

/// EventBridge puts an event or a record in `detail`.
Members without_event_bus(Members record) { return record.has("detail-type") ? record.inside("detail") : record; }

/// Spares a plain row the search for each kind of AWS's records, all of which have one of these.
bool may_be_from_aws(const Row& row) {
  return std::ranges::any_of(row.fields, [](const Field& field) {
    return field.form >= Field::Form::array || field.name.size() == std::string_view("requestParameters").size() ||
           field.name.size() == std::string_view("sequenceNumber").size();
  });
}

}  // namespace

Intake::Intake(std::shared_ptr<const TargetModel> model, Options options)
    : model_(std::move(model)),
      options_(validated(std::move(options), model_->service)),
      rows_are_items_(options_.format == InputFormat::items ||
                      (options_.format == InputFormat::automatic && assumes_rates())) {
  if (options_.via_sink.index() != 0) sink_.emplace(*model_, options_);
}

void Intake::guarded(const std::function<std::string()>& place, const auto& add) {
  is_of_table_on_trial_ = false;
  can_be_skipped_ = true;
  try {
    add();
  } catch (const Error& error) {
    const std::string cause = place() + ": " + error.cause();
    if (options_.skip_bad_rows && can_be_skipped_ && error.code() == Errc::invalid_argument) {
      if (counts_.skipped++ == 0) counts_.first_skipped = cause;
    } else if (is_of_table_on_trial_) {
      failure_on_trial_.emplace(error.code(), cause, error.remedy());
    } else {
      throw Error(error.code(), cause, error.remedy());
    }
  }
  if (++rows_seen_ % rows_between_progress == 0 && options_.on_progress) options_.on_progress(rows_seen_);
}

RequestFields::Required Intake::required_headings() const { return {.key = !sink_, .time = !rows_are_items_}; }

// A title may well be one of the names, so one name alone makes a header only where no more are needed.
size_t Intake::score_header(const Row& header) const {
  if (options_.format == InputFormat::automatic && is_cloudtrail_event(Members(header))) return header.fields.size();
  const size_t known = requests_->fields.count_known_headings(header, required_headings());
  const auto named = std::ranges::count(header.fields, false, [](const Field& each) { return each.name.empty(); });
  return known == 0 || (named < 2 && model_->columns.size() + (rows_are_items_ ? 0 : 1) > 1) ? 0 : known;
}

void Intake::read(std::streambuf& input, std::string_view file) {
  const std::string name = file.empty() ? "the traffic" : fmt::format("'{}'", printable(file));
  const auto in_file = [&](const Error& error) {
    return file.empty() ? error : Error(error.code(), name + ": " + error.cause(), error.remedy());
  };
  std::optional<TrafficReader> reader;
  try {
    reader.emplace(input, HeaderTest{[this](const Row& header) { return score_header(header); },
                                     requests_->fields.describe(required_headings())});
  } catch (const Error& error) {
    throw in_file(error);
  }
  const std::function<std::string()> place = [&] {
    return reader->is_broken() ? name : fmt::format("{} {} of {}", reader->unit(), reader->line(), name);
  };
  for (bool has_more = true; has_more;) {
    guarded(place, [&] {
      const ScopeGuard after_reading([&] { can_be_skipped_ &= !reader->is_broken(); });
      const Row* row = reader->next();
      has_more = row != nullptr;
      place_ = {file, reader->line()};
      if (has_more) add_row(*row, reader->text());
    });
  }
}

void Intake::add_row(const Row& row, std::string_view text) {
  if (model_->service != Service::kinesis && options_.format != InputFormat::requests && may_be_from_aws(row)) {
    const Members members(row);
    if (add_if_wrapped_record(members)) return;
    if (!sink_ && (add_if_items(members) || add_if_from_aws(members, std::nullopt))) return;
  }
  ++counts_.unnamed;
  if (rows_are_items_) {
    add_stored({&row});
  } else if (const std::optional<Record> record = sink_ ? sink_->record_of(row, text) : std::nullopt) {
    add_through_sink({}, *record, sink_->time_of_row());
  } else {
    requests_->add_request(row, place_);
  }
}

// As `consume --format json` and GetRecords print it, or as Lambda is given it.
bool Intake::add_if_wrapped_record(Members row) {
  const Members wrapper = row.has("kinesis") ? row.inside("kinesis") : row;
  const Field& arrival = wrapper["approximateArrivalTimestamp"];
  if (rows_are_items_ || !wrapper.has("sequenceNumber") || !arrival.is_scalar()) return false;
  const std::optional<std::string> data = from_base64(wrapper.text("data"));
  // A table may be meant to hold these very lines.
  const cql::Column& key = model_->columns[model_->key_schemas.front().partition_key.front()];
  if (!wrapper.has("data") || !data || (!sink_ && row.has(field_for(key, options_)))) return false;
  const Time time = parse_request_time(arrival, std::nullopt);
  add_stream_record(
      {std::string(wrapper.text("stream")), std::string(wrapper.text("shardId"))},
      Record({.data = *data,
              .partition_key = wrapper.text("partitionKey"),
              .sequence_number = wrapper.text("sequenceNumber"),
              .arrival_time = std::chrono::floor<Timestamp::duration>(time),
              .sub_sequence_number = parse_number<uint32_t>(wrapper.text("subSequenceNumber")).value_or(0)}),
      time);
  return true;
}

void Intake::add_record(const ShardInfo& shard, const Record& record, Time arrival) {
  place_ = {.line = rows_seen_ + 1};
  guarded([this] { return fmt::format("record {} of the sample", place_.line); },
          [&] { add_stream_record(shard, record, arrival); });
}

void Intake::add_stream_record(const ShardInfo& shard, const Record& record, Time arrival) {
  if (sink_) {
    if (!options_.time_field.empty()) {
      json_.parse(record.data(), row_);
      arrival = sink_->time_in(row_);
    }
    return add_through_sink(shard, record, arrival);
  }
  if (model_->service == Service::kinesis) {
    parse_for_stream(record);
  } else {
    json_.parse(record.data(), row_);
    if (options_.format != InputFormat::requests && add_if_from_aws(Members(row_), arrival)) return;
  }
  ++counts_.unnamed;
  requests_->add({.item = {&row_}, .time = arrival, .takes_time_field = !options_.time_field.empty()}, place_);
}

/// A stream takes any bytes. JSON only adds fields to try in better keys.
void Intake::parse_for_stream(const Record& record) {
  try {
    json_.parse(record.data(), row_);
  } catch (const Error&) {
    row_ = {.bytes = record.data().size()};
  }
  constexpr std::string_view key_name = "partitionKey";
  for (Field& field : row_.fields) {
    if (field.name == key_name) field.name = "data's own partitionKey";
  }
  row_.fields.push_back({key_name, record.partition_key(), Field::Form::string});
}

void Intake::add_through_sink(const ShardInfo& shard, const Record& record, Time time) {
  Operation write = sink_->write_of(shard, record);
  write.time = time;
  requests_->add(write, place_);
  if (sink_->reads_before_writing())
    requests_->add({.item = write.item, .time = time, .effect = Effect::none, .is_read = true, .is_eventual = false},
                   place_);
}

bool Intake::add_if_items(Members record) {
  const Members exported = record.inside("Item");
  if (record.is_one() && is_typed_item(exported)) {
    add_typed_item(exported);
  } else if (record.has("Items") && record.has("ScannedCount")) {
    record.inside("Items").for_each([&](const Field& item) { add_typed_item(Members(item)); });
  } else if (is_typed_item(record)) {
    add_typed_item(record);
  } else {
    return false;
  }
  return true;
}

// Given a time field, each item is the write that made it.
void Intake::add_typed_item(Members item) {
  const Image image = item_row_.show(typed_item(item));
  if (rows_are_items_ || options_.time_field.empty()) return add_stored(image);
  ++counts_.unnamed;
  requests_->add({.item = image, .takes_time_field = true}, place_);
}

bool Intake::add_if_from_aws(Members record, std::optional<Time> arrival) {
  if (options_.format == InputFormat::items) return false;
  record = without_event_bus(record);
  if (const std::optional<ChangeRecord> change = ChangeRecord::find_in(record)) {
    add_change(*change, arrival);
    return true;
  }
  if (!is_cloudtrail_event(record)) return false;
  const CloudTrailReader::Take take = [this](std::string_view table, const Operation& each) {
    add_logged(table, each);
  };
  if (!cloudtrail_.read(record, take)) ++counts_.other_events;
  return true;
}

void Intake::add_for_table(std::string_view table, const auto& add) {
  const TableChoice::Decision decision = tables_.decide(table);
  if (decision == TableChoice::Decision::leave) return;
  if (decision == TableChoice::Decision::take_in_place_of_the_others) {
    if (counts_.unnamed > 0) {
      can_be_skipped_ = false;
      refuse("the traffic has events of several tables, and rows that name none",
             "choose the table with --traffic-table");
    }
    requests_ = std::make_unique<Collector>(*model_, options_);
    counts_ = {.other_events = counts_.other_events};
    failure_on_trial_.reset();
  }
  if (table.empty()) ++counts_.unnamed;
  is_of_table_on_trial_ = tables_.is_on_trial() && !table.empty();
  if (!failure_on_trial_) add();
}

void Intake::add_change(const ChangeRecord& change, std::optional<Time> arrival) {
  add_for_table(change.table(), [&] {
    if (change.is_expiry()) {
      ++counts_.expiries;
      return;
    }
    change.read(arrival, model_->service == Service::dynamodb, item_row_,
                [this](const Operation& operation) { requests_->add(operation, place_); });
    ++(change.is_exported() ? counts_.exported_changes : counts_.changes);
  });
}

void Intake::add_logged(std::string_view table, const Operation& operation) {
  add_for_table(table, [&] {
    if (!requests_->add(operation, place_)) {
      ++counts_.logged_without_key;
      return;
    }
    ++counts_.logged_requests;
    if (!operation.is_read) ++counts_.logged_writes;
  });
}

void Intake::add_stored(const Image& item) {
  items_.add({.item = item, .effect = Effect::inserts}, place_);
  const uint64_t bytes = items_.latest_item_bytes();
  // The item store fills its chunks on purpose.
  if (large_items_.is_near_limit(bytes) && !Members(*item.row).has(items::part_attribute))
    large_items_.add(items_.latest_primary_key(), bytes);
}

void Intake::add_item(Item item) {
  place_ = {.line = rows_seen_ + 1};
  guarded([this] { return fmt::format("item {} of the scan", place_.line); },
          [&] { add_stored(item_row_.show(std::move(item))); });
}

void Intake::add_item(std::string_view json) {
  place_ = {.line = rows_seen_ + 1};
  guarded([this] { return fmt::format("row {} of the scan", place_.line); },
          [&] {
            json_.parse(json, row_);
            add_stored({&row_});
          });
}

void Intake::require_rows() const {
  const uint64_t requests = requests_->traffic.rows;
  require_valid(!assumes_rates() || requests == 0, "the traffic has times, so its rates need not be assumed",
                "leave out --writes and --reads, or replay it faster with --speedup");
  if (requests + items_.traffic.rows > 0) return;
  require_valid(counts_.skipped == 0, "no row could be read; " + counts_.first_skipped);
  require_valid(counts_.logged_without_key == 0, "none of CloudTrail's events shows a key of the table or its indexes");
  require_valid(counts_.other_events == 0, "CloudTrail's events include no data event of DynamoDB",
                "have the trail log those, or give --format requests if each event is a row for the table");
  refuse(counts_.expiries > 0 ? "the traffic has only deletions by the TTL" : "the traffic has no rows");
}

void Intake::conclude(Report& report) {
  const std::optional<std::string> choice = tables_.conclude();
  if (failure_on_trial_) throw Error(*failure_on_trial_);
  require_rows();
  report.rows = requests_->traffic.rows - requests_->traffic.old_items + items_.traffic.rows;
  report.skipped_rows = counts_.skipped;
  report.notes = model_->notes;
  report.blind_spots = model_->blind_spots;
  if (choice) report.notes.push_back(*choice);
  describe_counts(counts_, report);
  report.blind_spots.append_range(blind_spots_);

  // Where there is traffic, the items only add to what it shows.
  const Collector& main = requests_->traffic.rows > 0 ? *requests_ : items_;
  report.notes.append_range(main.input_notes.notes());
  report.blind_spots.append_range(main.input_notes.blind_spots());
  report.violations = main.quotas.violations;
  large_items_.report_to(report);
  report.assumptions = model_->assumptions;
  if (!sink_) return;
  report.assumptions.append_range(sink_->assumptions());
  report.blind_spots.append_range(sink_->blind_spots());
}

}  // namespace tailrace::keys
