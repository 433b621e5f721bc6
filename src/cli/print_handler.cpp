#include "cli/print_handler.hpp"

#include <algorithm>

#include <unistd.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::cli {
namespace {

// Nothing signals that a pipe has been emptied, so we look again and again.
constexpr Duration shortest_output_pause = 1ms;
constexpr Duration longest_output_pause = 50ms;
/// A batch that its reader is slow to take is checkpointed in parts, this often.
constexpr Duration partial_checkpoint_interval = 1s;

std::string to_json(const ShardInfo& shard, const Record& record) {
  JsonWriter line;
  line.begin_object().member("stream", shard.stream).member("shardId", shard.shard_id);
  line.member("sequenceNumber", record.sequence_number()).member("subSequenceNumber", record.sub_sequence_number());
  // A key inside an aggregate is whatever bytes its producer put there.
  line.member("partitionKey", to_valid_utf8(record.partition_key()));
  line.member("approximateArrivalTimestamp", epoch_millis(record.arrival_time()));
  return line.key("data").base64(record.data()).end_object().take();
}

}  // namespace

Printer::Printer(Runtime& runtime, PrintOptions options, std::function<void(std::error_code)> on_failure)
    : runtime_(runtime),
      options_(options),
      on_failure_(std::move(on_failure)),
      output_(std::make_shared<Output>(STDOUT_FILENO, options.checkpoints)) {}

void Printer::stop(Duration patience) {
  *stopped_ = true;
  patience_ = patience;
  taken_at_ = runtime_.now();
}

bool Printer::has_lost_patience() {
  if (!*stopped_) return false;
  if (const uint64_t taken = output_->taken(); std::exchange(taken_, taken) != taken) taken_at_ = runtime_.now();
  return runtime_.now() - taken_at_ >= patience_;
}

void Printer::advance_soon() {
  if (advancing_) return;
  advancing_ =
      runtime_.start_work(Pool::handlers, [output = output_] { output->advance(); }, [this] { advancing_.reset(); });
}

PrintHandler::PrintHandler(Printer& printer, consumer::Progress& progress)
    : printer_(printer),
      progress_(progress),
      printed_(printer.runtime_),
      looked_(printer.runtime_),
      tasks_(printer.runtime_) {
  tasks_.spawn(abandon_with_lease());
  tasks_.spawn(follow_output());
}

Task<> PrintHandler::abandon_with_lease() {
  co_await progress_.until_lease_lost();
  *abandoned_ = true;
}

Task<> PrintHandler::process(Batch batch) {
  if (batch.empty()) co_return;
  const auto lines = std::make_shared<Lines>(std::vector<uint64_t>(batch.size()));
  if (batches_.empty()) checkpoint_due_ = printer_.runtime_.now() + partial_checkpoint_interval;
  batches_.push_back({batch, batch.defer(), progress_.newest_batch(), lines});
  printed_.notify();

  const auto print = [batch, lines, format = printer_.options_.format, output = printer_.output_,
                      stopped = printer_.stopped_, abandoned = abandoned_] {
    const auto cancelled = [&] { return *stopped || *abandoned || output->failure(); };
    size_t count = 0;
    for (const Record& record : batch) {
      if (cancelled()) break;
      lines->ends[count] = format == OutputFormat::json ? output->add_line(to_json(batch.shard(), record))
                                                        : output->add_line(record.data());
      lines->count.store(++count, std::memory_order_release);
      if (output->is_full() && !output->flush(cancelled)) return;
    }
    output->flush(cancelled);
  };
  co_await progress_.offload_while_held(print);
  if (!batches_.empty()) batches_.back().printed = true;
  pause_ = {};
  printed_.notify();

  if (printer_.options_.read_ahead) co_return;
  co_await looked_.until([&] {
    return batches_.empty() || *printer_.stopped_ || *abandoned_ || printer_.output_->taken() >= lines->ends.back();
  });
}

Task<> PrintHandler::follow_output() {
  for (;;) {
    co_await printed_.until([this] { return !batches_.empty(); });
    if (!co_await acknowledge_what_is_done()) printer_.advance_soon();
    looked_.notify();
    pause_ = std::clamp(pause_ * 2, shortest_output_pause, longest_output_pause);
    co_await printed_.wait(printer_.runtime_.now() + pause_);
  }
}

Task<bool> PrintHandler::acknowledge_what_is_done() {
  // The failure is read first, so that with one the offset is final.
  const std::error_code failure = printer_.output_->failure();
  const uint64_t done = printer_.output_->done();
  if (failure) printer_.on_failure_(failure);

  const auto records_done = [done](const Unacknowledged& printed) {
    const auto ends = std::span(printed.lines->ends).first(printed.lines->count);
    return static_cast<size_t>(std::ranges::upper_bound(ends, done) - ends.begin());
  };
  bool acknowledged = false;
  for (; !batches_.empty() && records_done(batches_.front()) == batches_.front().batch.size(); batches_.pop_front()) {
    batches_.front().ack.acknowledge();
    acknowledged = true;
  }
  if (acknowledged) {
    // An acknowledgement takes a turn of the loop to arrive, and a checkpoint in the next batch has to follow it.
    records_checkpointed_ = 0;
    checkpoint_due_ = printer_.runtime_.now() + partial_checkpoint_interval;
    co_return batches_.empty();
  }

  const Unacknowledged& oldest = batches_.front();
  const size_t count = records_done(oldest);
  const bool is_final = failure || printer_.has_lost_patience() || (oldest.printed && count == oldest.lines->count);
  if (count > records_checkpointed_ && (is_final || printer_.runtime_.now() >= checkpoint_due_)) {
    // It fails only if the lease has gone, and then the next holder prints these records again.
    if (co_await attempt(progress_.checkpoint(oldest.batch[count - 1].position(), oldest.id)))
      records_checkpointed_ = count;
    checkpoint_due_ = printer_.runtime_.now() + partial_checkpoint_interval;
  }
  // Dropping the rest unacknowledged tells the worker, which is stopping, not to wait for it.
  if (is_final) batches_.clear();
  co_return batches_.empty();
}

}  // namespace tailrace::cli
