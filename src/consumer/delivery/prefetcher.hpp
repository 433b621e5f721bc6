#pragma once

#include "base/runtime/task_group.hpp"
#include "consumer/monitoring/held_shard.hpp"

namespace tailrace::consumer {

/// Keeps one page ready behind the one that the handler has. It notifies the tenure's signal of each page or failure.
class Prefetcher {
 public:
  Prefetcher(const Context& context, HeldShard& shard, source::ShardReader& reader);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  bool is_ready() const { return page_ || failure_; }
  /// For when it is ready. Throws what the reader threw, once there is no page from before that.
  std::shared_ptr<source::Page> take();

 private:
  Task<> keep_reading();
  Task<> read_pages();
  Task<> until_interrupted();

  const Context& context_;
  HeldShard& shard_;
  source::ShardReader& reader_;
  std::shared_ptr<source::Page> page_;
  std::exception_ptr failure_;
  bool shard_ended_ = false;
  bool has_thrown_ = false;
  TaskGroup reading_;
};

}  // namespace tailrace::consumer
