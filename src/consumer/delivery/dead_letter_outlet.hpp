#pragma once

#include <memory>
#include <string>

#include "source/dead_letters/place.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// Where a worker's dead letters go, whatever its handler: the place that `deadLetters` names, the application's
/// callback, or both.
class DeadLetterOutlet {
 public:
  DeadLetterOutlet(Runtime& runtime, source::DeadLetterPlace place, DeadLetterCallback callback)
      : runtime_(runtime),
        place_(std::move(place)),
        callback_(std::make_shared<const DeadLetterCallback>(std::move(callback))) {}

  Task<> check() { return place_.check(); }

  /// Takes a batch of one record.
  Task<> send(Batch batch, std::string failure) {
    if (place_.exists()) {
      const source::DeadLetter letter(batch.shard(), batch.front(), failure);
      co_await place_.keep(letter);
    }
    auto call = [callback = callback_, batch, failure] { (*callback)(batch.shard(), batch.front(), failure); };
    if (*callback_) co_await runtime_.offload(Pool::handlers, std::move(call));
  }

 private:
  Runtime& runtime_;
  source::DeadLetterPlace place_;
  /// Shared with the handler thread, which can outlast the worker.
  std::shared_ptr<const DeadLetterCallback> callback_;
};

}  // namespace tailrace::consumer
