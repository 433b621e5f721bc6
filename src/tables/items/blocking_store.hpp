#pragma once

#include <mutex>

#include "base/runtime/event_loop.hpp"
#include "tables/items/store.hpp"

namespace tailrace::items {

/// A Store with a loop of its own, which each caller turns in turn.
struct BlockingStore {
  explicit BlockingStore(ItemStoreOptions options)
      : access(aws::resolve_access(options.aws)), log(options.log), store(dynamodb, s3, std::move(options), access) {}

  template <class T>
  T run(Task<T> task) {
    const std::scoped_lock lock(mutex);
    return loop.run(std::move(task));
  }

  std::mutex mutex;
  aws::Access access;
  Logger log;
  EventLoop loop{{.compute_threads = 1, .blocking_io_threads = 1, .ca_bundle = access.ca_bundle}};
  aws::Client dynamodb{loop, access, aws::dynamodb, {log}};
  aws::Client s3{loop, access, aws::s3, {log}};
  Store store;
};

}  // namespace tailrace::items
