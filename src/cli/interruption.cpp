#include "cli/interruption.hpp"

#include <atomic>
#include <cstdlib>

#include <unistd.h>

namespace tailrace::cli {
namespace {

constexpr unsigned seconds_to_end = 10;

constinit std::atomic<int> interrupting_signal = 0;

void note_signal(int number) {
  if (int none = 0; interrupting_signal.compare_exchange_strong(none, number)) ::alarm(seconds_to_end);
}

}  // namespace

Interruption::Interruption() {
  struct sigaction noting{};
  noting.sa_handler = note_signal;
  noting.sa_flags = SA_RESTART;
  for (size_t index = 0; index < signals.size(); ++index) {
    ::sigaction(signals[index], nullptr, &before_[index]);
    // One that is ignored, as under nohup, stays so.
    if (before_[index].sa_handler != SIG_IGN) ::sigaction(signals[index], &noting, nullptr);
  }
}

Interruption::~Interruption() {
  for (size_t index = 0; index < signals.size(); ++index) ::sigaction(signals[index], &before_[index], nullptr);
}

bool Interruption::has_come() { return interrupting_signal != 0; }

void Interruption::end_process() {
  std::signal(interrupting_signal, SIG_DFL);
  std::raise(interrupting_signal);
  std::_Exit(128 + interrupting_signal);  // The kernel drops that signal for a container's first process.
}

}  // namespace tailrace::cli
