#include "tailrace/producer.hpp"

#include "calls.hpp"
#include "module.hpp"
#include "options.hpp"
#include "snapshot.hpp"

namespace tailrace::python {
namespace {

/// Python closes it before it lets go, since the producer's destructor would wait.
struct OpenProducer {
  explicit OpenProducer(const ProducerOptions& options) : producer(options) {}

  /// Until it is closed.
  std::optional<Busy> busy{std::in_place};
  Producer producer;
  std::once_flag closed;
};

std::chrono::milliseconds millis_of(int64_t count) { return std::chrono::milliseconds(count); }

/// Posts (token,).
std::function<void()> notice_to(std::shared_ptr<Channel> channel, int64_t token) {
  return [notices = std::move(channel), token] { notices->post([token] { return tuple_of(token); }); };
}

Object open_producer(const Object& given, const Handle<Channel>& log) {
  const auto size_of = [&](const char* name) { return static_cast<size_t>(as<int64_t>(given[name])); };
  ProducerOptions options{.stream = as<std::string>(given["stream"]),
                          .aws = aws_options_of(given["aws"]),
                          .aggregate = as<bool>(given["aggregate"]),
                          .create_with_shards = as<std::optional<int64_t>>(given["create_with_shards"]),
                          .linger = millis_of(as<int64_t>(given["linger"])),
                          .memory_bytes = size_of("memory_bytes"),
                          .max_calls_in_flight = size_of("max_calls_in_flight"),
                          .retry_time = millis_of(as<int64_t>(given["retry_time"])),
                          .single_shard_order = as<bool>(given["single_shard_order"]),
                          .log = log_to(log)};
  return start_job([chosen = std::move(options)]() -> Channel::Message {
    return [opened = std::make_shared<OpenProducer>(chosen)] { return handle_of(opened); };
  });
}

/// `data` is `bytes`, which is read where it is.
std::optional<Object> try_send(const Handle<OpenProducer>& open, const Object& data, const std::string& key) {
  char* bytes = nullptr;
  Py_ssize_t size = 0;
  check(PyBytes_AsStringAndSize(data.get(), &bytes, &size));
  std::optional<Delivery> delivery = open->producer.try_send({bytes, static_cast<size_t>(size)}, key);
  if (!delivery) return std::nullopt;
  return handle_of(std::make_shared<Delivery>(std::move(*delivery)));
}

void when_room(const Handle<OpenProducer>& open, const std::string& key, const Handle<Channel>& channel,
               int64_t token) {
  open->producer.when_room(key, notice_to(channel, token));
}

void when_flushed(const Handle<OpenProducer>& open, const Handle<Channel>& channel, int64_t token) {
  open->producer.when_flushed(notice_to(channel, token));
}

void check_producer(const Handle<OpenProducer>& open) { open->producer.check(); }

void resume_key(const Handle<OpenProducer>& open, const std::string& key) { open->producer.resume(key); }

void resume_all_keys(const Handle<OpenProducer>& open) { open->producer.resume_all(); }

Object close_producer(const Handle<OpenProducer>& open, std::optional<int64_t> timeout) {
  return start_job([open, timeout] {
    const auto note_closed = [&] { std::call_once(open->closed, [&] { open->busy.reset(); }); };
    try {
      open->producer.close(timeout.transform(millis_of));
    } catch (...) {
      note_closed();
      throw;
    }
    note_closed();
    return nothing();
  });
}

Object producer_snapshot(const Handle<OpenProducer>& open) { return snapshot_object(open->producer.snapshot()); }

std::string producer_prometheus_text(const Handle<OpenProducer>& open) {
  return to_prometheus(open->producer.snapshot());
}

bool is_ready(const Handle<Delivery>& delivery) { return delivery->ready(); }

/// Only for one that is ready.
Object receipt_of(const Handle<Delivery>& delivery) {
  const Receipt receipt = delivery->get();
  return make("Receipt", {{"shard_id", receipt.shard_id},
                          {"sequence_number", receipt.sequence_number},
                          {"sub_sequence_number", receipt.sub_sequence_number}});
}

void when_ready(const Handle<Delivery>& delivery, const Handle<Channel>& channel, int64_t token) {
  delivery->when_ready([notice = notice_to(channel, token)](const Delivery&) { notice(); });
}

/// Passes on what Python's callback raised. The library logs it, and counts the record's failure as unseen.
void note_callback_failure(const Handle<Delivery>& delivery, const std::string& reason) {
  delivery->when_ready([reason](const Delivery&) { throw std::runtime_error(reason); });
}

}  // namespace

void define_producer(Module& module) {
  module.define<open_producer>("open_producer");
  module.define<try_send>("try_send");
  module.define<when_room>("when_room");
  module.define<when_flushed>("when_flushed");
  module.define<check_producer>("check_producer");
  module.define<resume_key>("resume_key");
  module.define<resume_all_keys>("resume_all_keys");
  module.define<close_producer>("close_producer");
  module.define<producer_snapshot>("producer_snapshot");
  module.define<producer_prometheus_text>("producer_prometheus_text");
  module.define<is_ready>("is_ready");
  module.define<receipt_of>("receipt_of");
  module.define<when_ready>("when_ready");
  module.define<note_callback_failure>("note_callback_failure");
}

}  // namespace tailrace::python
