#include "tailrace/batch.hpp"

#include <future>

#include "consumer/delivery/progress.hpp"

namespace tailrace {
namespace {

using consumer::Progress;
using Link = std::shared_ptr<detail::ProgressLink>;
using Request = std::function<Task<>(Progress&)>;

/// The message is dropped if the tenure is over by the time that the control thread gets it.
void post_to_progress(const Link& link, std::move_only_function<void(Progress&)> message) {
  link->mailbox->post([link, deliver = std::move(message)]() mutable {
    if (link->progress != nullptr) deliver(*link->progress);
  });
}

Task<> fulfil(Task<> work, std::promise<Result<>> outcome) { outcome.set_value(co_await attempt(std::move(work))); }

/// Blocks until the control thread has carried the request out. A tenure that ends first destroys the promise.
void call_progress(const Link& link, Request request) {
  std::promise<Result<>> promise;
  std::future<Result<>> future = promise.get_future();
  post_to_progress(link, [start = std::move(request), outcome = std::move(promise)](Progress& progress) mutable {
    progress.spawn(fulfil(start(progress), std::move(outcome)));
  });
  try {
    if (const Result<> result = future.get(); !result) throw Error(result.error());
  } catch (const std::future_error&) {
    throw Error(Errc::lease_lost, "this worker no longer holds the lease of " + link->shard.shard_id);
  }
}

}  // namespace

Ack& Ack::operator=(Ack other) noexcept {
  std::swap(link_, other.link_);
  std::swap(batch_, other.batch_);
  return *this;
}

Ack::~Ack() {
  if (link_) post_to_progress(link_, [batch = batch_](Progress& progress) { progress.reject(batch); });
}

void Ack::acknowledge() {
  if (link_)
    post_to_progress(std::exchange(link_, nullptr),
                     [batch = batch_](Progress& progress) { progress.acknowledge(batch); });
}

void Checkpointer::checkpoint() const {
  call_progress(link_, [batch = batch_, end = end_](Progress& progress) {
    return batch == Progress::every_batch ? progress.checkpoint_every_batch() : progress.checkpoint(end, batch);
  });
}

void Checkpointer::checkpoint(const Position& position) const {
  call_progress(link_, [position, batch = batch_](Progress& progress) { return progress.checkpoint(position, batch); });
}

void Checkpointer::prepare(const PreparedCheckpoint& prepared) const {
  call_progress(link_, [prepared, batch = batch_](Progress& progress) { return progress.prepare(prepared, batch); });
}

Batch::Batch(std::shared_ptr<detail::Delivery> delivery)
    : delivery_(std::move(delivery)), records_(delivery_->records) {}

const ShardInfo& Batch::shard() const { return delivery_->link->shard; }

std::chrono::milliseconds Batch::behind_latest() const { return delivery_->behind_latest; }

Ack Batch::defer() const {
  auto expected = detail::Delivery::Stage::in_handler;
  if (!delivery_->stage.compare_exchange_strong(expected, detail::Delivery::Stage::deferred)) {
    // Its shard has gone meanwhile, which is no mistake of the caller's. It will be read again.
    if (delivery_->is_pulled && expected == detail::Delivery::Stage::returned) return {};
    throw Error(Errc::invalid_argument, "a batch can be deferred only once, and only before its handler returns");
  }
  return {delivery_->link, delivery_->id};
}

Checkpointer Batch::checkpointer() const { return {delivery_->link, delivery_->id, delivery_->end}; }

}  // namespace tailrace
