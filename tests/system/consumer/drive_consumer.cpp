// Uses a Consumer as a program on the library would, one call for each line of a pipe. Each line gets one in reply.
//
//     drive_consumer PIPE STREAM APPLICATION SETTING=VALUE...
#include <atomic>
#include <deque>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <ranges>
#include <semaphore>
#include <sstream>
#include <stop_token>

#include <tailrace/consumer.hpp>
#include <tailrace/dynamodb_sink.hpp>

namespace {

using std::chrono::milliseconds;
using tailrace::PulledBatch;

/// What blocked callbacks use, which must outlive the consumer.
struct Gate {
  std::counting_semaphore<> entered{0};
  std::counting_semaphore<> opened{0};
  std::counting_semaphore<> left{0};
  std::atomic<bool> blocks_log = false;
  std::string outcome;
};

/// Blocks at a record `stuck` until the gate opens, and then uses its batch. Throws at a record `bad`.
void handle(Gate& gate, const tailrace::Batch& batch) {
  if (batch.front().data() == "bad") throw std::runtime_error("it is bad");
  if (batch.front().data() != "stuck") return;
  gate.entered.release();
  gate.opened.acquire();
  try {
    batch.checkpointer().checkpoint();
  } catch (const tailrace::Error& error) {
    gate.outcome = std::string(batch.front().data()) + ": " + error.what();
  }
  gate.left.release();
}

std::string describe(const PulledBatch& batch) {
  std::string text = batch.shard().shard_id;
  for (const tailrace::Record& record : batch) text += " " + std::string(record.data());
  if (batch.ending() == PulledBatch::Ending::shard_ended) text += " (ended)";
  if (batch.ending() == PulledBatch::Ending::shutdown_requested) text += " (shutdown)";
  return text;
}

class Driver {
 public:
  explicit Driver(tailrace::ConsumerOptions options) {
    options.log = [gate = gate_](tailrace::LogLevel, std::string_view line) {
      std::cerr << std::string(line) + '\n';
      if (!gate->blocks_log) return;
      gate->entered.release();
      gate->opened.acquire();
    };
    options.dead_letter = [](const tailrace::ShardInfo&, const tailrace::Record& record, const std::string& failure) {
      std::cerr << "dead letter " + std::string(record.data()) + ": " + failure + '\n';
    };
    consumer_.emplace(options);
    options.application += "-twin";
    twin_.emplace(options);
  }

  std::string obey(const std::string& command, const std::string& argument) {
    const auto newest = [this] { return PulledBatch(std::move(batches_.back())); };
    const std::map<std::string, std::function<void()>> commands = {
        {"start",
         [&] { consumer_->start([gate = gate_](const tailrace::Batch& batch) { handle(*gate, batch); }, token()); }},
        {"sink", [&] { sink_ = tailrace::DynamoDbSink({.store = {.table = argument}}); }},
        {"start_sink", [&] { consumer_->start(*sink_, token()); }},
        {"start_sink_as_factory", [&] { consumer_->start(tailrace::ProcessorFactory(*sink_), token()); }},
        {"start_twin", [&] { twin_->start(*sink_); }},
        {"written", [&] { reply_ = std::to_string(sink_->stats().records_written); }},
        {"stop", [&] { stop_.request_stop(); }},
        {"wait", [&] { consumer_->wait(); }},
        {"wait_for", [&] { reply_ = consumer_->wait_for(milliseconds(std::stoi(argument))) ? "over" : "not yet"; }},
        {"running", [&] { reply_ = consumer_->running() ? "yes" : "no"; }},
        {"memory", [&] { reply_ = std::to_string(consumer_->snapshot().record_memory_bytes); }},
        {"destroy", [&] { consumer_.reset(); }},
        {"block_log", [&] { gate_->blocks_log = true; }},
        {"await_blocked", [&] { gate_->entered.acquire(); }},
        {"unblock", [&] { unblock(); }},
        {"pull", [&] { reader_ = consumer_->pull(token()); }},
        {"next", [&] { next(milliseconds(std::stoi(argument))); }},
        {"acknowledge", [&] { newest().acknowledge(); }},
        {"drop", [&] { newest(); }},
        {"fail", [&] { newest().fail(argument); }},
        {"defer", [&] { acks_.push_back(newest().defer()); }},
        {"finish_deferred", [&] { acks_.at(std::stoul(argument)).acknowledge(); }},
        {"checkpoint", [&] { batches_.back().checkpointer().checkpoint(); }},
        {"close", [&] { reader_->close(); }},
        {"destroy_reader", [&] { reader_.reset(); }},
    };
    reply_ = "ok";
    try {
      commands.at(command)();
    } catch (const tailrace::Error& error) {
      reply_ = std::string("error: ") + error.what();
    }
    return reply_;
  }

 private:
  std::stop_token token() {
    if (stop_.stop_requested()) stop_ = {};
    return stop_.get_token();
  }

  void next(milliseconds timeout) {
    if (std::optional<PulledBatch> batch = reader_->next(timeout)) {
      reply_ = describe(batches_.emplace_back(std::move(*batch)));
    } else {
      reply_ = reader_->ended() ? "ended" : "timeout";
    }
  }

  void unblock() {
    const bool was_log = gate_->blocks_log.exchange(false);
    gate_->opened.release();
    if (was_log) return;
    gate_->left.acquire();
    reply_ = gate_->outcome;
  }

  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  std::stop_source stop_;
  std::optional<tailrace::Sink> sink_;
  std::optional<tailrace::Consumer> consumer_;
  std::optional<tailrace::Consumer> twin_;
  std::optional<tailrace::BatchReader> reader_;
  std::deque<PulledBatch> batches_;
  std::vector<tailrace::Ack> acks_;
  std::string reply_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::ifstream pipe(words.at(0));
  tailrace::ConsumerOptions options{.stream = words.at(1), .application = words.at(2)};
  for (const std::string& setting : words | std::views::drop(3)) tailrace::set_setting(options.settings, setting);
  Driver driver(options);
  for (std::string line; std::getline(pipe, line);) {
    std::string command;
    std::string argument;
    std::istringstream(line) >> command >> argument;
    std::cout << driver.obey(command, argument) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
