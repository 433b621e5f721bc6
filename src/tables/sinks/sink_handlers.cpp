// A sink as a consumer's handler. A batch goes from the control thread straight to the sink's, and no thread waits.
#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include "fleet/start_up.hpp"
#include "tables/sinks/sink_thread.hpp"

namespace tailrace::sinks {
namespace {

using detail::SinkThread;
using Job = std::function<Task<>()>;

/// It is given what the job threw, or null.
using Resume = std::function<void(std::exception_ptr)>;

/// The reply can arrive after the caller has been cancelled. It then finds `resume` gone.
Task<> run_and_reply(Job job, std::shared_ptr<Mailbox> caller, std::weak_ptr<Resume> resume) {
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

/// One run's use of a sink. Its stop does not affect other consumers of the same sink.
class SinkRun final : public consumer::RunHandlers {
 public:
  SinkRun(SinkThread& given, const consumer::RunContext& run) : sink(given), context(run), stopping_(run.loop) {}

  /// Runs the job on the sink's thread, and throws what it did. If the caller is cancelled, the job goes on until the
  /// session ends.
  Task<> call(SinkThread::Session& session, Job job) {
    std::exception_ptr failure;
    co_await suspend_until([&](std::coroutine_handle<> coroutine) {
      auto resume = std::make_shared<Resume>([&failure, coroutine](std::exception_ptr thrown) {
        failure = std::move(thrown);
        coroutine.resume();
      });
      sink.post([&session, task = run_and_reply(std::move(job), context.loop.mailbox(), resume)]() mutable {
        session.jobs.spawn(std::move(task));
      });
      return CancelHandle([owner = std::move(resume)] {});
    });
    if (failure) std::rethrow_exception(failure);
  }

  Task<> check() override {
    const Settings& settings = context.config.settings;
    const Logger log(context.config.log, settings.log_level);
    const auto session = sink.open_session();
    bool was_answered = false;
    const auto check_once = [&]() -> Task<> {
      const Job job = [&pipeline = sink.pipeline()] { return pipeline.check(); };
      const Result<> checked = co_await attempt(call(*session, job));
      if (checked) co_return;
      was_answered |= !checked.error().service_code().empty();
      throw Error(checked.error());
    };
    co_await fleet::retry_during_start_up(context.loop, log, settings.startup_timeout, check_once,
                                          [&] { return !was_answered; });
  }

  std::unique_ptr<consumer::ShardHandler> make_handler(consumer::Progress& progress) override;

  void request_stop(Duration patience) override {
    abandon_at_ = context.loop.now() + patience;
    stopping_.notify();
  }

  /// A stop does not wait long for a silent table or a hot key. What is not stored by then is not checkpointed.
  Task<> until_abandoned() {
    while (context.loop.now() < abandon_at_) co_await stopping_.wait(abandon_at_);
  }

  SinkThread& sink;
  const consumer::RunContext& context;

 private:
  Instant abandon_at_ = Instant::max();
  Signal stopping_;
};

/// What it sends to the sink's thread refers only to the session, which outlives all of that.
class SinkHandler final : public consumer::ShardHandler {
 public:
  explicit SinkHandler(SinkRun& run) : run_(run), session_(run.sink.open_session()), watching_(run.context.loop) {
    watching_.spawn(withdraw_when_abandoned());
  }

  Task<> process(Batch batch) override {
    Job job = [&writer = session_->writer, given = std::move(batch)] { return writer.process(given); };
    return race(run_.context.loop, run_.call(*session_, std::move(job)), fail_when_abandoned());
  }

  Task<> lease_lost() override {
    return run_.call(*session_, [&writer = session_->writer] { return writer.lease_lost(); });
  }

 private:
  Task<> fail_when_abandoned() {
    co_await run_.until_abandoned();
    throw Error(Errc::unavailable, "the stop came before its batch was stored, so that will be read again");
  }

  Task<> withdraw_when_abandoned() {
    co_await run_.until_abandoned();
    run_.sink.post([&session = *session_] {
      session.jobs.cancel();
      session.writer.abandon();
    });
  }

  SinkRun& run_;
  std::shared_ptr<SinkThread::Session> session_;
  TaskGroup watching_;
};

std::unique_ptr<consumer::ShardHandler> SinkRun::make_handler(consumer::Progress& /*progress*/) {
  return std::make_unique<SinkHandler>(*this);
}

}  // namespace
}  // namespace tailrace::sinks

std::unique_ptr<tailrace::consumer::RunHandlers> tailrace::detail::SinkThread::open(
    const consumer::RunContext& context) {
  return std::make_unique<sinks::SinkRun>(*this, context);
}
