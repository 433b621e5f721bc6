#include "calls.hpp"

#include <atomic>
#include <future>

#include "batch.hpp"
#include "module.hpp"
#include "options.hpp"
#include "record.hpp"

namespace tailrace::python {
namespace {

/// Lines pile up only while Python is stuck, or a thread holds the GIL.
constexpr size_t most_waiting_log_lines = 10'000;

/// Python answers through its handle, and gives up by releasing that.
using Reply = std::promise<std::optional<AwsCredentials>>;

/// Python let go of a call without answering it: it was interrupted, or is closing.
struct Unanswered : std::runtime_error {
  Unanswered() : std::runtime_error("Python was interrupted") {}
};

/// `describe` makes the message from the reply's handle. It is called, if at all, before this returns.
std::optional<AwsCredentials> ask(Channel& channel, const std::function<Object(const Object& reply)>& describe) {
  auto reply = std::make_shared<Reply>();
  auto answer = reply->get_future();
  channel.post([&describe, owned = std::move(reply)] { return describe(handle_of(owned)); });
  try {
    return answer.get();
  } catch (const std::future_error&) {
    throw Unanswered();
  }
}

void reply_done(const Handle<Reply>& reply) { reply->set_value(std::nullopt); }

void reply_credentials(const Handle<Reply>& reply, const Object& credentials) {
  reply->set_value(credentials_of(credentials));
}

void reply_failed(const Handle<Reply>& reply, const std::string& reason, bool will_pass) {
  reply->set_exception(will_pass ? std::make_exception_ptr(Error(Errc::unavailable, reason))
                                 : std::make_exception_ptr(std::runtime_error(reason)));
}

class ProcessorInPython final : public Processor {
 public:
  explicit ProcessorInPython(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}
  ProcessorInPython(const ProcessorInPython&) = delete;
  ProcessorInPython& operator=(const ProcessorInPython&) = delete;
  ~ProcessorInPython() override {
    channel_->post([number = number_] { return tuple_of(Object::none(), "forget", number, Object::none()); });
  }

  void initialize(const ShardInfo& shard) override {
    call("initialize", [&] { return shard_object(shard); });
  }

  // To throw for an interrupted handler would count as a failed attempt, and with `onHandlerFailure=skip` Ctrl-C could
  // then skip a record. An Ack that is dropped has the batch read again, and counts as nothing.
  void process(const Batch& batch) override {
    try {
      call("process", [&] { return batch_fields(batch); });
    } catch (const Unanswered&) {
      drop_unless_deferred(batch);
    }
  }

  void shard_ended(const Checkpointer& checkpointer) override {
    call("shard_ended", [&] { return checkpointer_handle(checkpointer); });
  }

  void shutdown_requested(const Checkpointer& checkpointer) override {
    call("shutdown_requested", [&] { return checkpointer_handle(checkpointer); });
  }

  void lease_lost() override { call("lease_lost", Object::none); }

 private:
  void call(std::string_view method, const std::function<Object()>& argument) const {
    ask(*channel_, [&](const Object& reply) { return tuple_of(reply, method, number_, argument()); });
  }

  static void drop_unless_deferred(const Batch& batch) {
    try {
      const Ack dropped = batch.defer();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the handler has the Ack, and that decides.
    }
  }

  static inline constinit std::atomic<int64_t> last_number = 0;

  std::shared_ptr<Channel> channel_;
  int64_t number_ = ++last_number;
};

}  // namespace

std::unique_ptr<Processor> processor_in_python(std::shared_ptr<Channel> channel) {
  return std::make_unique<ProcessorInPython>(std::move(channel));
}

DeadLetterCallback dead_letters_to(std::shared_ptr<Channel> channel) {
  return [calls = std::move(channel)](const ShardInfo& shard, const Record& record, const std::string& failure) {
    ask(*calls, [&](const Object& reply) {
      return tuple_of(reply, "dead_letter", 0, tuple_of(shard_object(shard), record_object(record), failure));
    });
  };
}

AwsCredentialsCallback credentials_from(std::shared_ptr<Channel> channel, int64_t source) {
  return [calls = std::move(channel), source] {
    return ask(*calls, [&](const Object& reply) { return tuple_of(reply, source); }).value();
  };
}

LogCallback log_to(std::shared_ptr<Channel> channel) {
  return [lines = std::move(channel)](LogLevel level, std::string_view message) {
    const size_t waiting = lines->size();
    if (waiting > most_waiting_log_lines) return;
    if (waiting == most_waiting_log_lines) {
      level = LogLevel::warning;
      message = "log lines were dropped, because Python did not take them";
    }
    lines->post([level, line = std::string(message)] { return tuple_of(static_cast<int>(level), line); });
  };
}

void define_calls(Module& module) {
  module.define<reply_done>("reply_done");
  module.define<reply_credentials>("reply_credentials");
  module.define<reply_failed>("reply_failed");
}

}  // namespace tailrace::python
