#include "tables/items/change.hpp"

#include "tables/items/condition.hpp"

namespace tailrace::items {

std::optional<AttributeValue> Head::find(std::string_view name) const {
  const auto found = item.find(name);
  return found == item.end() ? std::nullopt : std::optional(found->second);
}

void Change::inherit_ttl(const Item& head, WallTime now) {
  if (expiry_of(head, shape.ttl, now)) chunk_extras.insert(*head.find(shape.ttl));
}

void Change::require_unchanged(const Head& head) {
  std::string guard = head.manifest ? "#tailrace.#tailrace_id = :tailrace_seen"
                                    : "attribute_exists(#tailrace_key) AND attribute_not_exists(#tailrace)";
  if (has_parts() && !shape.ttl.empty()) {
    const std::optional<AttributeValue> ttl = head.find(shape.ttl);
    guard += ttl ? " AND #tailrace_ttl = :tailrace_ttl" : " AND attribute_not_exists(#tailrace_ttl)";
    if (ttl) expressions.values.emplace(":tailrace_ttl", *ttl);
  }
  expressions.names.insert({{"#tailrace", manifest_attribute},
                            {"#tailrace_id", "id"},
                            {"#tailrace_key", shape.last_key()},
                            {"#tailrace_ttl", shape.ttl}});
  expressions.values.emplace(":tailrace_seen", head.id());
  also_require(expressions, guard);
}

Write Change::head_write() {
  for (const auto& [name, entry] : plan.entries) manifest.entries.insert_or_assign(name, entry);
  manifest.sort_key = shape.keys().sort_key;
  manifest.ttl = shape.ttl;
  const bool ordinary = manifest.entries.empty();
  if (updated.empty()) {
    if (!ordinary) plan.head.insert_or_assign(manifest_attribute, manifest.to_value());
    return {Write::Kind::put, plan.head, expressions};
  }
  Write write{Write::Kind::update, key, expressions};
  const bool moved = !plan.head.contains(updated);
  if (!moved) write.expressions.values.emplace(":tailrace_value", plan.head.at(updated));
  write.expressions.values.emplace(":tailrace_manifest", manifest.to_value());
  write.expressions.names.emplace("#tailrace_name", updated);
  write.expressions.update = moved      ? "SET #tailrace = :tailrace_manifest REMOVE #tailrace_name"
                             : ordinary ? "SET #tailrace_name = :tailrace_value REMOVE #tailrace"
                                        : "SET #tailrace_name = :tailrace_value, #tailrace = :tailrace_manifest";
  return write;
}

}  // namespace tailrace::items
