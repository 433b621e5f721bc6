#include "simulation/world/world.hpp"

#include <algorithm>
#include <ctime>
#include <stdexcept>

namespace tailrace::simulation {
namespace {

constexpr uint64_t max_events_at_one_time = 2'000'000;

Duration cpu_clock() { return Duration(1s) / CLOCKS_PER_SEC * std::clock(); }

}  // namespace

World::~World() {
  // Destroying a callback may withdraw or add others.
  for (size_t slot = 0; slot < slots_.size(); ++slot) {  // NOLINT(modernize-loop-convert)
    const Callback dropped = std::exchange(slots_[slot].callback, nullptr);
  }
}

size_t World::add(Duration delay, Callback callback, const Gate* gate) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[slot] = {.callback = std::move(callback), .gate = gate, .id = next_order_};
  queue_.push({now_ + std::clamp(delay, Duration::zero(), Duration::max() - now_), next_order_++, slot});
  return slot;
}

void World::after(Duration delay, Callback callback, const Gate* gate) { add(delay, std::move(callback), gate); }

CancelHandle World::withdrawable_after(Duration delay, Callback callback, const Gate* gate) {
  const size_t slot = add(delay, std::move(callback), gate);
  return CancelHandle([this, slot, id = slots_[slot].id] {
    if (slots_[slot].id != id) return;
    const Callback dropped = std::exchange(slots_[slot].callback, nullptr);
  });
}

bool World::step(Duration deadline) {
  if (queue_.empty() || queue_.top().time > deadline) return false;
  const Due due = queue_.top();
  queue_.pop();
  events_at_this_time_ = due.time == now_ ? events_at_this_time_ + 1 : 0;
  if (events_at_this_time_ > max_events_at_one_time) throw std::logic_error("a task spins without letting time pass");
  now_ = due.time;

  const Gate* gate = slots_[due.slot].gate;
  if (gate != nullptr && gate->paused_until > now_) {
    queue_.push({gate->paused_until, next_order_++, due.slot});
    return true;
  }
  Callback callback = std::exchange(slots_[due.slot].callback, nullptr);
  free_slots_.push_back(due.slot);
  if (callback && (gate == nullptr || !gate->closed)) {
    Duration* cpu_time = gate != nullptr ? gate->cpu_time : nullptr;
    if (cpu_time != nullptr) *cpu_time -= cpu_clock();
    callback();
    if (cpu_time != nullptr) *cpu_time += cpu_clock();
  }
  return true;
}

void World::run_for(Duration duration) {
  run_until([] { return false; }, duration);
}

bool World::run_until(const std::function<bool()>& done, Duration limit) {
  const Duration deadline = now_ + limit;
  while (!done()) {
    if (!step(deadline)) {
      now_ = deadline;
      return done();
    }
  }
  return true;
}

}  // namespace tailrace::simulation
