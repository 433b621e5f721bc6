#include "tailrace/consumer.hpp"

#include <mutex>

#include "consumer/configure.hpp"
#include "consumer/delivery/pooled_handler.hpp"

namespace tailrace {
namespace {

using consumer::PooledHandler;
using consumer::Progress;
using WorkerRequest = std::function<void(consumer::Worker&)>;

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
  run([&handler] { return std::make_unique<consumer::FunctionProcessor>(std::ref(handler)); });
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
  const ScopeGuard on_exit([&] {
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
  fleet::check_stream_list(streams);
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
  Snapshot snapshot = state_->config.published->read(std::chrono::steady_clock::now());
  // Before the first run, no worker has filled these in.
  snapshot.application = state_->config.application;
  snapshot.worker_id = state_->config.worker_id;
  return snapshot;
}

ConsumerStats Consumer::stats() const { return state_->config.published->counters.read(); }

const std::string& Consumer::worker_id() const { return state_->config.worker_id; }

}  // namespace tailrace
