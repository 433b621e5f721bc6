#include "advisor/schemas/terraform_resources.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "advisor/schemas/syntax.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {
namespace {

using Resources = std::vector<TerraformResource>;

// A resource that is malformed must not stop the others, so these take what is of another type as empty.
std::string text_in(const Json& json) { return json.type() == Json::Type::string ? std::string(json.text()) : ""; }
std::vector<Json> list_in(const Json& json) {
  return json.type() == Json::Type::array ? json.elements() : std::vector<Json>();
}

std::vector<std::string> flagged_members(const Json& flags) {
  std::vector<std::string> names;
  if (flags.type() != Json::Type::object) return names;
  for (const auto& [name, flag] : flags.members()) {
    if (flag.type() == Json::Type::boolean && flag.boolean()) names.emplace_back(name);
  }
  return names;
}

bool is_managed(const Json& resource) { return text_in(resource["mode"]) != "data"; }

void add_changes(const Json& changes, Resources& found) {
  for (const Json& resource : list_in(changes)) {
    const Json change = resource["change"];
    if (!is_managed(resource) || !change["after"] || resource["deposed"]) continue;
    found.push_back({text_in(resource["address"]), text_in(resource["type"]), change["after"], change["after_unknown"],
                     flagged_members(change["after_sensitive"])});
  }
}

void add_module(const Json& module, Resources& found) {
  const std::string prefix = text_in(module["address"]);
  for (const Json& resource : list_in(module["resources"])) {
    if (!is_managed(resource) || resource["deposed_key"]) continue;
    std::string address = text_in(resource["address"]);
    // Terraform 0.12 leaves the module and the index out of the addresses in a state.
    if (!prefix.empty() && !address.starts_with("module.")) address.insert(0, prefix + ".");
    if (resource["index"] && !address.ends_with(']')) address += fmt::format("[{}]", resource["index"].dump());
    found.push_back(
        {address, text_in(resource["type"]), resource["values"], {}, flagged_members(resource["sensitive_values"])});
  }
  for (const Json& child : list_in(module["child_modules"])) add_module(child, found);
}

void add_instances(const Json& resource, Resources& found) {
  const std::string module = text_in(resource["module"]);
  const std::string type = text_in(resource["type"]);
  for (const Json& instance : list_in(resource["instances"])) {
    if (!is_managed(resource) || instance["deposed"]) continue;
    const std::string index = instance["index_key"] ? fmt::format("[{}]", instance["index_key"].dump()) : "";
    TerraformResource& added = found.emplace_back(
        fmt::format("{}{}{}.{}{}", module, module.empty() ? "" : ".", type, text_in(resource["name"]), index), type,
        instance["attributes"]);
    added.provider = text_in(resource["provider"]);
    for (const Json& path : list_in(instance["sensitive_attributes"])) {
      if (const std::vector<Json> steps = list_in(path); steps.size() == 1)
        added.sensitive.push_back(text_in(steps.front()["value"]));
    }
  }
}

Node mark_unknown(const Node& value, const Node& unknown) {
  if (unknown.text() == "true") return Node::unknown("Terraform knows it only after apply");
  if (!unknown.list().empty()) {
    Node::List list = value.list();
    list.resize(std::max(list.size(), unknown.list().size()));
    for (size_t i = 0; i < list.size(); ++i) list[i] = mark_unknown(list[i], unknown.at(i));
    return Node(std::move(list));
  }
  if (unknown.map().empty()) return value;
  Node::Map map = value.map();
  for (const auto& [name, flag] : unknown.map()) map[name] = mark_unknown(value[name], flag);
  return Node(std::move(map));
}

bool are_in_different_places(const TerraformResource& one, const TerraformResource& other) {
  const auto place = [](const TerraformResource& resource) {
    const std::string arn = text_in(resource.values["arn"]);
    const std::vector<std::string_view> fields = split(arn, ':');
    if (fields.size() > 4) return std::pair{std::string(fields[3]), std::string(fields[4])};
    return std::pair{text_in(resource.values["region"]), std::string()};
  };
  const auto differ = [](const std::string& a, const std::string& b) { return !a.empty() && !b.empty() && a != b; };
  const auto [region, account] = place(one);
  const auto [other_region, other_account] = place(other);
  return differ(region, other_region) || differ(account, other_account);
}

bool are_namesakes(const TerraformResource& one, const TerraformResource& other) {
  return one.type == other.type &&
         std::ranges::all_of(std::array{"name", "keyspace_name", "table_name"}, [&](const char* name) {
           return text_in(one.values[name]) == text_in(other.values[name]);
         });
}

}  // namespace

std::optional<bool> belongs_to(const TerraformResource& part, const TerraformResource& table, const Resources& all) {
  if (are_in_different_places(part, table)) return false;
  bool has_rival = false;
  bool rival_shares_provider = false;
  for (const TerraformResource& other : all) {
    if (&other == &table || !are_namesakes(other, table) || are_in_different_places(part, other)) continue;
    has_rival = true;
    rival_shares_provider |= other.provider == part.provider;
  }
  if (!has_rival) return true;
  const bool shares_provider = table.provider == part.provider;
  return shares_provider == rival_shares_provider ? std::nullopt : std::optional(shares_provider);
}

Node TerraformResource::attributes() const { return mark_unknown(to_node(values), to_node(unknown)); }

std::optional<Resources> terraform_resources(const Json& document) {
  if (!document["terraform_version"] && !document["format_version"] && !document["planned_values"] &&
      !document["resource_changes"])
    return std::nullopt;
  if (document["modules"]) {
    throw Error(Errc::invalid_argument, "the state is in the format of Terraform 0.11 or older",
                "give what `terraform show -json` prints with a newer Terraform");
  }
  Resources found;
  // Only the changes tell a value that is unknown from one that is not set.
  add_changes(document["resource_changes"], found);
  if (found.empty())
    add_module(document[document["planned_values"] ? "planned_values" : "values"]["root_module"], found);
  for (const Json& resource : list_in(document["resources"])) add_instances(resource, found);
  return found;
}

}  // namespace tailrace::keys::schemas
