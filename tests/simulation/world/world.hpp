#pragma once

#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "base/runtime/runtime.hpp"
#include "simulation/world/random.hpp"

namespace tailrace::simulation {

/// Virtual time, and everything that is due to happen. It must outlive whatever is built on it.
class World {
 public:
  /// Decides whether one process's events may run.
  struct Gate {
    Duration paused_until{};
    bool closed = false;
    /// If set, the real processor time that its events take is added here.
    Duration* cpu_time = nullptr;
  };

  static constexpr WallTime beginning{1'800'000'000'000ms};

  explicit World(uint64_t seed = 1) : random_(seed) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  /// The time since the world began.
  Duration now() const { return now_; }
  WallTime wall_time() const { return beginning + std::chrono::floor<std::chrono::milliseconds>(now_); }
  Random& random() { return random_; }
  Gate& new_gate() { return gates_.emplace_back(); }

  /// Events due at one time run in the order in which they were added.
  void after(Duration delay, Callback callback, const Gate* gate = nullptr);
  CancelHandle withdrawable_after(Duration delay, Callback callback, const Gate* gate = nullptr);

  void run_for(Duration duration);
  /// Returns whether `done()`, which is asked after every event, came true within `limit`.
  bool run_until(const std::function<bool()>& done, Duration limit);

 private:
  struct Due {
    Duration time;
    uint64_t order;
    size_t slot;
    auto operator<=>(const Due&) const = default;
  };
  struct Slot {
    Callback callback;
    const Gate* gate = nullptr;
    uint64_t id = 0;
  };

  size_t add(Duration delay, Callback callback, const Gate* gate);
  bool step(Duration deadline);

  Random random_;
  Duration now_{};
  uint64_t next_order_ = 1;
  uint64_t events_at_this_time_ = 0;
  std::deque<Gate> gates_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> queue_;
  std::vector<Slot> slots_;
  std::vector<size_t> free_slots_;
};

}  // namespace tailrace::simulation
