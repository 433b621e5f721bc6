#include "tables/sinks/keyspaces/options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/cql/moment.hpp"
#include "aws/cql/value.hpp"
#include "aws/endpoint.hpp"
#include "base/require.hpp"
#include "base/text.hpp"

namespace tailrace {
namespace {

bool holds_moment(const cql::Type& type) {
  return cql::is_moment(type.kind) || std::ranges::any_of(type.arguments, holds_moment);
}

bool is_loopback(std::string_view host) {
  std::string address;
  if (!cql::encode(cql::Kind::inet, host, address)) return to_lower(host) == "localhost";
  return address.size() == 4 ? address.front() == 127 : address == std::string(15, '\0') + '\1';
}

}  // namespace

KeyspacesTable KeyspacesTable::from_url(std::string_view url) {
  constexpr std::string_view scheme = "keyspaces://";
  const std::string form = "write keyspaces://HOST:PORT/KEYSPACE/TABLE";
  // The message must not repeat a password.
  require_valid(!url.contains('@'), "a keyspaces:// URL cannot hold a user name or a password",
                "give them in --username and TAILRACE_CQL_PASSWORD");
  const std::string wrong = fmt::format("'{}' does not name a table", url);
  require_valid(to_lower(url).starts_with(scheme), wrong, form);
  if (url.ends_with('/')) url.remove_suffix(1);
  const std::vector<std::string_view> parts = split(url.substr(std::min(scheme.size(), url.size())), '/');
  require_valid(parts.size() == 3 && is_resource_name(parts[1]) && is_resource_name(parts[2]), wrong, form);

  KeyspacesTable table{.keyspace = std::string(parts[1]), .name = std::string(parts[2])};
  std::string_view host = parts[0];
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    table.port = parse_number<uint16_t>(host.substr(colon + 1)).value_or(0);
    host = host.substr(0, colon);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  table.host = bracketed ? host.substr(1, host.size() - 2) : host;
  require_valid(table.port != 0 && !table.host.empty() && (bracketed || is_resource_name(host)), wrong, form);
  return table;
}

namespace sinks {

std::string region_in(std::string_view host) {
  if (!aws::has_aws_domain(host)) return {};
  const std::string lower = to_lower(host);
  const std::vector<std::string_view> labels = split(lower, '.');
  const auto service =
      std::ranges::find_if(labels, [](std::string_view each) { return each.starts_with("cassandra"); });
  return labels.end() - service > 3 ? std::string(service[1]) : "";
}

cql::SessionOptions session_options(Runtime& runtime, const KeyspacesTable& table) {
  require_valid(!table.host.empty() && !table.keyspace.empty() && !table.name.empty(),
                "a Keyspaces table needs a host, a keyspace and a name");
  require_valid(table.max_connections > 0 && table.connection_requests_per_second > 0,
                "a Keyspaces table needs at least one connection, and one request a second on it");
  require_valid(table.username.empty() == table.password.empty(), "a user name and a password go together",
                "give them in --username and TAILRACE_CQL_PASSWORD");
  const SocketAddress address{
      .host = table.host,
      .port = table.port,
      .tls = table.tls.value_or(!is_loopback(table.host) || !table.ca_bundle.empty()),
      .ca_bundle = table.ca_bundle.empty() ? runtime.environment("AWS_CA_BUNDLE").value_or("") : table.ca_bundle};
  AwsOptions aws = table.aws;
  if (aws.region.empty()) aws.region = region_in(table.host);
  return {.server = fmt::format("{}:{}", table.host, table.port),
          .connect = runtime.connector(address),
          .authentication = table.username.empty()
                                ? cql::sigv4_authentication(runtime, [aws] { return aws::resolve_access(aws); })
                                : cql::password_authentication(table.username, table.password),
          .max_connections = table.max_connections,
          .connection_requests_per_second = table.connection_requests_per_second};
}

std::vector<std::optional<std::chrono::nanoseconds>> column_time_units(const TimeUnits& units, const cql::Table& table,
                                                                       const std::set<size_t>& read_as_times) {
  std::vector each(table.columns.size(), units.all);
  for (const auto& [name, unit] : units.columns) {
    const size_t column = cql::find_column(table, name);
    require_valid(holds_moment(table.columns[column].type) || read_as_times.contains(column),
                  fmt::format("the column '{}' is given a time unit, but holds no timestamp, date or time", name));
    each[column] = unit;
  }
  require_valid(std::ranges::all_of(each, [](const auto& unit) { return !unit || unit->count() > 0; }),
                "a time unit must be above 0");
  return each;
}

}  // namespace sinks
}  // namespace tailrace
