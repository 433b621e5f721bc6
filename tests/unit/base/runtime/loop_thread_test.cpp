#include "base/runtime/loop_thread.hpp"

#include <atomic>
#include <latch>
#include <vector>

#include <gtest/gtest.h>

namespace tailrace {
namespace {

TEST(LoopThread, CallsFromSeveralThreadsRunSideBySide) {
  constexpr int callers = 8;
  EventLoop loop;
  Signal arrival(loop);
  int arrived = 0;
  LoopThread thread(loop);
  const auto wait_for_all = [&]() -> Task<int> {
    ++arrived;
    arrival.notify();
    const Instant deadline = loop.now() + 20s;
    while (arrived < callers && loop.now() < deadline) co_await arrival.wait(deadline);
    co_return arrived;
  };
  std::vector<std::jthread> threads(callers);
  for (std::jthread& each : threads) each = std::jthread([&] { EXPECT_EQ(thread.call(wait_for_all), callers); });
}

TEST(LoopThread, WorkForTheCallerRunsOnItsThreadAndItsFailureComesBack) {
  EventLoop loop;
  LoopThread thread(loop);
  std::thread::id ran_on;
  const auto work = [&] {
    ran_on = std::this_thread::get_id();
    thread.call([&] { return loop.sleep(1ms); });  // The loop is not held up.
    throw std::range_error("from the work");
  };
  EXPECT_THROW(thread.call([&](BlockedCaller& caller) { return caller.run(work); }), std::range_error);
  EXPECT_EQ(ran_on, std::this_thread::get_id());
}

TEST(LoopThread, ACallFromTheLoopIsRefused) {
  EventLoop loop;
  LoopThread thread(loop);
  const auto call_again = [&]() -> Task<> { co_return thread.call([&] { return loop.sleep(1ms); }); };
  EXPECT_THROW(thread.call(call_again), Error);
}

TEST(LoopThread, DestructionWaitsForACallThatHasBegun) {
  EventLoop loop;
  std::latch begun(1);
  std::atomic<bool> finished = false;
  std::jthread caller;
  {
    LoopThread thread(loop);
    caller = std::jthread([&] {
      thread.call([&]() -> Task<> {
        begun.count_down();
        co_await loop.sleep(100ms);
        finished = true;
      });
    });
    begun.wait();
  }
  EXPECT_TRUE(finished);
}

TEST(LoopThread, AFailureOfTheLoopItselfReachesEveryCall) {
  EventLoop loop;
  LoopThread thread(loop);
  const auto break_loop = [&] {
    loop.mailbox()->post([] { throw std::bad_alloc(); });
    return loop.sleep(1h);
  };
  EXPECT_THROW(thread.call(break_loop), std::bad_alloc);
  EXPECT_THROW(thread.call([&] { return loop.sleep(1ms); }), std::bad_alloc);
}

}  // namespace
}  // namespace tailrace
