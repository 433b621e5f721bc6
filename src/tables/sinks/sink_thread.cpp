#include "tables/sinks/sink_thread.hpp"

#include <exception>
#include <utility>

namespace tailrace::detail {
namespace {

/// It is given what the job threw, or null.
using Resume = std::function<void(std::exception_ptr)>;

/// The reply can arrive after the caller has been cancelled. It then finds `resume` gone.
Task<> run_and_reply(SinkThread::Job job, std::shared_ptr<Mailbox> caller, std::weak_ptr<Resume> resume) {
  std::exception_ptr failure;
  try {
    co_await job();
  } catch (...) {
    failure = std::current_exception();
  }
  caller->post([resume, thrown = std::move(failure)]() mutable {
    if (const auto wanted = resume.lock()) (*wanted)(std::move(thrown));
  });
}

}  // namespace

SinkThread::SinkThread(const std::string& ca_bundle,
                       const std::function<std::unique_ptr<sinks::Pipeline>(EventLoop&)>& make)
    : loop_({.compute_threads = 2, .handler_threads = 0, .ca_bundle = ca_bundle, .start_threads_at_once = true}),
      pipeline_(make(loop_)),
      submissions_(loop_, *pipeline_) {
  call([]() -> Task<> { co_return; });  // The first call starts the thread.
}

std::shared_ptr<SinkThread::Session> SinkThread::open_session() {
  const auto release = [self = shared_from_this()](Session* session) {
    self->post([last = std::unique_ptr<Session>(session)] {});
  };
  return {new Session{sinks::ShardWriter(*pipeline_), TaskGroup(loop_)}, release};
}

Task<> SinkThread::call(Runtime& caller, Session& session, Job job) {
  std::exception_ptr failure;
  co_await suspend_until([&](std::coroutine_handle<> coroutine) {
    auto resume = std::make_shared<Resume>([&failure, coroutine](std::exception_ptr thrown) {
      failure = std::move(thrown);
      coroutine.resume();
    });
    post([&session, task = run_and_reply(std::move(job), caller.mailbox(), resume)]() mutable {
      session.jobs.spawn(std::move(task));
    });
    return CancelHandle([owner = std::move(resume)] {});
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tailrace::detail
