#include "advisor/input/intake.hpp"

#include <fmt/format.h>

#include "advisor/input/traffic_reader.hpp"
#include "advisor/sink_layout.hpp"
#include "base/bytes.hpp"
#include "base/require.hpp"
#include "base/text.hpp"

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
  require_valid(!has_items || !is_via_sink(options), "the sink takes a stream's records, not a table's items",
                "leave out --via-sink: items that the sink wrote have what it adds");
  return options;
}

void add_violations(const std::vector<Violation>& more, std::vector<Violation>& all) {
  for (const Violation& violation : more) {
    const auto same = std::ranges::find(all, violation.quota, &Violation::quota);
    if (same == all.end()) {
      all.push_back(violation);
    } else {
      same->rows += violation.rows;
      same->largest = std::max(same->largest, violation.largest);
    }
  }
}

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
                      (options_.format == InputFormat::automatic && assumes_rates())),
      recognises_records_(model_->service != Service::kinesis && options_.format != InputFormat::requests) {
  if (!is_via_sink(options_)) return;
  sink_.emplace(*model_, options_);
  sink_reads_.emplace(*model_, options_);
}

void Intake::guarded(const auto& place, const auto& add) {
  gathered_.can_skip_row = true;
  try {
    add();
  } catch (const Error& error) {
    const Error placed(error.code(), place() + ": " + error.cause(), error.remedy());
    if (options_.skip_bad_rows && gathered_.can_skip_row && error.code() == Errc::invalid_argument) {
      aws_records_.forget_failure();
      if (gathered_.counts.skipped++ == 0) gathered_.counts.first_skipped = placed.cause();
    } else if (!aws_records_.keeps_failure(placed)) {
      throw Error(placed);
    }
  }
  if (++rows_seen_ % rows_between_progress == 0 && options_.on_progress) options_.on_progress(rows_seen_);
}

void Intake::guarded_in(std::string_view whole, std::string_view noun, const auto& add) {
  gathered_.place = {.line = rows_seen_ + 1};
  guarded([&] { return fmt::format("{} {} of the {}", noun, gathered_.place.line, whole); }, add);
}

// A title may well be one of the names, so one name alone makes a header only where no more are needed.
size_t Intake::score_header(const Row& header) const {
  if (options_.format == InputFormat::automatic && is_cloudtrail_event(Members(header))) return header.fields.size();
  const size_t known = gathered_.requests->fields.count_known_headings(header, required_headings());
  const auto named = std::ranges::count(header.fields, false, [](const Field& each) { return each.name.empty(); });
  return named < 2 && model_->columns.size() + (rows_are_items_ ? 0 : 1) > 1 ? 0 : known;
}

void Intake::read(std::streambuf& input, std::string_view file) {
  const std::string name = file.empty() ? "the traffic" : fmt::format("'{}'", printable(file));
  const HeaderTest header{[this](const Row& names) { return score_header(names); },
                          requests().fields.describe(required_headings())};
  std::optional<TrafficReader> opened;
  try {
    opened.emplace(input, header, options_.format != InputFormat::requests);
  } catch (const Error& error) {
    throw Error(error.code(), (file.empty() ? "" : name + ": ") + error.cause(), error.remedy());
  }
  TrafficReader& reader = *opened;
  const auto place = [&] {
    gathered_.can_skip_row &= !reader.is_broken();
    return reader.is_broken() ? name : fmt::format("{} {} of {}", reader.unit(), reader.line(), name);
  };
  for (bool has_more = true; has_more;) {
    guarded(place, [&] {
      const Row* row = reader.next();
      has_more = row != nullptr;
      gathered_.place = {file, reader.line()};
      if (has_more) add_row(*row, reader.text());
    });
  }
}

void Intake::add_row(const Row& row, std::string_view text) {
  if (recognises_records_ && may_be_from_aws(row)) {
    if (add_if_wrapped_record(row) || (!sink_ && aws_records_.add_if_known(row, std::nullopt))) return;
  }
  if (rows_are_items_) return add_row_as_item(row);
  ++gathered_.counts.unnamed;
  if (!sink_ || !sink_reads_) return requests().add_request(row, gathered_.place);
  const SinkModel::MadeUpRecord made = sink_->record_of(row, text);
  if (!made.is_read) return add_through_sink(*sink_, {}, made.record, made.time);
  sink_reads_->read(row, made.record, made.time,
                    [this](const Operation& read) { requests().add(read, gathered_.place); });
}

