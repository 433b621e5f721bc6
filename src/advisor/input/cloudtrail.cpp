#include "advisor/input/cloudtrail.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "advisor/input/partiql.hpp"
#include "advisor/request_fields.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

/// The effect of each data event, which is nothing for a read. A batch's or a statement's own words take its place.
constexpr auto data_events =
    std::to_array<std::pair<std::string_view, std::optional<Effect>>>({{"putitem", Effect::replaces},
                                                                       {"updateitem", Effect::replaces},
                                                                       {"deleteitem", Effect::removes},
                                                                       {"batchwriteitem", Effect::replaces},
                                                                       {"transactwriteitems", Effect::replaces},
                                                                       {"getitem", std::nullopt},
                                                                       {"batchgetitem", std::nullopt},
                                                                       {"transactgetitems", std::nullopt},
                                                                       {"query", std::nullopt},
                                                                       {"scan", std::nullopt},
                                                                       {"executestatement", std::nullopt},
                                                                       {"batchexecutestatement", std::nullopt},
                                                                       {"executetransaction", std::nullopt}});

/// A failed condition is charged for. A throttled request is not, but it is demand, and that is what is measured.
bool counts_despite(std::string_view error) {
  constexpr std::array<std::string_view, 6> counted = {"ConditionalCheckFailed", "Transaction", "DuplicateItem",
                                                       "ProvisionedThroughput",  "Throttling",  "RequestLimitExceeded"};
  return std::ranges::any_of(counted, [&](std::string_view code) { return error.starts_with(code); });
}

void set_effect(Operation& operation, std::optional<Effect> effect) {
  operation.is_read = !effect;
  operation.effect = effect.value_or(Effect::none);
}

/// `Put`, `PutRequest`, `ConditionCheck` and so on.
void set_effect_of_action(Operation& operation, std::string_view action) {
  const std::string name = to_lower(action);
  if (name.starts_with("delete")) operation.effect = Effect::removes;
  if (name.starts_with("conditioncheck")) operation.effect = Effect::none;
}

/// Of a plain value, or of one in typed JSON.
Field as_key_field(std::string_view name, const Field& value) {
  return {name, value.descendants == 1 ? (&value + 1)->text : value.text, Field::Form::cell};
}

}  // namespace

bool is_cloudtrail_event(Members event) {
  const std::string_view name = event["requestParameters"].name;
  return !name.empty() && !event["eventName"].name.empty() && !event["eventTime"].name.empty();
}

CloudTrailReader::Outcome CloudTrailReader::read(Members event, const Take& take) {
  const std::string_view source = event.text("eventSource");
  if (source == "cassandra.amazonaws.com" && event.text("eventCategory") == "Data") return Outcome::for_keyspaces;
  const auto* known =
      std::ranges::find(data_events, to_lower(event.text("eventName")), [](const auto& each) { return each.first; });
  if (known == data_events.end() || (!source.empty() && source != "dynamodb.amazonaws.com")) return Outcome::other;
  const std::string_view error = event.text("errorCode");
  if (!error.empty() && !counts_despite(error)) return Outcome::refused;

  take_ = &take;
  has_failed_ = !error.empty();
  logged_table_ = {};
  event.inside("resources").for_each([&](const Field& resource) {
    if (logged_table_.empty()) logged_table_ = Members(resource).text("ARN");
  });
  Operation operation{.time = parse_request_time(event["eventTime"], std::nullopt),
                      .in_transaction = known->first.contains("transact")};
  set_effect(operation, known->second);

  const Members parameters = parameters_of(event);
  for (const std::string_view name : {"requestItems", "transactItems", "statements", "transactStatements"}) {
    if (!parameters.has(name)) continue;
    read_batch(parameters[name], operation);
    return Outcome::read;
  }
  read_action(parameters, logged_table_, operation);
  return Outcome::read;
}

Members CloudTrailReader::parameters_of(Members event) {
  const Field& parameters = event["requestParameters"];
  if (!parameters.is_scalar()) return Members(parameters);
  try {
    parser_.parse(parameters.text, parameters_);
  } catch (const Error&) {
    refuse("the event's requestParameters are not JSON", "give the trail's own files, or Athena's results for them");
  }
  return Members(parameters_);
}

// CloudTrail lists the actions, each with its table. The API's own form, a list for each table, is taken too.
void CloudTrailReader::read_batch(const Field& requests, Operation operation) {
  requests.for_each_child([&](const Field& entry) {
    const std::string_view table = entry.name.empty() ? logged_table_ : entry.name;
    if (entry.form != Field::Form::array) return read_action(Members(entry), table, operation);
    entry.for_each_child([&](const Field& action) { read_action(Members(action), table, operation); });
  });
}

void CloudTrailReader::read_action(Members action, std::string_view table, Operation operation) {
  for (const std::string_view name :
       {"put", "putRequest", "update", "delete", "deleteRequest", "conditionCheck", "get"}) {
    if (action[name].form != Field::Form::object) continue;
    set_effect_of_action(operation, name);
    action = action.inside(name);
  }
  set_effect_of_action(operation, action.text("operation"));
  if (action.has("tableName")) table = action.text("tableName");
  operation.index = action.text("indexName");
  operation.is_eventual = !operation.in_transaction && action.text("consistentRead") != "true";

  if (action.has("statement")) return read_statement(action.text("statement"), operation);
  if (action.has("keys"))
    return action.inside("keys").for_each([&](const Field& key) { take_key(Members(key), table, operation); });
  if (action.has("key")) return take_key(action.inside("key"), table, operation);
  if (action["item"].form == Field::Form::object) return take_key(action.inside("item"), table, operation);
  read_key_condition(action, table, operation);
}

void CloudTrailReader::read_statement(std::string_view statement, Operation operation) {
  const std::optional<PartiqlRequest> request = parse_partiql(statement);
  Row key;
  if (request) {
    set_effect(operation, request->effect);
    operation.index = request->index;
    for (const auto& [name, value] : request->values) key.fields.emplace_back(name, value, Field::Form::cell);
  }
  operation.may_lack_key = true;
  take_key(Members(key), request ? request->table : logged_table_, operation);
}

// Each `name = :value` whose value is there.
void CloudTrailReader::read_key_condition(Members query, std::string_view table, Operation operation) {
  std::string expression;
  for (const char c : query.text("keyConditionExpression"))
    expression += c == '=' ? " = " : c == '(' || c == ')' ? " " : std::string(1, c);
  std::vector<std::string_view> words = split(expression, ' ');
  std::erase(words, "");
  Row key;
  for (size_t i = 0; i + 2 < words.size(); ++i) {
    const Field& value = query.inside("expressionAttributeValues")[words[i + 2]];
    const Field& name = query.inside("expressionAttributeNames")[words[i]];
    if (words[i + 1] == "=" && value.has_value())
      key.fields.push_back(as_key_field(name.has_value() ? name.text : words[i], value));
  }
  operation.may_lack_key = true;
  take_key(Members(key), table, operation);
}

void CloudTrailReader::take_key(Members key, std::string_view table, Operation operation) {
  key_.fields.clear();
  key.for_each([&](const Field& part) { key_.fields.push_back(as_key_field(part.name, part)); });
  operation.item = {&key_, Image::Form::key};
  operation.may_lack_key |= key.empty();
  if (has_failed_) operation.effect = Effect::none;
  operation.hides_an_item = operation.effect != Effect::none;
  (*take_)(table_name_in(table), operation);
}

}  // namespace tailrace::keys
