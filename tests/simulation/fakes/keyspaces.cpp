#include "simulation/fakes/keyspaces.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::simulation {
namespace {

using Column = FakeKeyspaces::Column;
using CqlType = FakeKeyspaces::CqlType;

constexpr size_t header_bytes = 9;
constexpr int32_t unset_length = -2;
constexpr uint16_t local_quorum = 6;
/// Stands for `map<text, map<text, text>>`, which only a system table has.
constexpr CqlType map_of_maps{0x21};
/// Stands for the user-defined type of auto scaling's settings, cut down to its two limits.
constexpr CqlType scaling_settings{0x30};
constexpr CqlType bigint{0x02};

namespace reply_code {
constexpr uint8_t error = 0x00, authenticate = 0x03, supported = 0x06, result = 0x08, auth_success = 0x10;
}
namespace error_code {
constexpr int32_t server = 0x0000, protocol = 0x000a, authentication = 0x0100, write_timeout = 0x1100,
                  unauthorized = 0x2100, invalid = 0x2200, unprepared = 0x2500;
}
namespace query_flag {
constexpr uint8_t values = 0x01, page_size = 0x04, timestamp = 0x20;
}

std::string big_endian(uint64_t number, int bytes) {
  std::string out;
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
  return out;
}

std::string int32(size_t number) { return big_endian(number, 4); }
std::string short_text(std::string_view text) { return big_endian(text.size(), 2).append(text); }
std::string long_text(std::string_view text) { return int32(text.size()).append(text); }
std::string map_of(const std::map<std::string, std::string>& entries) {
  std::string out = int32(entries.size());
  for (const auto& [key, value] : entries) out += long_text(key) + long_text(value);
  return out;
}

/// A request that ends early is a fault of the client, and throws out of the test.
struct BodyReader {
  std::string_view take(size_t count) {
    if (count > rest.size()) throw std::logic_error("a CQL request ends early");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  }
  template <class Integer>
  Integer number() {
    uint64_t value = 0;
    for (const char byte : take(sizeof(Integer))) value = (value << 8) | static_cast<uint8_t>(byte);
    return static_cast<Integer>(value);
  }
  std::string_view long_text() { return take(number<uint32_t>()); }

  std::string_view rest;
};

/// What follows the statement in a QUERY or an EXECUTE.
struct Parameters {
  struct Value {
    bool is_set = true;
    std::optional<std::string> bytes{};
  };

  explicit Parameters(BodyReader in) : consistency(in.number<uint16_t>()) {
    const auto flags = in.number<uint8_t>();
    values.resize((flags & query_flag::values) != 0 ? in.number<uint16_t>() : 0);
    for (Value& value : values) {
      const auto length = in.number<int32_t>();
      value.is_set = length != unset_length;
      if (length >= 0) value.bytes = in.take(static_cast<size_t>(length));
    }
    if ((flags & query_flag::page_size) != 0) in.number<int32_t>();
    if ((flags & query_flag::timestamp) != 0) timestamp = in.number<int64_t>();
    if (!in.rest.empty()) throw std::logic_error("a CQL request has parameters that the fake does not know");
  }

  uint16_t consistency;
  std::vector<Value> values;
  std::optional<int64_t> timestamp;
};

/// `between` is for a prepared statement's variables, which list the partition key there.
std::string metadata_of(const std::vector<Column>& columns, std::string_view between = {}) {
  constexpr size_t one_table = 1;
  const auto id = [](CqlType type) { return big_endian(std::to_underlying(type), 2); };
  std::string out =
      int32(one_table) + int32(columns.size()).append(between) + short_text("keyspace") + short_text("table");
  for (const Column& column : columns) {
    out += short_text(column.name) + id(column.type);
    if (column.type == map_of_maps) out += id(CqlType::text) + id(map_of_maps) + id(CqlType::text) + id(CqlType::text);
    if (column.type == scaling_settings) {
      out += short_text("system_schema_mcs") + short_text("settings") + big_endian(2, 2) + short_text("minimum_units") +
             id(bigint) + short_text("maximum_units") + id(bigint);
    }
  }
  return out;
}

}  // namespace

struct FakeKeyspaces::Peer {
  std::weak_ptr<Connection> connection;
  size_t number = 0;
  std::string unparsed{};
  bool is_signed_in = false;
};

struct FakeKeyspaces::Reply {
  static Reply error(int32_t code, std::string_view message, std::string_view details = {}) {
    return {reply_code::error, int32(static_cast<size_t>(code)) + short_text(message).append(details)};
  }
  static Reply timeout() {
    return error(error_code::write_timeout, "Operation timed out - received only 0 responses.",
                 big_endian(local_quorum, 2) + int32(0) + int32(2) + short_text("SIMPLE"));
  }
  static Reply rows(const std::vector<Column>& columns, const std::vector<std::string>& cells) {
    Reply reply{reply_code::result, int32(2) + metadata_of(columns) + int32(cells.size() / columns.size())};
    for (const std::string& cell : cells) reply.body += long_text(cell);
    return reply;
  }

