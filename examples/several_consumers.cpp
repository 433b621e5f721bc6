// Two applications in one process, each with a thread to run on. One is stopped by the other.
#include <atomic>
#include <future>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  tailrace::Consumer counter(options);
  options.application += "-audit";
  options.settings.clear();
  tailrace::Consumer auditor(options);

  std::atomic<size_t> audited = 0;
  std::future<void> audit = std::async(
      std::launch::async, [&] { auditor.run([&](const tailrace::Batch& batch) { audited += batch.size(); }); });
  try {
    counter.run([](const tailrace::Batch&) {});
  } catch (...) {
    auditor.stop();
    throw;
  }
  const uint64_t counted = counter.stats().records_delivered;
  while (audited < counted && audit.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
  }
  auditor.stop();
  audit.get();
  std::cout << "counted " << counted << ", audited " << audited << '\n';
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
