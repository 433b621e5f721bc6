#include "consumer/multilang/child.hpp"

#include <csignal>

#include <fmt/format.h>
#include <unistd.h>

#include "consumer/multilang/output_sorter.hpp"

namespace tailrace::multilang {
namespace {

constexpr size_t max_unread_messages = 1000;
/// A dying process closes its pipes a moment before its status can be had.
constexpr Duration status_delay = 1s;
constexpr Duration termination_grace = 2s;

}  // namespace

Child::Child(Reaper& reaper, Relay& relay, const ChildOptions& options)
    : runtime_(reaper.loop()),
      relay_(relay),
      options_(options),
      changed_(runtime_),
      process_(reaper, options.command, changed_),
      pumps_(runtime_) {
  pumps_.spawn(pump(*process_.output, STDOUT_FILENO, output_drained_));
  pumps_.spawn(pump(*process_.errors, STDERR_FILENO, errors_drained_));
}

Task<> Child::pump(Pipe& pipe, int our_descriptor, bool& drained) {
  const bool is_output = our_descriptor == STDOUT_FILENO;
  OutputSorter sorter(is_output);
  for (bool open = true; open;) {
    if (!process_.ending()) {
      const CancelHandle ready = pipe.notify_when_ready(Pipe::Use::reading, changed_);
      co_await changed_.wait();
    }
    const bool is_early = is_output && output_read_ < output_before_action_;
    const std::optional<std::string> bytes = pipe.read(is_early ? output_before_action_ - output_read_ : SIZE_MAX);
    if (bytes) {
      (is_output ? output_read_ : errors_read_) += bytes->size();
      (is_output ? exception_in_output_ : exception_in_errors_).feed(*bytes);
      if (!is_output && !bytes->empty()) changed_.notify();
    }
    // A descendant that has left the group can keep the pipe open, so the child's own end counts as the pipe's.
    open = bytes && !(bytes->empty() && process_.ending());
    OutputSorter::Sorted sorted = open ? sorter.feed(*bytes) : sorter.finish();
    if (!sorted.other.empty()) co_await relay_.write(our_descriptor, std::move(sorted.other));
    if (sorted.messages.empty()) continue;
    for (Message& message : sorted.messages) inbox_.push_back({std::move(message), output_read_});
    changed_.notify();
    co_await changed_.until([this] { return inbox_.size() < max_unread_messages; });
  }
  drained = true;
  changed_.notify();
}

// The report of an exception is flushed before the status that follows it, but into another pipe, which we may not
// have read yet. By the time that we have a message, all that the child wrote before it is at least waiting there.
Task<> Child::check_for_exception() {
  const size_t written = errors_read_ + process_.errors->waiting();
  if (!co_await changed_.until([&] { return errors_read_ >= written || errors_drained_; }, deadline()))
    throw timed_out();
  if (exception_in_errors_.found() || exception_in_output_.found())
    throw Error(Errc::handler_failed, "raised an exception");
}

Instant Child::deadline() const { return options_.timeout ? runtime_.now() + *options_.timeout : Instant::max(); }

Error Child::timed_out() const {
  return {Errc::handler_failed, fmt::format("exceeded timeoutInSeconds ({:g})", to_seconds(*options_.timeout))};
}

Task<std::string> Child::ending_or(std::string symptom) {
  co_await changed_.until([this] { return process_.ending() && errors_drained_; }, runtime_.now() + status_delay);
  co_return process_.ending().value_or(symptom);
}

Task<> Child::write(std::string bytes, bool is_action) {
  const Instant limit = deadline();
  for (std::string_view rest = bytes; !rest.empty();) {
    if (is_action) output_before_action_ = output_read_ + process_.output->waiting();
    const std::optional<size_t> written = process_.ending() ? std::nullopt : process_.input->write(rest);
    if (!written) throw Error(Errc::handler_failed, co_await ending_or("closed its stdin"));
    rest.remove_prefix(*written);
    if (*written > 0) continue;
    if (runtime_.now() >= limit) throw timed_out();
    const CancelHandle ready = process_.input->notify_when_ready(Pipe::Use::writing, changed_);
    co_await changed_.wait(limit);
  }
}

Task<> Child::await_status(std::string_view action, CheckpointHandler checkpoint) {
  for (;;) {
    if (!co_await changed_.until([this] { return !inbox_.empty() || output_drained_; }, deadline())) throw timed_out();
    if (inbox_.empty()) throw Error(Errc::handler_failed, co_await until_gone());
    const Message message = std::move(inbox_.front().message);
    const bool early = inbox_.front().offset <= output_before_action_;
    inbox_.pop_front();
    if (inbox_.size() + 1 == max_unread_messages) changed_.notify();
    co_await check_for_exception();

    if (const auto* status = std::get_if<Status>(&message)) {
      exception_in_output_.begin_action();
      exception_in_errors_.begin_action();
      if (status->response_for == action) co_return;
      throw Error(Errc::handler_failed, fmt::format("sent the status for '{:.100}'", status->response_for));
    }
    const auto& request = std::get<CheckpointRequest>(message);
    const std::string_view error = co_await checkpoint(request, early);
    co_await write(checkpoint_reply(request, error), false);
  }
}

Task<std::string> Child::until_gone() {
  co_await changed_.until([this] { return output_drained_ || process_.ending(); });
  co_return co_await ending_or("closed its stdout");
}

void Child::kill() const { process_.signal_group(SIGKILL); }

Task<bool> Child::end(Duration patience) {
  const auto ended = [this] { return process_.ending().has_value(); };
  process_.input.reset();
  const bool by_itself = co_await changed_.until(ended, runtime_.now() + patience);
  process_.signal_group(SIGTERM);
  co_await changed_.until(ended, runtime_.now() + termination_grace);
  kill();
  co_await changed_.until([&] { return ended() && output_drained_ && errors_drained_; }, runtime_.now() + status_delay);
  co_return by_itself;
}

}  // namespace tailrace::multilang