  uint8_t code;
  std::string body;
};

FakeKeyspaces::FakeKeyspaces(World& world, Network& network, std::string keyspace, std::string table,
                             std::vector<Column> columns)
    : world_(world),
      network_(network),
      random_(world.random().fork()),
      keyspace_(std::move(keyspace)),
      table_(std::move(table)),
      columns_(std::move(columns)) {
  network.sockets().listen(host, port, [this](const std::shared_ptr<Connection>& connection) {
    connection->on_receive = [this, peer = std::make_shared<Peer>(connection, accepted_++)](std::string_view bytes) {
      receive(peer, bytes);
    };
  });
}

std::optional<std::string> FakeKeyspaces::find(const std::vector<std::string>& key, const std::string& column) const {
  const auto row = rows_.find(key);
  if (row == rows_.end() || !row->second.contains(column)) return std::nullopt;
  return row->second.at(column).value;
}

void FakeKeyspaces::receive(const std::shared_ptr<Peer>& peer, std::string_view bytes) {
  for (peer->unparsed += bytes; peer->unparsed.size() >= header_bytes;) {
    BodyReader in{peer->unparsed};
    if (in.number<uint16_t>() != 0x0400) throw std::logic_error("a CQL request is not plain version 4");
    const std::string stream(in.take(2));
    const Opcode opcode{in.number<uint8_t>()};
    const size_t length = in.number<uint32_t>();
    if (in.rest.size() < length) return;
    const std::string body(in.take(length));
    peer->unparsed.erase(0, header_bytes + length);
    serve(peer, stream, opcode, body);
  }
}

void FakeKeyspaces::serve(const std::shared_ptr<Peer>& peer, const std::string& stream, Opcode opcode,
                          const std::string& body) {
  const auto send = [peer, stream](const Reply& reply) {
    if (const std::shared_ptr<Connection> connection = peer->connection.lock())
      connection->send(big_endian(0x8400, 2) + stream + big_endian(reply.code, 1) + long_text(reply.body));
  };
  const auto apply = [this, peer, opcode, body] { return answer(*peer, opcode, body); };
  const std::shared_ptr<Connection> connection = peer->connection.lock();
  switch (choose_fault ? choose_fault({*connection, peer->number, opcode}) : Fault::none) {
    case Fault::none:
      return send(apply());
    case Fault::delayed:
      return world_.after(random_.between(1ms, 5s), [send, apply] { send(apply()); });
    case Fault::request_lost:
      return;
    case Fault::reply_lost:
      apply();
      return;
    case Fault::lands_late:
      world_.after(random_.between(1ms, network_.latest_landing), apply);
      return send(Reply::timeout());
    case Fault::applied_then_error:
      apply();
      return send(Reply::timeout());
    case Fault::throttled:
      return send(Reply::timeout());
    case Fault::server_error:
      return send(Reply::error(error_code::server, "Internal server error"));
    case Fault::expired_credentials:
    case Fault::denied:
      return send(Reply::error(error_code::unauthorized, "User has no permissions"));
    default:
      return connection->cut();
  }
}

FakeKeyspaces::Reply FakeKeyspaces::answer(Peer& peer, Opcode opcode, std::string_view body) {
  if (opcode == Opcode::options) return {reply_code::supported, big_endian(0, 2)};
  if (opcode == Opcode::startup)
    return {reply_code::authenticate, short_text("org.apache.cassandra.auth.PasswordAuthenticator")};
  if (opcode == Opcode::auth_response) {
    peer.is_signed_in = BodyReader{body}.long_text() == fmt::format("{0}{1}{0}{2}", '\0', username, password);
    if (peer.is_signed_in) return {reply_code::auth_success, long_text("")};
    return Reply::error(error_code::authentication, "The user name or the password is incorrect");
  }
  if (!peer.is_signed_in) return Reply::error(error_code::protocol, "Sign in first");
  if (opcode == Opcode::prepare) return prepare(BodyReader{body}.long_text());
  return opcode == Opcode::query ? query(body) : execute(body);
}

