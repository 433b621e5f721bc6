#include "tailrace/consumer.hpp"

#include <mutex>

#include "consumer/configure.hpp"

namespace tailrace {
namespace {

using consumer::Progress;
using WorkerRequest = std::function<void(consumer::Worker&)>;

/// Runs an application's Processor on the handler threads.
class PooledHandler final : public consumer::ShardHandler {
 public:
  struct Application {
    ProcessorFactory make_processor;
    DeadLetterCallback dead_letter;
  };

  PooledHandler(Runtime& runtime, const Progress& progress, std::shared_ptr<const Application> application)
      : runtime_(runtime),
        shard_(progress.shard()),
        checkpointer_(progress.link(), Progress::every_batch),
        application_(std::move(application)) {}

  Task<> initialize() override {
    if (!processor_) {
      auto make = [application = application_] { return application->make_processor(); };
      processor_ = co_await runtime_.offload(Pool::handlers, std::move(make));
    }
    if (!processor_) throw Error(Errc::invalid_argument, "the processor factory returned null");
    co_await call(&Processor::initialize, shard_);
  }
  Task<> process(Batch batch) override { return call(&Processor::process, std::move(batch)); }
  Task<> shard_ended() override { return call(&Processor::shard_ended, checkpointer_); }
  Task<> shutdown_requested() override { return call(&Processor::shutdown_requested, checkpointer_); }
  Task<> lease_lost() override { return call(&Processor::lease_lost); }
  Task<> dead_letter(Batch batch, std::string failure) override {
    return runtime_.offload(Pool::handlers, [=, application = application_] {
      application->dead_letter(batch.shard(), batch.front(), failure);
    });
  }

 private:
  Task<> call(auto method, auto... arguments) {
    return runtime_.offload(Pool::handlers,
                            [=, processor = processor_] { std::invoke(method, *processor, arguments...); });
  }

  Runtime& runtime_;
  ShardInfo shard_;
  Checkpointer checkpointer_;
  std::shared_ptr<const Application> application_;
  std::shared_ptr<Processor> processor_;
};

class HandlerProcessor final : public Processor {
 public:
  explicit HandlerProcessor(const BatchHandler& handler) : handler_(handler) {}
  void process(const Batch& batch) override { handler_(batch); }

 private:
  const BatchHandler& handler_;
};

std::pair<std::string, std::string> shard_named(std::string_view stream, std::string_view shard_id) {
  return {std::string(kinesis::stream_name_of(stream)), std::string(shard_id)};
}

}  // namespace

struct Consumer::State {
  void change_pauses(const std::function<void(consumer::Pauses&)>& change) {
    const std::scoped_lock lock(mutex);
    change(config.pauses);
    if (tell_worker) tell_worker([pauses = config.pauses](consumer::Worker& worker) { worker.set_pauses(pauses); });
  }

  consumer::WorkerConfig config;
  DeadLetterCallback dead_letter;

  std::mutex mutex;
  bool stop_requested = false;
  /// Set while `run` is running.
  std::function<void(WorkerRequest)> tell_worker;
};

Consumer::Consumer(const ConsumerOptions& options)
    : state_(std::make_unique<State>(consumer::configure(options), options.dead_letter)) {}
Consumer::Consumer(Consumer&&) noexcept = default;
Consumer& Consumer::operator=(Consumer&&) noexcept = default;
Consumer::~Consumer() = default;

void Consumer::run(BatchHandler handler) {
  run([&handler] { return std::make_unique<HandlerProcessor>(handler); });
}

void Consumer::run(ProcessorFactory factory) {
  EventLoop loop(consumer::loop_options_for(state_->config));
  const auto application = std::make_shared<const PooledHandler::Application>(std::move(factory), state_->dead_letter);
  std::unique_lock lock(state_->mutex);
  consumer::Worker worker(loop, state_->config, [&](Progress& progress) {
    return std::make_unique<PooledHandler>(loop, progress, application);
  });
  if (state_->tell_worker) throw Error(Errc::invalid_argument, "this consumer is already running");
  if (std::exchange(state_->stop_requested, false)) return;
  state_->tell_worker = [&](WorkerRequest request) { loop.mailbox()->post([&worker, request] { request(worker); }); };
  lock.unlock();
  const Pending on_exit([&] {
    lock.lock();
    state_->tell_worker = nullptr;
    lock.unlock();
  });
  loop.run(worker.run());
}

void Consumer::stop() {
  const std::scoped_lock lock(state_->mutex);
  if (state_->tell_worker) {
    state_->tell_worker(&consumer::Worker::request_stop);
  } else {
    state_->stop_requested = true;
  }
}

void Consumer::set_streams(std::vector<StreamOptions> streams) {
  if (!state_->config.stream.empty())
    throw Error(Errc::invalid_argument, "this consumer has a single stream", "make it with ConsumerOptions::streams");
  coordination::check_stream_list(streams);
  const std::scoped_lock lock(state_->mutex);
  if (state_->tell_worker) state_->tell_worker([streams](consumer::Worker& worker) { worker.set_streams(streams); });
  state_->config.streams = std::move(streams);
}

void Consumer::pause() {
  state_->change_pauses([](consumer::Pauses& pauses) { pauses.everything = true; });
}

void Consumer::resume() {
  state_->change_pauses([](consumer::Pauses& pauses) { pauses.everything = false; });
}

void Consumer::pause(std::string_view stream, std::string_view shard_id) {
  state_->change_pauses([&](consumer::Pauses& pauses) { pauses.shards.insert(shard_named(stream, shard_id)); });
}

void Consumer::resume(std::string_view stream, std::string_view shard_id) {
  state_->change_pauses([&](consumer::Pauses& pauses) { pauses.shards.erase(shard_named(stream, shard_id)); });
}

Snapshot Consumer::snapshot() const {
  Snapshot snapshot = state_->config.board->read(std::chrono::steady_clock::now());
  // Before the first run, no worker has filled these in.
  snapshot.application = state_->config.application;
  snapshot.worker_id = state_->config.worker_id;
  return snapshot;
}

ConsumerStats Consumer::stats() const { return state_->config.board->counters.read(); }

const std::string& Consumer::worker_id() const { return state_->config.worker_id; }

}  // namespace tailrace
