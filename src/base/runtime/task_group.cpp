#include "base/runtime/task_group.hpp"

namespace tailrace {

void TaskGroup::spawn(Task<> task) {
  const auto member = members_.emplace(members_.end());
  member->task = supervise(std::move(task), member);
  member->next_step = runtime_.call_at(runtime_.now(), [member] { member->task.start(); });
}

Task<> TaskGroup::supervise(Task<> task, std::list<Member>::iterator member) {
  try {
    co_await task;
  } catch (...) {
    if (on_failure_) {
      on_failure_(std::current_exception());
    } else if (!failure_) {
      failure_ = std::current_exception();
    }
  }
  // A running coroutine cannot destroy itself, so the member is removed on the loop's next turn.
  member->next_step = runtime_.call_at(runtime_.now(), [this, member] {
    members_.erase(member);
    changed_.notify();
  });
}

void TaskGroup::cancel() {
  members_.clear();
  changed_.notify();
}

Task<> TaskGroup::join(size_t still_running) {
  co_await changed_.until([&] { return failure_ || members_.size() <= still_running; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

Task<> race(Runtime& runtime, Task<> first, Task<> second) {
  TaskGroup group(runtime);
  group.spawn(std::move(first));
  group.spawn(std::move(second));
  co_await group.join(1);
}

}  // namespace tailrace
