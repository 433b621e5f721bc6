// Finds the tables among a template's resources, and what else in it bears on the chosen one.
#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "advisor/schemas/formats.hpp"
#include "advisor/schemas/names.hpp"
#include "advisor/schemas/template.hpp"
#include "advisor/schemas/template_resources.hpp"
#include "base/text.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr std::string_view cassandra_table = "AWS::Cassandra::Table";

bool is_table_type(std::string_view type) {
  return type == "AWS::DynamoDB::Table" || type == "AWS::DynamoDB::GlobalTable" ||
         type == "AWS::Serverless::SimpleTable" || type == cassandra_table;
}

/// Text that is no valid name is a placeholder that some other tool fills in.
std::string usable_name(const Node& name) { return name.is_text() && is_usable_name(name.text()) ? name.text() : ""; }

/// Its own name, or else one made of its logical id.
std::string table_name(Template& source, const std::string& logical_id) {
  if (std::string own = usable_name(source.physical_name(logical_id, "TableName")); !own.empty()) return own;
  return source.types().at(logical_id) == cassandra_table ? keyspaces_name_like(logical_id)
                                                          : dynamodb_name_like(logical_id);
}

/// The CDK makes the logical id `StoreOrders1A2B3C4D` of the construct at `Stack/Store/Orders/Resource`.
std::vector<std::string> construct_names(const std::string& logical_id, std::string_view path) {
  constexpr size_t hash_length = 8;
  constexpr size_t max_path_bytes = 1024;
  std::vector<std::string> names;
  if (logical_id.size() > hash_length &&
      logical_id.find_first_not_of("0123456789ABCDEF", logical_id.size() - hash_length) == std::string::npos)
    names.push_back(logical_id.substr(0, logical_id.size() - hash_length));
  if (path.empty() || path.size() > max_path_bytes) return names;
  names.emplace_back(path);
  if (path.ends_with("/Resource") || path.ends_with("/Default")) path = path.substr(0, path.rfind('/'));
  for (names.emplace_back(path); path.contains('/'); names.emplace_back(path)) path.remove_prefix(path.find('/') + 1);
  return names;
}

/// How auto scaling names the table.
std::string scaling_id(Template& source, const std::string& logical_id) {
  const std::string name = source.physical_name(logical_id, "TableName").text();
  if (source.types().at(logical_id) != cassandra_table) return "table/" + name;
  return fmt::format("keyspace/{}/table/{}", source.physical_name(logical_id, "KeyspaceName").text(), name);
}

/// `property` is MinCapacity or MaxCapacity.
Value scaling_bound(Template& source, const std::string& logical_id, const std::string& property) {
  const Node is_created = source.is_created(logical_id);
  if (is_created.is_unknown()) return Value(is_created, nullptr, "whether " + logical_id + " is created");
  if (is_created.text() == "false") return {};
  const std::string path = logical_id + "." + property;
  if (source.is_changed_elsewhere(logical_id))
    return Value(Node::unknown("a macro or a second definition changes the target"), nullptr, path);
  const Value properties = source.properties(logical_id);
  if (const Value dimension = properties["ScalableDimension"]; dimension.is_unknown())
    return Value(dimension.node(), nullptr, logical_id + ".ScalableDimension");
  return Value(properties[property].node(), nullptr, path);
}

/// What the rest of the template says that may bear on a table.
struct Surroundings {
  std::vector<ScalingTarget> targets;
  std::set<std::string> declared_types;
  /// The `scaling_id` of each table.
  std::set<std::string, std::less<>> tables;
};

void add_surrounding(Template& source, const std::string& logical_id, std::string_view type, Surroundings& found) {
  if (is_table_type(type)) found.tables.insert(scaling_id(source, logical_id));
  if (type == "AWS::Cassandra::Type")
    found.declared_types.insert(to_lower(source.physical_name(logical_id, "TypeName").text()));
  if (type != "AWS::ApplicationAutoScaling::ScalableTarget") return;
  const Value properties = source.properties(logical_id);
  const Value dimension = properties["ScalableDimension"];
  for (const char* kind : {":ReadCapacityUnits", ":WriteCapacityUnits"}) {
    if (!dimension.is_unknown() && !dimension.known_text().ends_with(kind)) continue;
    found.targets.push_back({properties["ResourceId"].node(), kind,
                             [&source, logical_id] { return scaling_bound(source, logical_id, "MaxCapacity"); },
                             [&source, logical_id] { return scaling_bound(source, logical_id, "MinCapacity"); }});
  }
}

