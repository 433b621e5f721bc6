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

Task<> wait_for_stop(Runtime& runtime, std::stop_token stop) {
  // The callback runs on the thread that stops. What it posts can arrive after this task has been cancelled.
  const auto stopped = std::make_shared<Signal>(runtime);
  const std::stop_callback on_stop(stop, [mailbox = runtime.mailbox(), weak = std::weak_ptr(stopped)] {
    mailbox->post([weak] {
      if (const auto signal = weak.lock()) signal->notify();
    });
  });
  while (!stop.stop_requested()) co_await stopped->wait();
}

}  // namespace tailrace
