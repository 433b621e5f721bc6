// A client for Amazon Keyspaces and Apache Cassandra, and the CQL that the sink and the advisor need. A Session pools
// Connections, which exchange the frames of frame.hpp. schema.hpp describes a table, as read from a script or, through
// catalog.hpp, from a server. value.hpp and composite.hpp convert between text and the protocol's encoding of values.
#pragma once

#include "aws/cql/connection.hpp"

namespace tailrace::cql {

struct SessionOptions {
  /// Names the server in messages.
  std::string server;
  Connector connect;
  Authentication authentication;
  size_t max_connections = 16;
  size_t connection_requests_per_second = 2500;
};

struct Statement {
  std::string text;
  Prepared prepared;
};

/// The server's code for both a bad value and a table or column that does not exist.
inline bool is_invalid_request(const Error& error) { return error.service_code() == "Invalid"; }

/// A pool of connections to one server, each with a limit on its rate. It starts with one, and grows as they get busy.
///
/// A refusal is thrown with the protocol's name for it as `service_code`. Timeouts are `Errc::throttled`, because that
/// is how Keyspaces throttles.
class Session {
 public:
  Session(Runtime& runtime, SessionOptions options);

  Runtime& runtime() const { return runtime_; }

  /// One attempt. Throws `Errc::conflict` if the statement's types have changed since it was prepared.
  Task<Reply> execute(Statement& statement, const Values& values, const QueryOptions& options);
  /// One attempt at a statement that is not prepared, as Keyspaces wants those that change the schema.
  Task<> run(std::string text) { co_await send(Request::query(text, {}, {})); }

  // These are retried after a transient failure.
  Task<Statement> prepare(std::string text);
  Task<Rows> read_page(Statement& statement, const Values& values, QueryOptions options);
  /// Every page, at LOCAL_ONE: for the system tables, and for samples.
  Task<Rows> read_all(std::string text, Values values);

 private:
  using ConnectionPtr = std::shared_ptr<Connection>;

  Task<ConnectionPtr> choose_connection();
  Task<> add_connection();
  Task<Reply> send(ConnectionPtr connection, Request request);
  Task<Reply> send(Request request);
  template <class Wanted>
  Task<Wanted> retry_until_answered(std::function<Task<Reply>()> request);
  Error explain(const Failure& failure) const;

  Runtime& runtime_;
  SessionOptions options_;
  std::vector<ConnectionPtr> pool_;
  /// Why the latest connection could not be opened. Callers share it until `reconnect_at_`, and do not each try anew.
  std::optional<Error> connect_failure_;
  Instant reconnect_at_{};
  Signal connect_ended_;
  /// Opens one connection at a time in the background, so that requests go on over the others meanwhile.
  TaskGroup opener_;
};

}  // namespace tailrace::cql
