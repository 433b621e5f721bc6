// Stops cleanly on Ctrl-C or SIGTERM, so that nothing is repeated and the shards are handed on at once.
#include <csignal>
#include <syncstream>
#include <thread>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  // Before any thread is started, since threads inherit which signals they block.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  options.settings.erase("stopWhenCaughtUp");
  const auto consumer = std::make_shared<tailrace::Consumer>(options);
  std::thread([consumer, signals] {
    int received = 0;
    sigwait(&signals, &received);
    consumer->stop();
  }).detach();

  consumer->run([](const tailrace::Batch& batch) {
    std::osyncstream out(std::cout);
    for (const tailrace::Record& record : batch) out << record.data() << '\n';
    out.flush();
  });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
