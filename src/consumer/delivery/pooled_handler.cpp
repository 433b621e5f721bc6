#include "consumer/delivery/pooled_handler.hpp"

namespace tailrace::consumer {

// The processor's destructor may block, or join a thread that waits for the control thread, so it must not run here.
// It goes to the pool inside work that is cancelled at once, which a handler thread then destroys.
PooledHandler::~PooledHandler() {
  if (!processor_) return;
  const CancelHandle withdrawn = runtime_.start_work(Pool::handlers, [last = std::move(processor_)] {}, [] {});
}

Task<> PooledHandler::initialize() {
  if (!processor_) {
    auto make = [factory = make_processor_] { return (*factory)(); };
    processor_ = co_await runtime_.offload(Pool::handlers, std::move(make));
  }
  if (!processor_) throw Error(Errc::invalid_argument, "the processor factory returned null");
  auto call = [processor = processor_, shard = progress_.shard()] { processor->initialize(shard); };
  co_await runtime_.offload(Pool::handlers, std::move(call));
}

Task<> PooledHandler::process(Batch batch) {
  return progress_.offload_while_held(
      [processor = processor_, given = std::move(batch)] { processor->process(given); });
}

Task<> PooledHandler::shard_ended() {
  auto call = [processor = processor_, given = checkpointer()] { processor->shard_ended(given); };
  co_await progress_.offload_while_held(std::move(call));
  progress_.check_end_is_asked_for();
}

Task<> PooledHandler::shutdown_requested() {
  return runtime_.offload(Pool::handlers,
                          [processor = processor_, given = checkpointer()] { processor->shutdown_requested(given); });
}

Task<> PooledHandler::lease_lost() {
  return runtime_.offload(Pool::handlers, [processor = processor_] { processor->lease_lost(); });
}

ProcessorFactory processors_calling(BatchHandler handler) {
  struct Caller final : Processor {
    explicit Caller(std::shared_ptr<BatchHandler> given) : shared(std::move(given)) {}
    void process(const Batch& batch) override { (*shared)(batch); }
    std::shared_ptr<BatchHandler> shared;
  };
  return [shared = std::make_shared<BatchHandler>(std::move(handler))] { return std::make_unique<Caller>(shared); };
}

}  // namespace tailrace::consumer
