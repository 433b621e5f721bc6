#include "advisor/schemas/live.hpp"

#include <fmt/format.h>

#include "advisor/schemas/keyspaces_draft.hpp"
#include "advisor/schemas/syntax.hpp"
#include "aws/cql/catalog.hpp"

namespace tailrace::keys {

Task<TableDefinition> describe_dynamodb(dynamodb::Table& table) {
  const aws::Reply reply = co_await table.send("DescribeTable", table.begin_request());
  co_return read_schema(reply.http.body);
}

Task<TableDefinition> describe_keyspaces(cql::Session& session, std::string keyspace, std::string name) {
  using schemas::Value;
  const cql::LiveTable live = co_await cql::describe_table(session, std::move(keyspace), std::move(name));
  TableDefinition definition{live.table};
  const Value properties(schemas::to_node(live.custom_properties.root()), nullptr, "custom_properties");
  const Value capacity = properties["capacity_mode"];
  Value scaling;
  if (capacity["throughput_mode"].is("provisioned")) {
    const Result<JsonDocument> settings = co_await cql::read_auto_scaling(session, live.table);
    if (settings) {
      scaling = Value(schemas::to_node(settings->root()));
    } else {
      schemas::add_sentence(definition.notes,
                            fmt::format("The capacity is what is provisioned now. Auto scaling may raise it, but its "
                                        "settings could not be read: {}.",
                                        settings.error().cause()));
    }
  }
  const auto limits = [&](std::string_view kind) -> schemas::CapacityDraft {
    const Value own = scaling[fmt::format("provisioned_{}_capacity_autoscaling_update", kind)];
    return schemas::draft_keyspaces_capacity(capacity[fmt::format("{}_capacity_units", kind)], own,
                                             schemas::NameStyle::cql);
  };
  const schemas::KeyspacesOptionsDraft options{
      .ttl = properties["ttl"]["status"],
      .client_timestamps = properties["client_side_timestamps"]["status"],
      .default_time_to_live = Value(schemas::Node(std::to_string(live.default_time_to_live))),
      .throughput_mode = capacity["throughput_mode"],
      .write = limits("write"),
      .read = limits("read")};
  options.apply_to(definition);
  co_return definition;
}

}  // namespace tailrace::keys
