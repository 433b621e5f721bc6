#include "consumer/batch_reader.hpp"

#include <algorithm>
#include <utility>

namespace tailrace {
namespace {

/// How often a caller that waits for a batch looks whether the run is over.
constexpr Duration end_check_interval = 100ms;

using detail::Offer;

/// The lease can run out while the control thread is held up, so this goes by the clock and not by what that knows.
bool is_still_wanted(const Offer& offer, const consumer::Run& run) {
  if (offer.ending == PulledBatch::Ending::none && run.stop_token().stop_requested()) return false;
  return std::chrono::steady_clock::now() < detail::Delivery::of(offer.batch).link->held_until->load();
}

}  // namespace

PulledBatch::PulledBatch(std::shared_ptr<Offer> offer)
    : Batch(offer->batch), offer_(std::move(offer)), ending_(offer_->ending) {}

PulledBatch& PulledBatch::operator=(PulledBatch other) noexcept {
  std::swap<Batch>(*this, other);
  std::swap(offer_, other.offer_);
  std::swap(ending_, other.ending_);
  return *this;
}

// A function that took this as a plain Batch may have deferred it. Then its Ack decides.
PulledBatch::~PulledBatch() {
  if (!offer_) return;
  const bool is_deferred = detail::Delivery::of(*this).stage == detail::Delivery::Stage::deferred;
  offer_->reply(is_deferred ? Offer::Answer::finished : Offer::Answer::dropped);
}

void PulledBatch::acknowledge() {
  if (offer_) std::exchange(offer_, nullptr)->reply(Offer::Answer::finished);
}

Ack PulledBatch::defer() {
  if (!offer_) throw Error(Errc::invalid_argument, "this batch has already been acknowledged, deferred or failed");
  Ack ack = Batch::defer();
  std::exchange(offer_, nullptr)->reply(Offer::Answer::finished);
  return ack;
}

void PulledBatch::fail(std::string reason) {
  if (offer_) std::exchange(offer_, nullptr)->reply(Offer::Answer::failed, std::move(reason));
}

BatchReader::State::~State() {
  queue->close();
  background->stop_quietly();
}

bool BatchReader::State::has_ended_by(Instant deadline) {
  try {
    if (!background->has_ended_by(deadline)) return false;
  } catch (...) {
    ended = true;
    throw;
  }
  return ended = true;
}

BatchReader::BatchReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
BatchReader::BatchReader(BatchReader&&) noexcept = default;
BatchReader& BatchReader::operator=(BatchReader&&) noexcept = default;
BatchReader::~BatchReader() = default;

std::optional<PulledBatch> BatchReader::next() { return next(std::chrono::milliseconds::max()); }

std::optional<PulledBatch> BatchReader::next(std::chrono::milliseconds timeout) {
  const Instant deadline = consumer::deadline_after(timeout);
  for (;;) {
    const Instant now = std::chrono::steady_clock::now();
    if (state_->has_ended_by(now)) return std::nullopt;
    std::shared_ptr<Offer> offer = state_->queue->take(std::min<Instant>(deadline, now + end_check_interval));
    if (offer && is_still_wanted(*offer, state_->background->run())) return PulledBatch(std::move(offer));
    if (offer) {
      offer->reply(Offer::Answer::withdrawn);
    } else if (std::chrono::steady_clock::now() >= deadline) {
      return std::nullopt;
    }
  }
}

bool BatchReader::ended() const { return state_->ended; }

void BatchReader::on_ready(std::function<void()> wake) { state_->queue->on_added(std::move(wake)); }

void BatchReader::close() {
  state_->queue->close();
  state_->background->run().request_stop();
  state_->has_ended_by(Instant::max());
}

}  // namespace tailrace
