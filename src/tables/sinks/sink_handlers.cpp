// A sink as a consumer's handler. A batch goes from the control thread straight to the sink's, and no thread waits.
#include <memory>
#include <utility>

#include "consumer/delivery/pooled_handler.hpp"
#include "fleet/start_up.hpp"
#include "tables/sinks/sink_thread.hpp"

namespace tailrace::sinks {
namespace {

using detail::SinkThread;

/// One run's use of a sink. Its stop does not affect other consumers of the same sink.
class SinkRun final : public consumer::RunHandlers {
 public:
  SinkRun(SinkThread& given, const consumer::RunContext& run) : sink(given), context(run), stopping_(run.loop) {}

  Task<> check() override {
    const Settings& settings = context.config.settings;
    const Logger log(context.config.log, settings.log_level);
    const auto session = sink.open_session();
    bool was_answered = false;
    const auto check_once = [&]() -> Task<> {
      const SinkThread::Job job = [&pipeline = sink.pipeline()] { return pipeline.check(); };
      const Result<> checked = co_await attempt(sink.call(context.loop, *session, job));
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
    EventLoop& loop = run_.context.loop;
    SinkThread::Job job = [&writer = session_->writer, given = std::move(batch)] { return writer.process(given); };
    return race(loop, run_.sink.call(loop, *session_, std::move(job)), fail_when_abandoned());
  }

  Task<> lease_lost() override {
    return run_.sink.call(run_.context.loop, *session_, [&writer = session_->writer] { return writer.lease_lost(); });
  }

  Task<> dead_letter(Batch batch, std::string failure) override {
    return consumer::send_dead_letter(run_.context.loop, run_.context.dead_letter, std::move(batch),
                                      std::move(failure));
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
