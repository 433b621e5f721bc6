#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "simulation/producer/write_ledger.hpp"

namespace tailrace::simulation {

/// A test's stream, with helpers for the producers that write to it.
struct ProducerTest : testing::Test {
  Stream& create(size_t shards) { return cloud.kinesis.create_stream(stream_name, shards); }

  /// Some key that the shard takes, and another for each `variant`.
  std::string key_of_shard(size_t shard, size_t variant = 0) {
    for (size_t attempt = 0;; ++attempt) {
      std::string key = fmt::format("{}-{}", variant, attempt);
      if (cloud.kinesis.stream(stream_name).shard_for(hash_of(key)).number == shard) return key;
    }
  }

  void spoil(std::string_view operation, Fault fault) {
    cloud.network.choose_fault = [=](const Call& call) { return call.operation == operation ? fault : Fault::none; };
  }
  void heal() { cloud.network.choose_fault = nullptr; }

  /// Calls `send` until it returns false, again and again for this long.
  void keep_full(Duration duration, const std::function<bool()>& send) {
    for (const Duration end = cloud.world.now() + duration; cloud.world.now() < end; cloud.world.run_for(20ms)) {
      while (send()) {
      }
    }
  }
  std::string new_key() { return fmt::format("k{:07}", keys_made++); }

  Cloud cloud;
  size_t keys_made = 0;
};

/// What `call` throws.
inline std::optional<Error> error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

inline std::string message_of(const std::function<void()>& call) {
  const std::optional<Error> error = error_of(call);
  return error ? error->what() : "nothing was thrown";
}

}  // namespace tailrace::simulation
