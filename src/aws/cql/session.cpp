#include "aws/cql/session.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "aws/client.hpp"
#include "base/runtime/backoff.hpp"

namespace tailrace::cql {
namespace {

/// What AWS advises planning a connection for.
constexpr size_t busy_requests_per_second = 500;
constexpr Duration connect_timeout = 10s;
constexpr Duration reconnect_delay = 250ms;
constexpr int read_attempts = 8;
constexpr int32_t unauthorized = 0x2100;
constexpr int32_t unprepared = 0x2500;

struct ErrorCode {
  int32_t code;
  std::string_view name;
  Errc errc;
};

constexpr auto error_codes = std::to_array<ErrorCode>({{0x0000, "ServerError", Errc::unavailable},
                                                       {0x000a, "ProtocolError", Errc::rejected},
                                                       {0x0100, "AuthenticationError", Errc::no_credentials},
                                                       {0x1000, "Unavailable", Errc::unavailable},
                                                       {0x1001, "Overloaded", Errc::throttled},
                                                       {0x1002, "IsBootstrapping", Errc::unavailable},
                                                       {0x1100, "WriteTimeout", Errc::throttled},
                                                       {0x1200, "ReadTimeout", Errc::throttled},
                                                       {0x1300, "ReadFailure", Errc::unavailable},
                                                       {0x1500, "WriteFailure", Errc::unavailable},
                                                       {0x2000, "SyntaxError", Errc::rejected},
                                                       {unauthorized, "Unauthorized", Errc::access_denied},
                                                       {0x2200, "Invalid", Errc::rejected},
                                                       {0x2300, "ConfigError", Errc::rejected},
                                                       {unprepared, "Unprepared", Errc::unavailable}});

}  // namespace

Session::Session(Runtime& runtime, SessionOptions options)
    : runtime_(runtime), options_(std::move(options)), connect_ended_(runtime), opener_(runtime) {}

Error Session::explain(const Failure& failure) const {
  const auto* known = std::ranges::find(error_codes, failure.code, &ErrorCode::code);
  const std::string name = known != error_codes.end() ? std::string(known->name) : fmt::format("{:#06x}", failure.code);
  const Errc code = known != error_codes.end() ? known->errc : Errc::rejected;
  std::string remedy;
  if (code == Errc::no_credentials) remedy = options_.authentication.remedy;
  if (code == Errc::access_denied)
    remedy = "allow cassandra:Select on the system keyspaces, and cassandra:Select and cassandra:Modify on the table";
  return {code, fmt::format("{} answered {}: {:.500}", options_.server, name, failure.message), remedy, name};
}

Task<> Session::add_connection() {
  try {
    std::unique_ptr<Socket> socket;
    const auto connect = [&]() -> Task<> { socket = co_await options_.connect(); };
    co_await race(runtime_, connect(), runtime_.sleep(connect_timeout));
    if (!socket) throw Error(Errc::unavailable, "no connection was made within 10 s");
    auto connection = std::make_shared<Connection>(runtime_, std::move(socket));
    const std::optional<Failure> refused = co_await connection->start(options_.authentication);
    if (refused) throw explain(*refused);
    pool_.push_back(std::move(connection));
  } catch (const Error& error) {
    const bool unexplained = error.remedy().empty() && error.code() == Errc::unavailable;
    connect_failure_ =
        !error.service_code().empty()
            ? error
            : Error(error.code(), fmt::format("cannot connect to {}: {}", options_.server, error.cause()),
                    unexplained ? "check the host, the port, and whether it uses TLS" : error.remedy());
    reconnect_at_ = runtime_.now() + reconnect_delay;
  }
  connect_ended_.notify();
}

Task<Session::ConnectionPtr> Session::choose_connection() {
  const size_t limit = options_.connection_requests_per_second;
  for (const Instant began = runtime_.now();;) {
    std::erase_if(pool_, [](const ConnectionPtr& each) { return each->failed(); });
    if (pool_.empty() && connect_failure_ && began < reconnect_at_) throw Error(*connect_failure_);
    const Instant now = runtime_.now();
    const auto idlest =
        std::ranges::min_element(pool_, {}, [now](const ConnectionPtr& each) { return each->load(now); });
    const size_t load = idlest == pool_.end() ? limit : (*idlest)->load(now);
    if (load >= std::min(limit, busy_requests_per_second) && pool_.size() < options_.max_connections &&
        now >= reconnect_at_ && opener_.size() == 0) {
      opener_.spawn(add_connection());
    }
    if (load < limit) co_return *idlest;

    Instant wake_at = runtime_.now() + 1s;
    for (const ConnectionPtr& each : pool_) wake_at = std::min(wake_at, each->next_drop_in_load());
    // All the waiters wake together, so the shortest wait keeps them from doing so for every single reply.
    co_await connect_ended_.wait(std::max(wake_at, runtime_.now() + 10ms));
  }
}

Task<Reply> Session::send(ConnectionPtr connection, Request request) {
  Result<Reply> reply = co_await attempt(connection->send(std::move(request)));
  if (!reply) {
    throw Error(Errc::unavailable,
                fmt::format("the connection to {} failed: {}", options_.server, reply.error().cause()));
  }
  if (const auto* failure = std::get_if<Failure>(&*reply)) {
    // Credentials are checked only as a connection opens. Dropping it makes the next request sign in with current ones.
    if (failure->code == unauthorized) std::erase(pool_, connection);
    throw explain(*failure);
  }
  co_return std::move(*reply);
}

Task<Reply> Session::send(Request request) {
  ConnectionPtr connection = co_await choose_connection();
  co_return co_await send(std::move(connection), std::move(request));
}

Task<Reply> Session::execute(Statement& statement, const Values& values, const QueryOptions& options) {
  const ConnectionPtr connection = co_await choose_connection();
  Result<Reply> reply = co_await attempt(send(connection, Request::execute(statement.prepared.id, values, options)));
  if (reply) co_return std::move(*reply);
  if (reply.error().service_code() != "Unprepared") throw Error(reply.error());

  // A prepared statement belongs to one server behind the host name, so prepare it on the connection that lacks it.
  const Reply renewed = co_await send(connection, Request::prepare(statement.text));
  const auto* prepared = std::get_if<Prepared>(&renewed);
  if (prepared == nullptr) malformed("no prepared statement");
  if (prepared->variables != statement.prepared.variables)
    throw Error(Errc::conflict, "the types of the table's columns have changed");
  statement.prepared.id = prepared->id;
  co_return co_await send(connection, Request::execute(prepared->id, values, options));
}

template <class Wanted>
Task<Wanted> Session::retry_until_answered(std::function<Task<Reply>()> request) {
  Backoff backoff(50ms, 2s);
  const Instant deadline = runtime_.now() + 20s;
  for (int attempts = 1;; ++attempts) {
    Result<Reply> reply = co_await attempt(request());
    if (reply && !std::holds_alternative<Wanted>(*reply)) malformed("the wrong kind of result");
    if (reply) co_return std::get<Wanted>(std::move(*reply));
    const bool is_worth_retry =
        aws::is_transient(reply.error()) || (attempts == 1 && reply.error().code() == Errc::access_denied);
    if (!is_worth_retry || attempts == read_attempts || runtime_.now() >= deadline) throw Error(reply.error());
    co_await runtime_.sleep(backoff.next(runtime_));
  }
}

Task<Statement> Session::prepare(std::string text) {
  Prepared prepared = co_await retry_until_answered<Prepared>([&] { return send(Request::prepare(text)); });
  co_return Statement{std::move(text), std::move(prepared)};
}

Task<Rows> Session::read_page(Statement& statement, const Values& values, QueryOptions options) {
  co_return co_await retry_until_answered<Rows>([&] { return execute(statement, values, options); });
}

Task<Rows> Session::read_all(std::string text, Values values) {
  QueryOptions options{.consistency = Consistency::local_one, .page_rows = 1000};
  Rows all;
  do {
    Rows page = co_await retry_until_answered<Rows>([&] { return send(Request::query(text, values, options)); });
    all.columns = std::move(page.columns);
    std::ranges::move(page.cells, std::back_inserter(all.cells));
    options.paging_state = std::move(page.paging_state);
  } while (options.paging_state);
  co_return all;
}

}  // namespace tailrace::cql