FakeKeyspaces::Reply FakeKeyspaces::query(std::string_view body) const {
  BodyReader in{body};
  const std::string_view text = in.long_text();
  const std::vector<Parameters::Value> key = Parameters(in).values;
  const bool is_ours = key.size() == 2 && key[0].bytes == keyspace_ && key[1].bytes == table_;
  const auto rows = [is_ours](const std::vector<Column>& columns, const std::vector<std::string>& cells) {
    return Reply::rows(columns, is_ours ? cells : std::vector<std::string>());
  };
  if (text.contains("FROM system_schema_mcs.tags")) return rows({{"tags", map_of_maps}}, {});
  if (text.contains("FROM system_schema.tables"))
    return rows({{"default_time_to_live", CqlType::int32}}, {int32(static_cast<size_t>(default_time_to_live))});
  if (text.contains("FROM system_schema_mcs.autoscaling")) {
    if (denies_auto_scaling) return Reply::error(error_code::unauthorized, "User has no permissions.");
    std::vector<std::string> cells;
    if (max_write_units) cells = {table_, long_text(big_endian(1, 8)) + long_text(big_endian(*max_write_units, 8))};
    return rows({{"table_name"}, {"provisioned_write_capacity_autoscaling_update", scaling_settings}}, cells);
  }
  if (text.contains("FROM system_schema_mcs.tables")) {
    std::map<std::string, std::string> properties;
    if (has_client_timestamps) properties["client_side_timestamps"] = map_of({{"status", "enabled"}});
    if (!capacity_mode.empty()) properties["capacity_mode"] = map_of(capacity_mode);
    return rows({{"status"}, {"custom_properties", map_of_maps}}, {"ACTIVE", map_of(properties)});
  }
  if (!text.contains("FROM system_schema.columns"))
    throw std::logic_error(fmt::format("the fake cannot run: {}", text));
  std::vector<std::string> cells;
  std::map<std::string, size_t> positions;
  for (const Column& column : columns_) {
    cells.insert(cells.end(),
                 {column.name, column.kind, int32(positions[column.kind]++),
                  column.kind == "clustering" ? "asc" : "none", column.type == CqlType::text ? "text" : "int"});
  }
  return rows({{"column_name"}, {"kind"}, {"position", CqlType::int32}, {"clustering_order"}, {"type"}}, cells);
}

FakeKeyspaces::Reply FakeKeyspaces::prepare(std::string_view text) {
  const auto prepared = [text](const std::vector<Column>& variables, const std::vector<Column>& result) {
    return Reply{reply_code::result,
                 int32(4) + short_text(text) + metadata_of(variables, int32(0)) + metadata_of(result)};
  };
  if (text == fmt::format("SELECT * FROM {}.{}", keyspace_, table_)) return prepared({}, columns_);
  const std::string start = fmt::format("INSERT INTO {}.{} (", keyspace_, table_);
  if (!text.starts_with(start)) throw std::logic_error(fmt::format("the fake cannot prepare: {}", text));
  std::vector<Column> variables;
  for (const std::string_view name : split(text.substr(start.size(), text.find(')') - start.size()), ',')) {
    const auto column = std::ranges::find(columns_, trim(name), &Column::name);
    if (column == columns_.end()) return Reply::error(error_code::invalid, "Undefined column name");
    variables.push_back(*column);
  }
  prepared_.emplace(text, variables);
  return prepared(variables, {});
}

FakeKeyspaces::Reply FakeKeyspaces::execute(std::string_view body) {
  BodyReader in{body};
  const std::string_view id = in.take(in.number<uint16_t>());
  const auto statement = prepared_.find(id);
  if (statement == prepared_.end()) return Reply::error(error_code::unprepared, "Unknown statement", short_text(id));
  const std::vector<Column>& variables = statement->second;
  const Parameters given(in);
  if (given.consistency != local_quorum) return Reply::error(error_code::invalid, "Writes need LOCAL_QUORUM");
  if (given.values.size() != variables.size()) return Reply::error(error_code::invalid, "Wrong number of values");

  std::map<std::string, std::optional<std::string>> written;
  for (size_t i = 0; i < variables.size(); ++i) {
    std::optional<std::string> value = given.values[i].bytes;
    if (value && variables[i].type == CqlType::int32) value = std::to_string(BodyReader{*value}.number<int32_t>());
    if (given.values[i].is_set) written[variables[i].name] = std::move(value);
  }
  std::vector<std::string> key;
  for (const Column& column : columns_) {
    if (column.kind == "regular") continue;
    const std::optional<std::string> part = written[column.name];
    if (!part) return Reply::error(error_code::invalid, "A key column has no value");
    key.push_back(*part);
  }

  const Reply done{reply_code::result, int32(1)};
  if (drops_write && drops_write()) return done;
  const int64_t timestamp = given.timestamp.value_or(epoch_millis(world_.wall_time()) * 1000);
  for (auto& [name, value] : written) {
    Cell& cell = rows_[key][name];
    // Of two writes with one timestamp, the greater value wins.
    if (!has_client_timestamps || std::tie(timestamp, value) > std::tie(cell.timestamp, cell.value))
      cell = {std::move(value), timestamp};
  }
  return done;
}

}  // namespace tailrace::simulation
