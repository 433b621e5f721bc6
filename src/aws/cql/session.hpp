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

/// A pool of connections to one server, each paced. It starts with one, and grows as they get busy.
///
/// A refusal is thrown with the protocol's name for it as `service_code`. Timeouts are `Errc::throttled`, because that
/// is how Keyspaces throttles.
class Session {
 public:
  Session(Runtime& runtime, SessionOptions options);

  Runtime& runtime() const { return runtime_; }

  /// One attempt at a write. Throws `Errc::conflict` if the statement's types have changed since it was prepared.
  Task<> write(Statement& statement, const Values& values, QueryOptions options);
  /// One attempt at a statement that is not prepared, as Keyspaces wants those that change the schema.
  Task<> run(std::string text);

  // These are repeated through passing failures.
  Task<Statement> prepare(std::string text);
  Task<Rows> read_page(Statement& statement, const Values& values, QueryOptions options);
  /// Every page, at LOCAL_ONE: for the system tables, and for samples.
  Task<Rows> read_all(std::string text, Values values);

 private:
  using ConnectionPtr = std::shared_ptr<Connection>;

  Task<ConnectionPtr> choose();
  Task<> grow();
  Task<> open();
  Task<Reply> send(ConnectionPtr connection, Request request);
  Task<Reply> send(Request request);
  Task<Reply> execute(Statement& statement, const Values& values, const QueryOptions& options);
  template <class Wanted>
  Task<Wanted> retry_until_answered(std::function<Task<Reply>()> request);
  Error explain(const Failure& failure) const;

  Runtime& runtime_;
  SessionOptions options_;
  std::vector<ConnectionPtr> pool_;
  bool growing_ = false;
  /// Why the latest connection could not be opened. It stands for a moment, so that callers do not each try anew.
  std::optional<Error> refusal_;
  Instant refusal_expires_{};
  Signal changed_;
  TaskGroup opener_;
};

}  // namespace tailrace::cql
