#include "simulation/world/sockets.hpp"

#include <algorithm>
#include <utility>

namespace tailrace::simulation {

class Connection::ProcessEnd final : public Socket {
 public:
  ProcessEnd(Runtime& runtime, std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)), readable_(runtime) {
    connection_->readable_ = &readable_;
  }
  ProcessEnd(const ProcessEnd&) = delete;
  ProcessEnd& operator=(const ProcessEnd&) = delete;
  ~ProcessEnd() override { connection_->readable_ = nullptr; }

  Task<std::string_view> read() override {
    while (connection_->unread_.empty()) {
      throw_if_cut();
      co_await readable_.wait();
    }
    last_read_ = std::exchange(connection_->unread_, {});
    co_return last_read_;
  }

  Task<> write(std::string bytes) override {
    throw_if_cut();
    connection_->carry(connection_->to_server_, bytes);
    co_return;
  }

 private:
  void throw_if_cut() const {
    if (connection_->state_ == State::cut) throw Error(Errc::unavailable, "Connection reset by peer");
  }

  std::shared_ptr<Connection> connection_;
  Signal readable_;
  std::string last_read_;
};

void Connection::cut() {
  state_ = State::cut;
  if (readable_ != nullptr) readable_->notify();
}

void Connection::silence() {
  if (state_ == State::flowing) state_ = State::silent;
}

void Connection::carry(Direction& direction, std::string_view bytes) {
  World& world = sockets_.world_;
  while (!bytes.empty()) {
    const size_t size = sockets_.random_.chance(0.3) ? sockets_.random_.between(size_t{1}, bytes.size()) : bytes.size();
    direction.pieces.emplace_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
    direction.last_arrival = std::max(direction.last_arrival, world.now() + sockets_.latency());
    // No gate: a paused process's kernel goes on sending and receiving.
    world.after(direction.last_arrival - world.now(),
                [self = shared_from_this(), &direction] { self->arrive(direction); });
  }
}

void Connection::arrive(Direction& direction) {
  const std::string piece = std::move(direction.pieces.front());
  direction.pieces.pop_front();
  if (state_ != State::flowing) return;
  if (&direction == &to_server_) {
    if (on_receive) on_receive(piece);
  } else if (readable_ != nullptr) {
    unread_ += piece;
    readable_->notify();
  }
}

Task<std::unique_ptr<Socket>> Sockets::connect(Runtime& runtime, std::string caller, const World::Gate& gate,
                                               SocketAddress address) {
  co_await runtime.sleep(2 * latency());
  const Accept& accept = listeners_[{address.host, address.port}];
  if (!accept) throw Error(Errc::unavailable, "Connection refused");
  const auto connection = std::make_shared<Connection>(*this, std::move(caller), gate);
  std::unique_ptr<Socket> socket = std::make_unique<Connection::ProcessEnd>(runtime, connection);
  connections_.push_back(connection);
  accept(connection);
  co_return socket;
}

std::vector<std::shared_ptr<Connection>> Sockets::open() {
  std::erase_if(connections_, [](const std::shared_ptr<Connection>& each) { return !each->is_open(); });
  return connections_;
}

}  // namespace tailrace::simulation
