#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "simulation/world/network.hpp"

namespace tailrace::simulation {

/// Amazon Keyspaces with one table. It speaks as much of CQL version 4 as a sink without write shards needs: a sign-in
/// by password, the system tables, and prepared INSERTs. It shares no code with the client that it tests.
class FakeKeyspaces {
 public:
  static constexpr const char* host = "keyspaces.invalid";
  static constexpr uint16_t port = 9142;
  static constexpr const char* username = "writer";
  static constexpr const char* password = "secret";

  enum class Opcode : uint8_t {
    startup = 0x01,
    options = 0x05,
    query = 0x07,
    prepare = 0x09,
    execute = 0x0a,
    auth_response = 0x0f
  };
  /// Each has the protocol's id.
  enum class CqlType : uint16_t { int32 = 0x09, text = 0x0d };

  struct Column {
    std::string name;
    CqlType type = CqlType::text;
    /// As in `system_schema.columns`: `partition_key`, `clustering` or `regular`.
    std::string kind = "regular";
  };
  struct Request {
    Connection& connection;
    /// Connections are numbered from 0 as they are accepted.
    size_t connection_number;
    Opcode opcode;
  };

  FakeKeyspaces(World& world, Network& network, std::string keyspace, std::string table, std::vector<Column> columns);
  FakeKeyspaces(const FakeKeyspaces&) = delete;
  FakeKeyspaces& operator=(const FakeKeyspaces&) = delete;

  /// What a column of a row holds now. `key` has the key's columns in order. Numbers are given and returned in decimal.
  std::optional<std::string> find(const std::vector<std::string>& key, const std::string& column) const;
  size_t row_count() const { return rows_.size(); }
  size_t connections_accepted() const { return accepted_; }
  /// As after a restart of the server.
  void forget_prepared_statements() { prepared_.clear(); }

  /// Asked as each request arrives. Keyspaces reports throttling as a timeout, so `throttled`, `applied_then_error` and
  /// `lands_late` all get the same reply. `unreachable` and the web pages cut the connection.
  std::function<Fault(const Request&)> choose_fault;
  /// With them a cell keeps the write with the latest timestamp. Without, it keeps the last to be applied.
  bool has_client_timestamps = true;
  int32_t default_time_to_live = 0;
  /// The table's `capacity_mode` among its custom properties.
  std::map<std::string, std::string> capacity_mode;
  /// Auto scaling's maximum for writes. Reads are not scaled.
  std::optional<uint64_t> max_write_units;
  bool denies_auto_scaling = false;
  /// A broken server, to show that a test notices: an INSERT is acknowledged and not stored if this returns true.
  std::function<bool()> drops_write;

 private:
  struct Peer;
  struct Reply;
  struct Cell {
    std::optional<std::string> value;
    int64_t timestamp = 0;
  };

  void receive(const std::shared_ptr<Peer>& peer, std::string_view bytes);
  void serve(const std::shared_ptr<Peer>& peer, const std::string& stream, Opcode opcode, const std::string& body);
  Reply answer(Peer& peer, Opcode opcode, std::string_view body);
  Reply query(std::string_view body) const;
  Reply prepare(std::string_view text);
  Reply execute(std::string_view body);

  World& world_;
  Network& network_;
  Random random_;
  std::string keyspace_;
  std::string table_;
  std::vector<Column> columns_;
  /// The columns that each INSERT names, by its id.
  std::map<std::string, std::vector<Column>, std::less<>> prepared_;
  std::map<std::vector<std::string>, std::map<std::string, Cell>> rows_;
  size_t accepted_ = 0;
};

}  // namespace tailrace::simulation
