// Uses a Producer through its public header, in the way that the second argument names.
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <tailrace/producer.hpp>

namespace {

using namespace std::chrono_literals;
using tailrace::Producer;

void print_error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const tailrace::Error& error) {
    std::cout << error.cause() << '\n';
  }
}

/// Offers records that it must refuse, between two good ones, and leaves the flush to the destructor.
void refusals(const std::string& stream) {
  Producer producer({.stream = stream});
  const auto offer = [&](const std::string& data, const std::string& key) {
    print_error_of([&] { producer.send(data, key); });
  };
  offer("first", "key");
  offer(std::string((1 << 20) - 2, 'x'), "key");
  offer(std::string(11 << 20, 'x'), "key");
  offer("long key", std::string(257, 'k'));
  offer("binary key", "\xff");
  offer("last", "key");
}

/// Eight threads send far more than the budget holds, and flush now and then. Prints where each record is stored.
void threads(const std::string& stream) {
  Producer producer({.stream = stream, .aggregate = true, .memory_bytes = 64 << 10});
  std::map<std::string, tailrace::Receipt> receipts;
  std::mutex mutex;
  std::vector<std::jthread> senders;
  senders.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    senders.emplace_back([&, key = std::to_string(thread)] {
      for (int number = 0; number < 500; ++number) {
        const std::string data = key + ":" + std::to_string(number);
        producer.send(data, key).when_ready([&, data](const tailrace::Delivery& delivery) {
          const std::scoped_lock lock(mutex);
          receipts[data] = delivery.get();
        });
        if (number % 200 == 199) producer.flush();
        if (producer.snapshot().memory_bytes > (65 << 10)) std::cout << "over the budget\n";
      }
    });
  }
  senders.clear();
  producer.close();
  for (const auto& [data, at] : receipts)
    std::cout << data << ' ' << at.shard_id << ' ' << at.sequence_number << ' ' << at.sub_sequence_number << '\n';
}

/// For a server that never answers.
void timeouts(const std::string& stream) {
  std::optional<Producer> producer(std::in_place, tailrace::ProducerOptions{.stream = stream});
  const tailrace::Delivery first = producer->send("first", "key");
  producer->send("second", "key");
  std::cout << first.wait_for(50ms) << producer->flush_for(50ms) << '\n';
  print_error_of([&] { producer->close(50ms); });
  print_error_of([&] { producer->send("late"); });
  producer.reset();
  print_error_of([&] { first.get(); });
}

/// A callback holds the last reference to the producer, while a record is still in the queue.
void destroyed_by_callback(const std::string& stream) {
  auto producer = std::make_shared<Producer>(tailrace::ProducerOptions{.stream = stream, .linger = 200ms});
  const tailrace::Delivery first = producer->send("first", "key");
  const tailrace::Delivery second = producer->send("second", "key");
  first.when_ready([last = std::move(producer)](const tailrace::Delivery&) { print_error_of([&] { last->close(); }); });
  second.wait_for(30s);
  std::this_thread::sleep_for(500ms);  // For the log.
  std::cout.flush();
  std::_Exit(0);  // The producer's thread may still be on its way out.
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)(const std::string&)> ways{
      {"refusals", refusals}, {"threads", threads}, {"timeouts", timeouts}, {"callback", destroyed_by_callback}};
  ways.at(argv[2])(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
