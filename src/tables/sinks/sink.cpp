// The public sinks: a pipeline on a thread of its own.
#include "tailrace/sink.hpp"

#include <thread>

#include "base/environment.hpp"
#include "base/resources.hpp"
#include "base/runtime/event_loop.hpp"
#include "tables/sinks/dynamodb_destination.hpp"
#include "tables/sinks/keyspaces_destination.hpp"
#include "tables/sinks/submissions.hpp"

namespace tailrace {

class detail::SinkThread {
 public:
  using Make = std::function<std::unique_ptr<sinks::Pipeline>(EventLoop&)>;

  SinkThread(const std::string& ca_bundle, const Make& make)
      : loop_({.compute_threads = 2, .handler_threads = 0, .ca_bundle = ca_bundle, .start_threads_at_once = true}),
        pipeline_(make(loop_)),
        submissions_(loop_, *pipeline_),
        stop_(loop_),
        calls_(loop_),
        thread_(start_thread([this] { loop_.run(stop_.until([this] { return stopping_; })); })) {}
  SinkThread(const SinkThread&) = delete;
  SinkThread& operator=(const SinkThread&) = delete;
  ~SinkThread() {
    post([this] {
      stopping_ = true;
      stop_.notify();
    });
  }

  void post(Callback callback) { loop_.mailbox()->post(std::move(callback)); }
  /// For the sink's thread only.
  sinks::Submissions& submissions() { return submissions_; }

  /// Blocks until the task that `start` makes has ended on the sink's thread, and throws what it did.
  void await(const std::function<Task<>(sinks::Pipeline&)>& start) {
    std::promise<Result<>> promise;
    std::future<Result<>> future = promise.get_future();
    post([&, outcome = std::move(promise)]() mutable { calls_.spawn(answer(start, std::move(outcome))); });
    if (const Result<> result = future.get(); !result) throw Error(result.error());
  }

  template <class Question>
  auto ask(Question question) {
    std::invoke_result_t<Question, sinks::Pipeline&> value;
    await([&](sinks::Pipeline& pipeline) -> Task<> {
      value = std::invoke(question, pipeline);
      co_return;
    });
    return value;
  }

 private:
  Task<> answer(const std::function<Task<>(sinks::Pipeline&)>& start, std::promise<Result<>> outcome) {
    try {
      outcome.set_value(co_await attempt(start(*pipeline_)));
    } catch (const std::exception&) {
      outcome.set_exception(std::current_exception());
    }
  }

  EventLoop loop_;
  std::unique_ptr<sinks::Pipeline> pipeline_;
  sinks::Submissions submissions_;
  bool stopping_ = false;
  Signal stop_;
  TaskGroup calls_;
  std::jthread thread_;
};

namespace {

using detail::SinkThread;
using sinks::Pipeline;

class SinkProcessor final : public Processor {
 public:
  explicit SinkProcessor(std::shared_ptr<SinkThread> thread)
      : thread_(std::move(thread)), handler_(thread_->ask([](Pipeline& pipeline) { return pipeline.handler(true); })) {}
  SinkProcessor(const SinkProcessor&) = delete;
  SinkProcessor& operator=(const SinkProcessor&) = delete;
  ~SinkProcessor() override {
    thread_->post([handler = std::move(handler_)]() mutable { handler.reset(); });
  }

  void process(const Batch& batch) override {
    thread_->await([&](Pipeline&) { return handler_->process(batch); });
  }
  void lease_lost() override {
    thread_->await([&](Pipeline&) { return handler_->lease_lost(); });
  }

 private:
  std::shared_ptr<SinkThread> thread_;
  std::unique_ptr<consumer::ShardHandler> handler_;
};

std::shared_ptr<SinkThread> start_dynamodb(const DynamoDbSinkOptions& options) {
  const aws::Access access = aws::resolve_access(options.store.aws);
  return std::make_shared<SinkThread>(access.ca_bundle,
                                      [&](EventLoop& loop) { return sinks::dynamodb_pipeline(loop, access, options); });
}

}  // namespace

std::unique_ptr<Processor> Sink::operator()() const { return std::make_unique<SinkProcessor>(thread_); }

void Sink::write(const Batch& batch) const {
  thread_->await([&](Pipeline& pipeline) { return pipeline.write(sinks::parcel_of(batch)); });
}

std::future<void> Sink::submit(const ShardInfo& shard, std::span<const Record> records) const {
  const auto copies = std::make_shared<sinks::RecordCopies>(records);
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  auto report = [outcome = std::move(promise)](const Result<>& result) mutable {
    result ? outcome.set_value() : outcome.set_exception(std::make_exception_ptr(result.error()));
  };
  thread_->await([&](Pipeline&) { return thread_->submissions().submit(shard, copies, std::move(report)); });
  return future;
}

SinkStats Sink::stats() const { return thread_->ask(&Pipeline::stats); }

std::vector<Metric> Sink::metrics() const { return thread_->ask(&Pipeline::metrics); }

DynamoDbSink::DynamoDbSink(const DynamoDbSinkOptions& options) : Sink(start_dynamodb(options)) {}

ItemStoreUsage DynamoDbSink::usage() const { return thread().ask(sinks::dynamodb_usage); }

KeyspacesSink::KeyspacesSink(const KeyspacesSinkOptions& options)
    : Sink(std::make_shared<SinkThread>(environment_variable("AWS_CA_BUNDLE").value_or(""),
                                        [&](EventLoop& loop) { return sinks::keyspaces_pipeline(loop, options); })) {}

}  // namespace tailrace
