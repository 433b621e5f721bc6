#include <algorithm>
#include <cmath>
#include <ranges>

#include "simulation/fakes/dynamodb.hpp"

namespace tailrace::simulation {
namespace {

constexpr Duration transaction_token_life = 10min;
constexpr const char* condition_message = "The conditional request failed";

const Attribute* item_of(const Version& version) { return version ? &version->item() : nullptr; }

double kibibytes(const Version& version) {
  return version ? std::max(1.0, std::ceil(static_cast<double>(version->bytes()) / 1024)) : 1;
}

/// One write for an entry that appears, disappears or changes, and two for one that moves.
int index_writes(const Index& index, const Version& before, const Version& after) {
  const bool was_in = before && index.keys.covers(before->item());
  const bool is_in = after && index.keys.covers(after->item());
  if (!was_in || !is_in) return static_cast<int>(was_in != is_in);
  const auto moved = [&](const std::string& key) { return before->item().text_of(key) != after->item().text_of(key); };
  if (moved(index.keys.partition) || moved(index.keys.sort)) return 2;
  return static_cast<int>(index.projects_all && before->item() != after->item());
}

bool wants_old_item_on_failure(Json request) {
  return request["ReturnValuesOnConditionCheckFailure"].text_or("NONE") == "ALL_OLD";
}

void refuse_duplicates(const auto& writes) {
  std::set<std::pair<const Table*, std::string_view>> seen;
  for (const auto& write : writes) {
    if (!seen.emplace(write.table, write.key).second) refuse_as_invalid("The request names one item more than once");
  }
}

}  // namespace

FakeDynamoDb::Write FakeDynamoDb::prepare(std::string_view kind, Table& table, Json request) {
  const Expressions expressions(request, expressions_);
  Attribute given = Attribute::parse_item(request[kind == "Put" ? "Item" : "Key"]);
  Write write{.table = &table,
              .key = kind == "Put" ? table.row_key(given) : table.exact_row_key(given),
              .changes = kind != "ConditionCheck",
              .updated_names = expressions.updated_names()};
  if (std::ranges::any_of(write.updated_names, [&](std::string_view name) { return table.keys.names(name); })) {
    refuse_as_invalid("Cannot update an attribute that is part of the key");
  }
  write.before = table.latest(write.key);
  static const Attribute no_item;
  write.allowed = expressions.condition_holds(write.before ? write.before->item() : no_item);
  if (kind == "Put")
    write.after = std::make_shared<StoredItem>(std::move(given));
  else if (kind == "Update" && write.allowed) {
    write.after = std::make_shared<StoredItem>(expressions.updated(write.before ? write.before->item() : given));
  }
  if (write.after) table.validate(*write.after);
  return write;
}

void FakeDynamoDb::commit(const Write& write, double units_per_kib) {
  bill_->write_units += units_per_kib * std::max(kibibytes(write.before), kibibytes(write.after));
  if (!write.allowed || !write.changes || (!write.before && !write.after)) return;
  for (const Index& index : std::views::values(write.table->indexes)) {
    bill_->write_units += index_writes(index, write.before, write.after);
  }
  write.table->store(write.key, write.after, world_.now(), world_.now() - std::max(read_lag, index_lag));
  if (on_change) on_change({caller_, write.table->name, item_of(write.before), item_of(write.after)});
}

std::string FakeDynamoDb::write_item(std::string_view kind, Json request) {
  const std::string_view wanted = request["ReturnValues"].text_or("NONE");
  if (kind != "Update" && wanted != "NONE" && wanted != "ALL_OLD") refuse_as_invalid("ReturnValues is invalid");
  const Write write = prepare(kind, active_table(request["TableName"].text()), request);
  commit(write, 1);
  if (!write.allowed) {
    Refusal refusal("ConditionalCheckFailedException", condition_message);
    if (write.before && wants_old_item_on_failure(request)) {
      refusal.detail_name = "Item";
      refusal.detail = write.before->json();
    }
    throw std::move(refusal);
  }

  const Version& returned = wanted.ends_with("OLD") ? write.before : write.after;
  if (wanted == "NONE" || !returned) return "{}";
  if (wanted.starts_with("ALL")) return R"({"Attributes":)" + returned->json() + "}";
  Attribute part;
  for (const std::string_view name : write.updated_names) {
    if (const Attribute* value = returned->item().find(name)) part.set(name, *value);
  }
  return R"({"Attributes":)" + part.item_json() + "}";
}

std::string FakeDynamoDb::write_batch(Json request) {
  std::vector<Write> writes;
  std::vector<Json> entries;
  for (const auto& [name, list] : request["RequestItems"].members()) {
    for (const Json entry : list.elements()) {
      const std::string kind = entry["PutRequest"] ? "Put" : "Delete";
      writes.push_back(prepare(kind, active_table(name), entry[kind + "Request"]));
      entries.push_back(entry);
    }
  }
  if (writes.empty() || writes.size() > 25) refuse_as_invalid("A batch must have 1 to 25 writes");
  refuse_duplicates(writes);

  std::map<std::string_view, std::vector<Json>> unprocessed;
  for (size_t index = 0; index < writes.size(); ++index) {
    if (index > 0 && random_.chance(unprocessed_chance)) {
      unprocessed[writes[index].table->name].push_back(entries[index]);
    } else {
      commit(writes[index], 1);
    }
  }
  JsonWriter out;
  out.begin_object().key("UnprocessedItems").begin_object();
  for (const auto& [name, list] : unprocessed) {
    out.key(name).begin_array();
    for (const Json entry : list) out.raw(entry.dump());
    out.end_array();
  }
  return out.end_object().end_object().take();
}

std::string FakeDynamoDb::transact(Json request) {
  const std::string token(request["ClientRequestToken"].text_or(""));
  if (transaction_tokens_.contains(token) && world_.now() < transaction_tokens_[token] + transaction_token_life)
    return "{}";

  std::vector<Write> writes;
  JsonWriter reasons;
  reasons.begin_array();
  for (const Json entry : request["TransactItems"].elements()) {
    const auto members = entry.members();
    if (members.size() != 1) refuse_as_invalid("Each of TransactItems must hold one action");
    const auto& [kind, action] = members[0];
    const Write& write = writes.emplace_back(prepare(kind, active_table(action["TableName"].text()), action));
    reasons.begin_object().member("Code", write.allowed ? "None" : "ConditionalCheckFailed");
    if (!write.allowed) reasons.member("Message", condition_message);
    if (!write.allowed && write.before && wants_old_item_on_failure(action))
      reasons.key("Item").raw(write.before->json());
    reasons.end_object();
  }
  if (writes.empty() || writes.size() > 100) refuse_as_invalid("A transaction must have 1 to 100 actions");
  refuse_duplicates(writes);

  const bool allowed = std::ranges::all_of(writes, &Write::allowed);
  for (Write& write : writes) {
    write.allowed = allowed;
    commit(write, 2);
  }
  if (!allowed) {
    Refusal refusal("TransactionCanceledException", "Transaction cancelled, please refer cancellation reasons");
    refusal.detail_name = "CancellationReasons";
    refusal.detail = reasons.end_array().take();
    throw std::move(refusal);
  }
  if (!token.empty()) transaction_tokens_[token] = world_.now();
  return "{}";
}

}  // namespace tailrace::simulation
