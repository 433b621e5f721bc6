#pragma once

#include <deque>
#include <vector>

#include "aws/cql/authentication.hpp"
#include "aws/cql/frame.hpp"
#include "base/runtime/socket.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::cql {

/// One connection, with any number of requests in flight. Once it has failed it stays so.
class Connection {
 public:
  /// Longer than any of Cassandra's own timeouts, so that silence means a dead connection.
  static constexpr Duration reply_timeout = 15s;
  /// Keyspaces asks for one at least every 30 s.
  static constexpr Duration heartbeat_interval = 25s;

  Connection(Runtime& runtime, std::unique_ptr<Socket> socket);

  /// Starts the protocol and signs in. Returns the server's refusal, if it made one.
  Task<std::optional<Failure>> start(const Authentication& authentication);
  /// Throws only if the connection fails, and the request may then have taken effect.
  Task<Reply> send(Request request);

  bool failed() const { return failure_.has_value(); }
  /// The requests that are in flight or were answered within the last second. The server cannot have seen more.
  size_t load(Instant now);
  Instant next_drop_in_load() const { return (answered_.empty() ? runtime_.now() : answered_.front()) + 1s; }

 private:
  struct Exchange {
    explicit Exchange(Runtime& runtime) : answered(runtime) {}

    Signal answered;
    std::optional<Reply> reply;
  };

  Task<> read_replies();
  Task<> write_requests();
  Task<> send_heartbeats();
  void deliver(Frame frame);
  void fail(const Error& error);

  Runtime& runtime_;
  std::unique_ptr<Socket> socket_;
  std::optional<Error> failure_;
  /// By stream id. A cancelled request keeps its id until its reply comes, or a later request would take that reply.
  std::vector<std::shared_ptr<Exchange>> exchanges_;
  std::vector<int16_t> free_streams_;
  std::deque<Instant> answered_;
  Instant last_sent_;
  std::string outbox_;
  Signal outbox_filled_;
  TaskGroup tasks_;
};

}  // namespace tailrace::cql
