#include "consumer/delivery/batch_queue.hpp"

#include <stdexcept>
#include <utility>

#include "base/runtime/backoff.hpp"
#include "base/runtime/task_group.hpp"
#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {
namespace {

using detail::Offer;
using Ending = PulledBatch::Ending;

class PullHandler final : public ShardHandler {
 public:
  PullHandler(const RunContext& context, BatchQueue& queue, Progress& progress)
      : context_(context), queue_(queue), progress_(progress), changed_(context.loop), watching_(context.loop) {
    watching_.spawn(follow_tenure());
  }

  Task<> process(Batch batch) override {
    detail::Delivery::of(batch).is_pulled = true;
    return offer_until_finished(std::move(batch), Ending::none);
  }

  Task<> shard_ended() override {
    if (has_unfinished_work()) co_await offer_until_finished(empty_batch(), Ending::shard_ended);
    progress_.check_end_is_asked_for();
  }

  Task<> shutdown_requested() override {
    if (has_unfinished_work()) co_await offer_once(empty_batch(), Ending::shutdown_requested);
  }

 private:
  Task<> follow_tenure() {
    co_await progress_.until_leaving();
    is_leaving_ = true;
    changed_.notify();
    co_await progress_.until_lease_lost();
    is_lost_ = true;
    changed_.notify();
  }

  bool has_unfinished_work() const { return progress_.owes_last_checkpoint() || !progress_.all_answered(); }

  /// Its checkpointer covers every batch, as that of a Processor's ending does.
  Batch empty_batch() const {
    auto delivery = std::make_shared<detail::Delivery>();
    delivery->link = progress_.link();
    delivery->id = Progress::every_batch;
    delivery->report = std::make_shared<SharedBatchReport>();
    return Batch(std::move(delivery));
  }

  // A dropped batch is offered again from here, and not by throwing. A throw would count as an attempt, so that with
  // `onHandlerFailure=skip` a mere `break` in the caller's loop could skip a record.
  Task<> offer_until_finished(Batch batch, Ending ending) {
    for (Backoff backoff = handler_backoff(context_.config.settings);;) {
      const Offer::Answer answer = co_await offer_once(batch, ending);
      if (answer == Offer::Answer::finished) co_return;
      co_await changed_.until([this] { return is_leaving_; }, context_.loop.now() + backoff.next(context_.loop));
      if (is_leaving_) throw TooLate();
      if (answer != Offer::Answer::dropped) continue;
      context_.log.warning("a batch of {} was dropped unacknowledged, so it is handed out again",
                           progress_.shard().shard_id);
    }
  }

  /// Throws if the caller fails the batch.
  Task<Offer::Answer> offer_once(Batch batch, Ending ending) {
    const auto offer = std::make_shared<Offer>(std::move(batch), ending);
    offer->answered = &changed_;
    const auto place = queue_.add(offer);
    const ScopeGuard on_exit([&] {
      offer->answered = nullptr;
      queue_.remove(place);
    });
    // A handoff or a stop waits for a batch that the caller has, but not for the caller to come and take one.
    if (ending != Ending::shutdown_requested) {
      co_await changed_.until([&] { return offer->answer || is_leaving_; });
      queue_.withdraw(place);
    }
    co_await changed_.until([&] { return offer->answer || is_lost_; });
    if (offer->answer == Offer::Answer::failed) throw std::runtime_error(offer->failure);
    co_return offer->answer.value_or(Offer::Answer::withdrawn);
  }

  const RunContext& context_;
  BatchQueue& queue_;
  Progress& progress_;
  bool is_leaving_ = false;
  bool is_lost_ = false;
  Signal changed_;
  TaskGroup watching_;
};

}  // namespace

std::unique_ptr<RunHandlers> BatchQueue::open(const RunContext& context) {
  return handlers_made_by(
      [&context, this](Progress& progress) { return std::make_unique<PullHandler>(context, *this, progress); });
}

BatchQueue::Place BatchQueue::add(std::shared_ptr<Offer> offer) {
  const std::scoped_lock lock(mutex_);
  const auto place = waiting_.insert(waiting_.end(), std::move(offer));
  if (is_closed_) (*place)->reply(Offer::Answer::withdrawn);
  added_.notify_one();
  if (wake_) wake_();
  return place;
}

void BatchQueue::on_added(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  wake_ = std::move(wake);
  if (wake_) wake_();
}

void BatchQueue::mark_taken(Place place) {
  (*place)->is_taken = true;
  taken_.splice(taken_.end(), waiting_, place);
}

void BatchQueue::withdraw(Place place) {
  const std::scoped_lock lock(mutex_);
  if ((*place)->is_taken) return;
  mark_taken(place);
  (*place)->reply(Offer::Answer::withdrawn);
}

void BatchQueue::remove(Place place) {
  const std::scoped_lock lock(mutex_);
  ((*place)->is_taken ? taken_ : waiting_).erase(place);
}

std::shared_ptr<Offer> BatchQueue::take(Instant deadline) {
  std::unique_lock lock(mutex_);
  const auto has_offer = [this] { return !waiting_.empty() && !is_closed_; };
  // The kernel lets even a wait with no time left sleep a little, which an event loop's caller must not.
  if (std::chrono::steady_clock::now() < deadline) added_.wait_until(lock, deadline, has_offer);
  if (!has_offer()) return nullptr;
  mark_taken(waiting_.begin());
  return taken_.back();
}

void BatchQueue::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  for (const auto* offers : {&waiting_, &taken_}) {
    for (const std::shared_ptr<Offer>& offer : *offers) offer->reply(Offer::Answer::withdrawn);
  }
}

}  // namespace tailrace::consumer

void tailrace::detail::Offer::reply(Answer given, std::string reason) {
  Delivery::of(batch).link->mailbox->post([self = shared_from_this(), given, text = std::move(reason)] {
    if (self->answer || self->answered == nullptr) return;
    self->answer = given;
    self->failure = text;
    self->answered->notify();
  });
}
