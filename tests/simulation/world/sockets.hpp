#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/runtime/signal.hpp"
#include "simulation/world/world.hpp"

namespace tailrace::simulation {

class Sockets;

/// A byte stream between a process and a server, as the server and the test see it. Bytes arrive in order after a
/// delay, in pieces that need not be those that were sent. What a process sent before it crashed still arrives.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Sockets& sockets, std::string caller, const World::Gate& gate)
      : sockets_(sockets), caller_(std::move(caller)), gate_(gate) {}

  const std::string& caller() const { return caller_; }
  /// False once it is cut, or its process has closed it or crashed.
  bool is_open() const { return state_ != State::cut && readable_ != nullptr && !gate_.closed; }

  /// From the server to the process.
  void send(std::string_view bytes) { carry(to_process_, bytes); }
  /// Loses the bytes that are on their way. The process's reads and writes then fail.
  void cut();
  /// Loses those and all later ones, and tells neither end.
  void silence();

  /// The server's. It must not own this connection.
  std::function<void(std::string_view bytes)> on_receive;

 private:
  friend class Sockets;
  class ProcessEnd;

  enum class State { flowing, silent, cut };
  struct Direction {
    std::deque<std::string> pieces;
    Duration last_arrival{};
  };

  void carry(Direction& direction, std::string_view bytes);
  void arrive(Direction& direction);

  Sockets& sockets_;
  std::string caller_;
  const World::Gate& gate_;
  State state_ = State::flowing;
  Direction to_server_;
  Direction to_process_;
  std::string unread_;
  /// Null once the process has closed its end.
  Signal* readable_ = nullptr;
};

/// The byte-stream connections of a network. It has a random generator of its own, so it changes no run that opens
/// none.
class Sockets {
 public:
  using Accept = std::function<void(const std::shared_ptr<Connection>&)>;

  Sockets(World& world, Random random) : world_(world), random_(random) {}

  /// A connection to any other address is refused. So is one to this, after a call with an empty `accept`.
  void listen(const std::string& host, uint16_t port, Accept accept) { listeners_[{host, port}] = std::move(accept); }
  Task<std::unique_ptr<Socket>> connect(Runtime& runtime, std::string caller, const World::Gate& gate,
                                        SocketAddress address);

  /// Oldest first.
  std::vector<std::shared_ptr<Connection>> open();

  /// One way.
  Duration least_latency = 1ms;
  Duration most_latency = 5ms;

 private:
  friend class Connection;

  Duration latency() { return random_.between(least_latency, most_latency); }

  World& world_;
  Random random_;
  std::map<std::pair<std::string, uint16_t>, Accept> listeners_;
  std::vector<std::shared_ptr<Connection>> connections_;
};

}  // namespace tailrace::simulation
