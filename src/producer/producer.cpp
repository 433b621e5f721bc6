#include "tailrace/producer.hpp"

#include <exception>

#include "aws/kinesis/blocking_stream.hpp"
#include "base/require.hpp"
#include "base/resources.hpp"
#include "producer/writer.hpp"

namespace tailrace {
namespace {

using producer::Outbox;

void validate(const ProducerOptions& options) {
  require_valid(options.linger >= 0ms && options.linger <= 1min, "a producer's linger must be from 0 to a minute");
  require_valid(options.memory_bytes >= size_t{64} << 10 && options.memory_bytes <= size_t{1} << 40,
                "a producer's memory_bytes must be from 64 KiB to 1 TiB");
  require_valid(options.max_calls_in_flight >= 1 && options.max_calls_in_flight <= 256,
                "a producer's max_calls_in_flight must be from 1 to 256");
  require_valid(options.retry_time >= 0ms && options.retry_time <= std::chrono::weeks(1),
                "a producer's retry_time must be from 0 to a week");
  require_valid(options.create_with_shards.value_or(1) >= 1, "a stream must be created with at least one shard");
}

/// What the producer's thread owns.
struct Engine : kinesis::BlockingStream {
  explicit Engine(const ProducerOptions& options)
      : BlockingStream(options.stream, options.aws),
        outbox(std::make_shared<Outbox>(stream.name(), options)),
        writer(stream, *outbox, options) {}

  std::shared_ptr<Outbox> outbox;
  producer::Writer writer;
};

void write_until_stopped(std::unique_ptr<Engine> engine, const std::stop_token& stop) {
  const std::shared_ptr<Outbox> outbox = engine->outbox;
  Error ending(Errc::unavailable,
               "the producer was closed before Kinesis had confirmed the record, which may be stored",
               "give close more time");
  try {
    engine->loop.run(race(engine->loop, engine->writer.run(), wait_for_stop(engine->loop, stop)));
  } catch (const std::exception& failure) {
    engine.reset();  // If memory has run out, the message below needs some.
    ending = shortage_behind(failure).value_or(
        Error(Errc::internal, std::string("the producer has stopped: ") + failure.what(), "make a new one"));
  }
  engine.reset();
  outbox->abandon(ending);
}

}  // namespace

struct Producer::State {
  explicit State(const ProducerOptions& options) : log(options.log) {
    validate(options);
    auto engine = std::make_unique<Engine>(options);
    engine->loop.run(engine->writer.start());
    stream_name = engine->stream.name();
    outbox = engine->outbox;
    thread = start_thread([owned = std::move(engine), token = stop.get_token()]() mutable {
      write_until_stopped(std::move(owned), token);
    });
  }

  ~State() {
    try {
      if (outbox->is_writer_thread()) {
        // One of its own callbacks held the last reference. The thread finishes the queue by itself.
        thread.detach();
        outbox->when_flushed([source = stop, box = outbox, logger = log] {
          if (const std::optional<Error> unseen = box->peek_at_failures()) logger.error("{}", unseen->what());
          source.request_stop();
        });
      } else {
        close({});
      }
    } catch (const std::exception& error) {
      log.error("{}", error.what());
    }
  }

  void close(Outbox::Timeout timeout) {
    require_valid(!outbox->is_writer_thread(), "a callback of a producer cannot close it");
    outbox->refuse_new_records();
    outbox->wait_until_flushed(timeout);
    stop.request_stop();
    std::call_once(joined, [this] { thread.join(); });
    outbox->check();
  }

  Logger log;
  std::string stream_name;
  std::shared_ptr<Outbox> outbox;
  std::stop_source stop;
  std::once_flag joined;
  std::jthread thread;
};

bool Delivery::ready() const { return wait_for(0ms); }

bool Delivery::wait_for(std::chrono::milliseconds timeout) const {
  return outbox_->wait_for_outcome(*record_, timeout);
}

Receipt Delivery::get() const {
  outbox_->wait_for_outcome(*record_, {});
  Result<Receipt> outcome = outbox_->read_outcome(*record_);
  if (!outcome) throw Error(outcome.error());
  return std::move(*outcome);
}

std::optional<Error> Delivery::error() const {
  outbox_->wait_for_outcome(*record_, {});
  const Result<Receipt> outcome = outbox_->read_outcome(*record_);
  return outcome ? std::nullopt : std::optional(outcome.error());
}

void Delivery::when_ready(std::function<void(const Delivery&)> callback) const {
  outbox_->when_settled(record_, [delivery = *this, call = std::move(callback)] { call(delivery); });
}

Producer::Producer(const ProducerOptions& options) : state_(std::make_unique<State>(options)) {}
Producer::Producer(Producer&&) noexcept = default;
Producer& Producer::operator=(Producer&&) noexcept = default;
Producer::~Producer() = default;

Delivery Producer::send(std::string_view data, std::string_view partition_key) {
  return {state_->outbox, state_->outbox->add(data, partition_key, Outbox::WhenFull::wait)};
}

std::optional<Delivery> Producer::try_send(std::string_view data, std::string_view partition_key) {
  producer::PendingPtr record = state_->outbox->add(data, partition_key, Outbox::WhenFull::refuse);
  if (!record) return std::nullopt;
  return Delivery(state_->outbox, std::move(record));
}

void Producer::flush() {
  state_->outbox->wait_until_flushed({});
  check();
}

bool Producer::flush_for(std::chrono::milliseconds timeout) {
  if (!state_->outbox->wait_until_flushed(timeout)) return false;
  check();
  return true;
}

void Producer::check() { state_->outbox->check(); }

void Producer::resume(std::string_view partition_key) { state_->outbox->resume(partition_key); }

void Producer::resume_all() { state_->outbox->resume_all(); }

void Producer::close(std::optional<std::chrono::milliseconds> timeout) { state_->close(timeout); }

void Producer::when_room(std::string_view partition_key, std::function<void()> callback) {
  state_->outbox->when_room(partition_key, std::move(callback));
}

void Producer::when_flushed(std::function<void()> callback) { state_->outbox->when_flushed(std::move(callback)); }

ProducerSnapshot Producer::snapshot() const { return state_->outbox->snapshot(); }

const std::string& Producer::stream_name() const { return state_->stream_name; }

}  // namespace tailrace