/// `name` is the chosen table's.
void note_surroundings(const Surroundings& surroundings, const Value& name, TableDefinition& definition) {
  for (const ScalingTarget& target : surroundings.targets) {
    const std::string_view id = target.resource_id.text();
    if (surroundings.tables.contains(id.substr(0, id.find("/index/")))) continue;
    if (target.resource_id.is_unknown()) {
      note_unmatched_target(target, definition);
    } else if (name.is_unknown()) {
      add_sentence(definition.notes,
                   "An auto scaling target was left out, though the name in it may turn out to be this table's.");
    }
  }
}

TableDefinition read_resource(Template& source, const std::string& logical_id, const Surroundings& surroundings) {
  const std::string& type = source.types().at(logical_id);
  const Value properties = source.properties(logical_id);
  const Node given_name = source.physical_name(logical_id, "TableName");
  const std::string name = table_name(source, logical_id);
  if (type == cassandra_table) {
    KeyspacesDraft draft = draft_cassandra_table(properties);
    draft.declared_types = surroundings.declared_types;
    apply_scaling(surroundings.targets, scaling_id(source, logical_id), draft.options.write, draft.options.read);
    return draft.finish(usable_name(source.physical_name(logical_id, "KeyspaceName")), name);
  }
  DynamoDbDraft draft = type.ends_with("GlobalTable")   ? draft_global_table(properties)
                        : type.ends_with("SimpleTable") ? draft_simple_table(properties)
                                                        : draft_dynamodb_table(properties);
  if (draft.table.partition_key.empty() && source.is_changed_elsewhere(logical_id)) {
    throw Error(Errc::invalid_argument, "its key is left to a macro or to a second definition",
                "write the KeySchema in the resource itself");
  }
  draft.apply_scaling(surroundings.targets, given_name.text());
  return draft.finish(name);
}

TableDefinition read_template_table(Template& source, const std::string& logical_id) {
  Surroundings surroundings;
  std::vector<std::string> faults;
  for (const auto& [other, type] : source.types()) {
    source.evaluation().restart();
    try {
      add_surrounding(source, other, type, surroundings);
    } catch (const Error& error) {
      if (!is_table_type(type)) add_sentence(faults, fmt::format("{} was passed over: {}.", other, error.cause()));
    }
  }
  source.evaluation().restart();
  TableDefinition definition = read_resource(source, logical_id, surroundings);
  if (source.is_created(logical_id).text() == "false")
    definition.notes.emplace_back("With the parameters' defaults, the template's condition leaves this table out.");
  if (const Node name = source.physical_name(logical_id, "TableName"); usable_name(name).empty()) {
    add_sentence(
        definition.notes,
        fmt::format("The table goes by its logical id, {}. Its name is not known, because {}.",
                    table_name(source, logical_id), name.is_unknown() ? name.why() : "TableName is no valid name"));
  }
  if (source.is_changed_elsewhere(logical_id)) add_sentence(definition.blind_spots, changed_elsewhere);
  for (const std::string& spot : source.evaluation().blind_spots()) add_sentence(definition.blind_spots, spot);
  definition.notes.append_range(source.evaluation().assumptions());
  for (const std::string& sentence : source.assumptions()) add_sentence(definition.notes, sentence);
  definition.notes.append_range(faults);
  note_surroundings(surroundings, source.properties(logical_id)["TableName"], definition);
  return definition;
}

ListedTable list_resource(const std::shared_ptr<Template>& source, const std::string& logical_id) {
  ListedTable table{.id = logical_id, .read = [=] { return read_template_table(*source, logical_id); }};
  source->evaluation().restart();
  try {
    table.aliases = construct_names(logical_id, source->resource(logical_id).node()["Metadata"]["aws:cdk:path"].text());
    table.name = usable_name(source->physical_name(logical_id, "TableName"));
    const std::string keyspace = usable_name(source->physical_name(logical_id, "KeyspaceName"));
    if (!keyspace.empty()) table.aliases.push_back(keyspace + "." + table.name);
    table.is_created = source->is_created(logical_id).text() != "false";
  } catch (const Error&) {
    // It can still be chosen by its id, and reading it will then report the fault.
    return table;
  }
  return table;
}

}  // namespace

std::optional<TableList> list_template_tables(const Node& document, std::string_view path) {
  if (!document["Resources"] && !document["resources"] && !document["service"] && !is_resource(document) &&
      std::ranges::none_of(document.map() | std::views::values, is_resource))
    return std::nullopt;
  const auto source = std::make_shared<Template>(document, path);
  TableList list{
      .unread = source->unread(),
      .cause_if_empty = "the template has no DynamoDB or Keyspaces table",
      .remedy_if_empty = "give the file that has the table's resource, which may be a nested stack's template"};
  for (const auto& [logical_id, type] : source->types()) {
    if (is_table_type(type)) list.tables.push_back(list_resource(source, logical_id));
  }
  return list;
}

}  // namespace tailrace::keys::schemas