void Intake::add_row_as_item(const Row& row) {
  RequestFields& fields = items().fields;
  if (options_.format == InputFormat::automatic && fields.find_in({&row})[fields.time_slot]->has_value()) {
    gathered_.can_skip_row = false;
    refuse("the row has a time, so it may be a request, whose rate need not be assumed",
           "leave out --writes and --reads, or give --format items if the rows are what the table holds");
  }
  gathered_.add_item({&row});
}

// As `consume --format json` and GetRecords print it, or as Lambda is given it.
bool Intake::add_if_wrapped_record(const Row& row) {
  const Members outer(row);
  const Members wrapper = outer.has("kinesis") ? outer.inside("kinesis") : outer;
  const Field& arrival = wrapper["approximateArrivalTimestamp"];
  if (rows_are_items_ || !wrapper.has("sequenceNumber") || !wrapper.has("data") || !arrival.is_scalar()) return false;
  // A table may be meant to hold these very lines.
  const std::string key = field_for(model_->columns[model_->key_schemas.front().partition_key.front()], options_);
  if (!sink_ && (wrapper.has(key) || aws_records_.is_named_as_plain(row))) return false;
  const std::optional<std::string> data = from_base64(wrapper.text("data"));
  if (!data) return false;
  const Time time = parse_request_time(arrival, std::nullopt);
  const Record record({.data = *data,
                       .partition_key = wrapper.text("partitionKey"),
                       .sequence_number = wrapper.text("sequenceNumber"),
                       .arrival_time = std::chrono::floor<Timestamp::duration>(time),
                       .sub_sequence_number = parse_number<uint32_t>(wrapper.text("subSequenceNumber")).value_or(0)});
  add_stream_record({std::string(wrapper.text("stream")), std::string(wrapper.text("shardId"))}, record, time);
  return true;
}

void Intake::add_record(const ShardInfo& shard, const Record& record, Time arrival) {
  guarded_in("sample", "record", [&] { add_stream_record(shard, record, arrival); });
}

void Intake::add_stream_record(const ShardInfo& shard, const Record& record, Time arrival) {
  if (sink_) {
    if (!options_.time_field.empty()) {
      json_.parse(record.data(), row_);
      arrival = sink_->time_in(row_);
    }
    return add_through_sink(*sink_, shard, record, arrival);
  }
  if (model_->service == Service::kinesis) {
    parse_for_stream(record);
  } else {
    json_.parse(record.data(), row_);
    if (recognises_records_ && aws_records_.add_if_known(row_, arrival)) return;
  }
  ++gathered_.counts.unnamed;
  requests().add({.item = {&row_}, .time = arrival, .takes_time_field = !options_.time_field.empty()}, gathered_.place);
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

void Intake::add_through_sink(SinkModel& sink, const ShardInfo& shard, const Record& record, Time time) {
  Operation write = sink.write_of(shard, record);
  write.time = time;
  requests().add(write, gathered_.place);
  if (!sink.reads_before_writing()) return;
  requests().add({.item = write.item, .time = time, .effect = Effect::none, .is_read = true, .is_eventual = false},
                 gathered_.place);
}

void Intake::add_item(Item item) {
  guarded_in("scan", "item", [&] { aws_records_.add_item(std::move(item)); });
}

void Intake::add_item(std::string_view json) {
  guarded_in("scan", "row", [&] {
    json_.parse(json, row_);
    gathered_.add_item({&row_});
  });
}

void Intake::conclude(Report& report) {
  const std::optional<std::string> choice = aws_records_.conclude();
  const Traffic& traffic = requests().traffic;
  require_valid(!assumes_rates() || traffic.rows == 0, "the traffic has times, so its rates need not be assumed",
                "leave out --writes and --reads, or replay it faster with --speedup");
  report.rows = traffic.rows - traffic.extra_rows + items().traffic.rows;
  if (report.rows == 0) refuse_as_empty(counts());
  report.skipped_rows = counts().skipped;
  report.notes = model_->notes;
  report.blind_spots = model_->blind_spots;
  if (choice) report.notes.push_back(*choice);
  describe_counts(counts(), report);
  report.blind_spots.append_range(blind_spots_);

  // Where there is traffic, the items only add to what it shows.
  const Collector& main = traffic.rows > 0 ? requests() : items();
  report.notes.append_range(main.input_notes.notes());
  report.blind_spots.append_range(main.input_notes.blind_spots());
  report.violations = requests().quotas.violations;
  add_violations(items().quotas.violations, report.violations);
  gathered_.large_items.report_to(report);
  warn_of_repeated_keys(std::move(gathered_.item_keys), report);
  report.assumptions = model_->assumptions;
  if (!sink_) return;
  report.assumptions.append_range(sink_->assumptions());
  report.blind_spots.append_range(sink_->blind_spots());
}

}  // namespace tailrace::keys
