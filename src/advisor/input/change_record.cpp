#include "advisor/input/change_record.hpp"

#include "advisor/request_fields.hpp"
#include "base/text.hpp"

namespace tailrace::keys {

std::optional<ChangeRecord> ChangeRecord::find_in(Members record) {
  const Members change = record.inside("dynamodb");
  if (change.has("Keys") || change.has("NewImage") || change.has("OldImage"))
    return ChangeRecord(record, change, false);
  if (record.inside("Metadata").has("WriteTimestampMicros") && record.has("Keys"))
    return ChangeRecord(record, record, true);
  return std::nullopt;
}

std::string_view ChangeRecord::table() const {
  return table_name_in(record_.has("tableName") ? record_.text("tableName") : record_.text("eventSourceARN"));
}

bool ChangeRecord::is_expiry() const {
  return record_.inside("userIdentity").text("principalId") == "dynamodb.amazonaws.com";
}

// The same member holds seconds in DynamoDB Streams, milliseconds or microseconds in Kinesis, and ISO 8601 from the AWS
// CLI.
Time ChangeRecord::time(std::optional<Time> arrival) const {
  const Field* time = &change_["ApproximateCreationDateTime"];
  if (is_exported_) {
    time = &record_.inside("Metadata")["WriteTimestampMicros"];
    if (!time->is_scalar()) time = &Members(*time)["N"];
  }
  if (time->is_scalar()) return parse_request_time(*time, std::nullopt);
  if (!arrival) refuse("the change record has no ApproximateCreationDateTime");
  return *arrival;
}

void ChangeRecord::read(Time time, bool with_old_item, ItemRow& row,
                        const std::function<void(const Operation&)>& take) const {
  const Members old_item = change_.inside("OldImage");
  const Members new_item = change_.inside("NewImage");
  const std::string name = to_lower(record_.text("eventName"));
  Operation operation{.time = time};
  if (with_old_item && !old_item.empty() && !new_item.empty()) {
    take({.item = row.show(typed_item(old_item)),
          .time = operation.time,
          .effect = Effect::shows_old_item,
          .may_lack_key = true});
  }
  if (name == "insert") operation.effect = Effect::inserts;
  if (name == "remove" || (is_exported_ && new_item.empty())) operation.effect = Effect::removes;
  operation.hides_an_item = (new_item.empty() && operation.effect != Effect::removes) ||
                            (old_item.empty() && operation.effect != Effect::inserts);
  // Of a stream that has only old images, the old item is the best guess at the new one.
  const Members whole = new_item.empty() ? old_item : new_item;
  operation.item =
      whole.empty() ? row.show(typed_item(change_.inside("Keys")), Image::Form::key) : row.show(typed_item(whole));
  take(operation);
}

}  // namespace tailrace::keys
