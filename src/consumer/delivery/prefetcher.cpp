#include "consumer/delivery/prefetcher.hpp"

#include "base/failures.hpp"

namespace tailrace::consumer {

Prefetcher::Prefetcher(const Context& context, HeldShard& shard, source::ShardReader& reader)
    : context_(context), shard_(shard), reader_(reader), reading_(context.runtime, [this](std::exception_ptr failure) {
        failure_ = std::move(failure);
        shard_.tenure.changed().notify();
      }) {
  reading_.spawn(keep_reading());
}

Prefetcher::~Prefetcher() {
  // A shard that cannot be read must go on counting as silent, from one reader to the next.
  if (!has_thrown_) shard_.stalls.end_read();
}

std::shared_ptr<source::Page> Prefetcher::take() {
  has_thrown_ = !page_;
  if (has_thrown_) std::rethrow_exception(failure_);
  shard_.tenure.changed().notify();
  return std::exchange(page_, nullptr);
}

Task<> Prefetcher::keep_reading() {
  for (; !shard_ended_; reader_.disconnect()) {
    if (shard_.reader.paused) shard_.stalls.end_read();
    co_await shard_.tenure.changed().until([this] { return !shard_.reader.paused; });
    co_await race(context_.runtime, read_pages(), until_interrupted());
  }
}

// A pause or a restart cancels this at whichever `co_await` it is in. The reader has already moved past a page that it
// returns, so the page must be in `page_` before the next `co_await`, or its records would be lost.
Task<> Prefetcher::read_pages() {
  while (!shard_ended_) {
    co_await shard_.tenure.changed().until([this] { return !page_; });
    shard_.stalls.begin_read();
    std::shared_ptr<source::Page> page = co_await reader_.next();
    check_invariant(page->memory.size() >= page->footprint(), "every page counts against the memory budget");
    page->read_at = context_.streams.service_time();
    shard_.stalls.end_read();
    shard_.reader.restart_wanted = false;
    shard_.lag.note_fetched(*page);
    shard_ended_ = page->ends_shard;
    page_ = std::move(page);
    shard_.tenure.changed().notify();
  }
}

Task<> Prefetcher::until_interrupted() {
  ReaderSwitch& reader = shard_.reader;
  reader.restart_wanted = false;
  co_await reader.flipped.until([&] { return reader.paused || reader.restart_wanted; });
}

}  // namespace tailrace::consumer
