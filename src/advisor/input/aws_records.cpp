#include "advisor/input/aws_records.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

namespace tailrace::keys {
namespace {

void note_place(std::set<std::string, std::less<>>& places, std::string_view place) {
  constexpr size_t max_kept = 5;
  if (!place.empty() && places.size() < max_kept && !places.contains(place)) places.emplace(place.substr(0, 60));
}

/// An export's line, even if one of its attributes is damaged.
bool is_exported_item(Members record) {
  bool has_a_type = false;
  record.inside("Item").for_each([&](const Field& attribute) { has_a_type |= is_typed_value(attribute); });
  return record.is_one() && has_a_type;
}

}  // namespace

AwsRecords::AwsRecords(const TargetModel& model, const Options& options, Gathered& gathered)
    : model_(model),
      options_(options),
      gathered_(gathered),
      tables_(model.key_schemas.front().name, options.traffic_table) {
  const std::string& time = options.time_field;
  named_fields_.add_slot({time, "dynamodb.NewImage." + time + ".N", "dynamodb.NewImage." + time + ".S"},
                         NameMatch::whole_path);
  std::vector<std::string> names;
  if (!options.size_field.empty()) names.push_back(options.size_field);
  for (const cql::Column& column : model.columns) {
    const std::string field = field_for(column, options);
    if (field.contains('.') && names_of_field(field).size() == 1) names.push_back(field);
  }
  for (const std::string& name : names) named_fields_.add_slot({name}, NameMatch::whole_path);
  has_named_fields_ = !time.empty() || !names.empty();
}

bool AwsRecords::is_named_as_plain(const Row& row) {
  named_time_ = nullptr;
  if (!has_named_fields_) return false;
  const Values found = named_fields_.find_in(row);
  if (found.front()->is_scalar()) named_time_ = found.front();
  return std::ranges::any_of(found.subspan(1), &Field::is_scalar);
}

bool AwsRecords::add_if_known(const Row& row, std::optional<Time> arrival) {
  Members record(row);
  if (!arrival && add_if_items(record)) return true;
  if (options_.format == InputFormat::items) return false;
  if (record.has("detail-type")) record = record.inside("detail");  // As EventBridge passes it on.
  const std::optional<ChangeRecord> change = ChangeRecord::find_in(record);
  if ((!change && !is_cloudtrail_event(record)) || is_named_as_plain(row)) return false;
  if (change) {
    add_change(*change, record, arrival);
  } else {
    add_event(record);
  }
  return true;
}

bool AwsRecords::add_if_items(Members record) {
  if (is_exported_item(record)) {
    add_typed_item(record.inside("Item"));
  } else if (record.has("Items") && record.has("ScannedCount")) {
    gathered_.can_skip_row = false;
    record.inside("Items").for_each([&](const Field& item) { add_typed_item(Members(item)); });
    ++gathered_.counts.scan_pages;
    if (!record.has("NextToken") && !record.has("LastEvaluatedKey")) ++gathered_.counts.last_scan_pages;
  } else if (is_typed_item(record)) {
    add_typed_item(record);
  } else {
    return false;
  }
  return true;
}

// One that has the time field is the write that made it.
void AwsRecords::add_typed_item(Members item) {
  const Image image = item_row_.show(typed_item(item));
  Collector& requests = *gathered_.requests;
  if (!options_.time_field.empty() && options_.format != InputFormat::items &&
      requests.fields.find_in(image)[requests.fields.time_slot]->has_value()) {
    ++gathered_.counts.unnamed;
    requests.add({.item = image, .takes_time_field = true}, gathered_.place);
  } else {
    gathered_.add_item(image);
  }
  ++gathered_.counts.typed_items;
}

void AwsRecords::add_for_table(std::string_view table, Members record, const auto& add) {
  InputCounts& counts = gathered_.counts;
  const TableChoice::Decision decision = tables_.decide(table);
  if (decision == TableChoice::Decision::leave) return;
  if (decision == TableChoice::Decision::take_in_place_of_the_others) {
    if (counts.unnamed > 0) {
      gathered_.can_skip_row = false;
      refuse("the traffic has events of several tables, and rows that name none",
             "choose the table with --traffic-table");
    }
    gathered_.requests = std::make_unique<Collector>(model_, options_);
    counts = {.refused_events = counts.refused_events,
              .keyspaces_events = counts.keyspaces_events,
              .other_events = counts.other_events,
              .typed_items = counts.typed_items,
              .scan_pages = counts.scan_pages,
              .last_scan_pages = counts.last_scan_pages};
    failure_on_trial_.reset();
  }
  if (table.empty()) ++counts.unnamed;
  note_place(counts.regions, record.text("awsRegion"));
  if (failure_on_trial_) return;
  is_failing_on_trial_ = tables_.is_on_trial() && !table.empty();
  add();
  is_failing_on_trial_ = false;
}

bool AwsRecords::keeps_failure(const Error& failure) {
  if (!std::exchange(is_failing_on_trial_, false)) return false;
  failure_on_trial_ = failure;
  return true;
}

void AwsRecords::add_change(const ChangeRecord& change, Members record, std::optional<Time> arrival) {
  add_for_table(change.table(), record, [&] {
    InputCounts& counts = gathered_.counts;
    if (change.is_expiry()) {
      ++counts.expiries;
      return;
    }
    const Time time =
        named_time_ != nullptr ? parse_request_time(*named_time_, options_.time_unit) : change.time(arrival);
    change.read(time, model_.service == Service::dynamodb, item_row_,
                [this](const Operation& operation) { gathered_.requests->add(operation, gathered_.place); });
    ++(change.is_exported() ? counts.exported_changes : counts.changes);
  });
}

void AwsRecords::add_event(Members event) {
  InputCounts& counts = gathered_.counts;
  const CloudTrailReader::Take take = [&](std::string_view table, const Operation& operation) {
    add_for_table(table, event, [&] {
      // A request from another account is logged in both, and the resource says whose table it is.
      event.inside("resources").for_each([&](const Field& each) {
        note_place(counts.accounts, Members(each).text("accountId"));
      });
      if (!gathered_.requests->add(operation, gathered_.place))
        return (operation.is_read ? counts.keyless_reads : counts.keyless_writes).add(operation.time);
      ++counts.logged_requests;
      if (!operation.is_read) ++counts.logged_writes;
    });
  };
  const CloudTrailReader::Outcome outcome = cloudtrail_.read(event, take);
  if (outcome == CloudTrailReader::Outcome::refused) ++counts.refused_events;
  if (outcome == CloudTrailReader::Outcome::for_keyspaces) ++counts.keyspaces_events;
  if (outcome == CloudTrailReader::Outcome::other) ++counts.other_events;
}

std::optional<std::string> AwsRecords::conclude() const {
  std::optional<std::string> choice = tables_.conclude();
  if (failure_on_trial_) throw Error(*failure_on_trial_);
  const Collector& requests = *gathered_.requests;
  const InputCounts& counts = gathered_.counts;
  const bool was_found =
      !named_fields_.sources(0).empty() || !requests.fields.finder.sources(requests.fields.time_slot).empty();
  if (!options_.time_field.empty() && !was_found && counts.typed_items + counts.changes + counts.logged_requests > 0)
    refuse(fmt::format("no row has the field '{}'", options_.time_field), "AWS's own records need no --time-field");
  return choice;
}

}  // namespace tailrace::keys
