// Sets aside the records that keep failing, instead of retrying them for ever.
#include <atomic>
#include <syncstream>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  options.settings.insert({{"maxHandlerAttempts", "2"}, {"onHandlerFailure", "deadLetter"}});
  options.dead_letter = [](const tailrace::ShardInfo&, const tailrace::Record& record, const std::string& /*failure*/) {
    std::osyncstream(std::cout) << "dead letter: " << record.data() << '\n';
  };

  std::atomic<long> total = 0;
  tailrace::Consumer consumer(options);
  consumer.run([&total](const tailrace::Batch& batch) {
    long sum = 0;
    for (const tailrace::Record& record : batch) sum += std::stol(std::string(record.data()));
    total += sum;  // Last, so that a batch that throws has had no effect.
  });
  std::cout << "total " << total << ", with " << consumer.stats().records_dead_lettered << " set aside\n";
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
