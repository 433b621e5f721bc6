#pragma once

#include <list>
#include <map>
#include <stdexcept>
#include <string>

#include "simulation/world/network.hpp"

namespace tailrace::simulation {

/// One simulated process's runtime. Its monotonic clock has an origin of its own.
class Process final : public Runtime {
 public:
  Process(World& world, Network& network, std::string name);
  ~Process() override { crash(); }

  const std::string& name() const { return name_; }

  /// Starts the task on a later turn. What it throws comes out of whichever call is running the world.
  void spawn(Task<> task);
  /// Runs the world until the task ends, and returns or throws what it did.
  template <class T>
  T run(Task<T> task, Duration limit = 24h);

  /// Drops every callback and destroys the spawned tasks. Requests already sent still land.
  void crash();
  bool crashed() const { return gate_.closed; }
  /// Nothing runs meanwhile, as under SIGSTOP.
  void pause(Duration duration) { gate_.paused_until = std::max(gate_.paused_until, world_.now() + duration); }
  bool paused() const { return gate_.paused_until > world_.now(); }
  /// Adds the real processor time that this process takes from now on to `total`, until given null.
  void measure_cpu(Duration* total) { gate_.cpu_time = total; }

  /// How far the wall clock is ahead. Change it to make the clock jump.
  Duration clock_skew{};
  /// Offloaded work takes up to this long to begin, and as long again to be reported done.
  Duration work_delay = 1ms;
  /// Work for the handler pool waits this much longer, as if every thread were busy.
  Duration handler_queue_time{};
  /// Work for the pool of blocking calls takes this much longer, as a slow credential source does.
  Duration blocking_io_time{};
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> variables;

  Instant now() const override { return origin_ + world_.now(); }
  WallTime wall_time() const override;
  uint64_t random() override { return random_.next(); }
  std::optional<std::string> read_file(const std::string& path) override;
  std::optional<std::string> environment(const std::string& name) const override;
  std::shared_ptr<Mailbox> mailbox() override { return mailbox_; }
  CancelHandle call_at(Instant time, Callback callback) override;
  CancelHandle start_request(HttpRequest request, HttpCallback callback) override;
  CancelHandle start_work(Pool pool, Callback work, Callback done) override;
  Connector connector(SocketAddress address) override;

 private:
  struct Inbox;

  Task<> supervise(Task<> task);
  void drive(Task<> task, Duration limit);

  World& world_;
  Network& network_;
  std::string name_;
  World::Gate& gate_;
  Random random_;
  Instant origin_;
  std::shared_ptr<Mailbox> mailbox_;
  std::list<Task<>> tasks_;
};

template <class T>
T Process::run(Task<T> task, Duration limit) {
  if constexpr (std::is_void_v<T>) {
    drive(std::move(task), limit);
  } else {
    std::optional<T> result;
    const auto keep = [](Task<T> inner, std::optional<T>& out) -> Task<> { out.emplace(co_await inner); };
    drive(keep(std::move(task), result), limit);
    return std::move(*result);
  }
}

}  // namespace tailrace::simulation
