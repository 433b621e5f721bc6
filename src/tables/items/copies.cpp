#include "tables/items/copies.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tables/items/inquiry.hpp"

namespace tailrace::items {
namespace {

Task<std::vector<std::string>> list_tables(aws::Client& client) {
  std::vector<std::string> names;
  std::string next;
  do {
    Members request{{"ExclusiveStartTableName", next}};
    const JsonDocument page = co_await ask(client, "ListTables", "the account", std::move(request));
    for (const Json& name : dynamodb::required_member(page.root(), "TableNames").elements()) {
      names.emplace_back(name.text());
    }
    next = page["LastEvaluatedTableName"].text_or("");
  } while (!next.empty());
  co_return names;
}

Task<std::vector<std::string>> tables_with_same_keys(aws::Client& client, const TableShape& shape) {
  std::vector<std::string> found;
  const std::vector<std::string> names = co_await list_tables(client);
  for (const std::string& name : names) {
    if (shape.description.arn.ends_with("/" + name)) continue;
    Members request{{"TableName", name}};
    const auto reply = co_await ask_if_present(client, "DescribeTable", fmt::format("table '{}'", name), request);
    if (!reply) continue;
    const Json table = dynamodb::required_member(reply->root(), "Table");
    if (table["TableStatus"].text() == "DELETING") continue;
    const dynamodb::TableDescription description = dynamodb::read_description(table);
    if (!shape.has_keys_of(description)) continue;
    if (!description.ready) {
      throw Error(Errc::conflict, fmt::format("table '{}' has the same keys, and may be being restored", name),
                  "try again once it is active");
    }
    found.push_back(name);
  }
  co_return found;
}

}  // namespace

Task<std::map<std::string, std::string>> find_in_copies(MeteredTable& table, Parts& parts, const TableShape& shape,
                                                        std::map<std::string, std::string> objects,
                                                        double read_units_per_second) {
  std::map<std::string, std::string> users;
  const std::vector<std::string> names = co_await tables_with_same_keys(table.client(), shape);
  if (names.empty()) co_return users;

  // The versions of one item are looked up together. An object's name ends with its key's digest.
  std::map<std::string, std::optional<Item>> keys;
  bool needs_scan = false;
  for (const auto& [part, object] : objects) {
    const auto [key, is_new] = keys.try_emplace(object.substr(object.rfind('.')));
    if (is_new) key->second = co_await parts.key_of_object(object);
    needs_scan |= !key->second;
  }

  for (const std::string& name : names) {
    const auto note = [&](const Item& head) {
      for (const auto& [attribute, entry] : read_manifest(head).value_or(Manifest()).entries) {
        if (objects.contains(entry.part)) users.emplace(entry.part, name);
      }
    };
    MeteredTable other(table.client(), name);
    if (needs_scan) {
      const auto on_page = [&note](const std::vector<Item>& page) { std::ranges::for_each(page, note); };
      co_await other.scan(only_manifest(), true, read_units_per_second, on_page);
      continue;
    }
    for (const auto& [digest, key] : keys) {
      const std::optional<Item> head = co_await other.get_paced(*key, only_manifest(), read_units_per_second);
      if (head) note(*head);
    }
  }
  co_return users;
}

}  // namespace tailrace::items
