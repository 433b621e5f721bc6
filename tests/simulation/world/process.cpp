#include "simulation/world/process.hpp"

namespace tailrace::simulation {
namespace {

std::optional<std::string> look_up(const std::map<std::string, std::string>& entries, const std::string& name) {
  const auto found = entries.find(name);
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

Task<> note_end(Task<> task, bool& ended, std::exception_ptr& failure) {
  try {
    co_await task;
  } catch (...) {
    failure = std::current_exception();
  }
  ended = true;
}

}  // namespace

struct Process::Inbox final : Mailbox {
  explicit Inbox(Process& process) : owner(&process) {}
  void post(Callback callback) override {
    if (owner != nullptr) owner->world_.after({}, std::move(callback), &owner->gate_);
  }
  Process* owner;
};

Process::Process(World& world, Network& network, std::string name)
    : world_(world),
      network_(network),
      name_(std::move(name)),
      gate_(world.new_gate()),
      random_(world.random().fork()),
      origin_(random_.between(1s, 1000h)),
      mailbox_(std::make_shared<Inbox>(*this)) {}

Task<> Process::supervise(Task<> task) {
  try {
    co_await task;
  } catch (...) {
    world_.after({}, [failure = std::current_exception()] { std::rethrow_exception(failure); });
  }
}

void Process::spawn(Task<> task) {
  world_.after({}, [started = &tasks_.emplace_back(supervise(std::move(task)))] { started->start(); }, &gate_);
}

void Process::drive(Task<> task, Duration limit) {
  bool ended = false;
  std::exception_ptr failure;
  Task<> watched = note_end(std::move(task), ended, failure);
  const CancelHandle start = call_at(now(), [&watched] { watched.start(); });
  if (!world_.run_until([&ended] { return ended; }, limit)) throw std::logic_error("the task did not end in time");
  if (failure) std::rethrow_exception(failure);
}

void Process::crash() {
  gate_.closed = true;
  static_cast<Inbox&>(*mailbox_).owner = nullptr;
  while (!tasks_.empty()) tasks_.pop_back();
}

WallTime Process::wall_time() const {
  return World::beginning + std::chrono::floor<std::chrono::milliseconds>(world_.now() + clock_skew);
}

std::optional<std::string> Process::read_file(const std::string& path) { return look_up(files, path); }
std::optional<std::string> Process::environment(const std::string& name) const { return look_up(variables, name); }

CancelHandle Process::call_at(Instant time, Callback callback) {
  return world_.withdrawable_after(std::max(time, now()) - now(), std::move(callback), &gate_);
}

CancelHandle Process::start_request(HttpRequest request, HttpCallback callback) {
  if (crashed()) return {};
  return network_.send(name_, gate_, std::move(request), std::move(callback));
}

Connector Process::connector(SocketAddress address) {
  return [this, server = std::move(address)] { return network_.sockets().connect(*this, name_, gate_, server); };
}

CancelHandle Process::start_work(Pool pool, Callback work, Callback done) {
  const auto next_step = std::make_shared<CancelHandle>();
  auto begin = [this, step = std::weak_ptr(next_step), job = std::move(work), report = std::move(done)]() mutable {
    std::exchange(job, nullptr)();
    if (const auto wanted = step.lock()) *wanted = call_at(now() + random_.between({}, work_delay), std::move(report));
  };
  const Duration queued = pool == Pool::handlers      ? handler_queue_time
                          : pool == Pool::blocking_io ? blocking_io_time
                                                      : Duration{};
  *next_step = call_at(now() + queued + random_.between({}, work_delay), std::move(begin));
  return CancelHandle([next_step] { *next_step = {}; });
}

}  // namespace tailrace::simulation
