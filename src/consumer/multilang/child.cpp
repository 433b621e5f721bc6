#include "consumer/multilang/child.hpp"

#include <cerrno>
#include <climits>
#include <csignal>

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "consumer/multilang/output_sorter.hpp"

namespace tailrace::multilang {
namespace {

constexpr size_t max_unread_messages = 1000;
/// A dying process closes its pipes a moment before its status can be had.
constexpr Duration status_delay = 1s;
constexpr Duration termination_grace = 2s;

/// Writes on the handler thread, so a slow reader holds up the children and never the leases. There is only one such
/// thread, which keeps the children's lines apart. Output whose reader has gone is dropped.
Task<> forward_output(Runtime& runtime, int descriptor, std::string bytes, std::stop_token abandoned) {
  return runtime.offload(Pool::handlers, [descriptor, text = std::move(bytes), abandoned] {
    constexpr int poll_millis = 100;
    for (std::string_view rest = text; !rest.empty() && !abandoned.stop_requested();) {
      pollfd target{.fd = descriptor, .events = POLLOUT};
      if (poll(&target, 1, poll_millis) <= 0) continue;
      // A pipe that is ready takes this much without blocking. Ending at a newline keeps our log out of the line.
      std::string_view piece = rest.substr(0, PIPE_BUF);
      if (piece.contains('\n')) piece = piece.substr(0, piece.rfind('\n') + 1);
      const ssize_t written = ::write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EAGAIN && errno != EINTR) return;
      if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
    }
  });
}

}  // namespace

Child::Child(Reaper& reaper, const ChildOptions& options, std::stop_token run_ended)
    : runtime_(reaper.loop()),
      options_(options),
      run_ended_(std::move(run_ended)),
      changed_(runtime_),
      process_(reaper, options.command, changed_),
      readers_(runtime_) {
  readers_.spawn(read_until_drained(stdout_));
  readers_.spawn(read_until_drained(stderr_));
}

Task<bool> Child::until_ready(Pipe& pipe, Pipe::Use use, Instant limit) {
  if (process_.exit_status()) co_return true;
  bool is_ready = false;
  const CancelHandle watch = pipe.when_ready(use, [&] {
    is_ready = true;
    changed_.notify();
  });
  co_return co_await changed_.until([&] { return is_ready || process_.exit_status(); }, limit);
}

Task<> Child::read_until_drained(OutputStream& stream) {
  const bool is_stdout = &stream == &stdout_;
  OutputSorter sorter(is_stdout);
  for (bool open = true; open;) {
    co_await until_ready(stream.pipe, Pipe::Use::reading);
    const bool is_before_action = is_stdout && stream.bytes_read < stdout_before_action_;
    const auto bytes = stream.pipe.read(is_before_action ? stdout_before_action_ - stream.bytes_read : SIZE_MAX);
    if (bytes) {
      stream.bytes_read += bytes->size();
      stream.exceptions.feed(*bytes);
      if (!is_stdout && !bytes->empty()) changed_.notify();
    }
    // A descendant that has left the group can keep the pipe open, so the child's own exit counts as the pipe's end.
    open = bytes && !(bytes->empty() && process_.exit_status());
    OutputSorter::Sorted sorted = open ? sorter.feed(*bytes) : sorter.finish();
    if (!sorted.other.empty())
      co_await forward_output(runtime_, is_stdout ? STDOUT_FILENO : STDERR_FILENO, std::move(sorted.other), run_ended_);
    if (sorted.messages.empty()) continue;
    for (Message& message : sorted.messages) inbox_.push_back({std::move(message), stream.bytes_read});
    changed_.notify();
    co_await changed_.until([this] { return inbox_.size() < max_unread_messages; });
  }
  stream.drained = true;
  changed_.notify();
}

// A client library reports an exception on stderr, and then sends a status on stdout as if all were well. We may read
// the status first, and would then checkpoint records that failed. But the report was flushed before the status, so it
// is at least waiting in the pipe. Reading all that is there now is sure to find it.
Task<> Child::check_for_exception() {
  const size_t written = stderr_.bytes_written();
  if (!co_await changed_.until([&] { return stderr_.bytes_read >= written || stderr_.drained; }, deadline()))
    throw timed_out();
  if (stderr_.exceptions.found() || stdout_.exceptions.found())
    throw Error(Errc::handler_failed, "raised an exception");
}

Instant Child::deadline() const { return options_.timeout ? runtime_.now() + *options_.timeout : Instant::max(); }

Error Child::timed_out() const {
  return {Errc::handler_failed, fmt::format("exceeded timeoutInSeconds ({:g})", to_seconds(*options_.timeout))};
}

Task<std::string> Child::exit_status_or(std::string symptom) {
  co_await changed_.until([this] { return process_.exit_status() && stderr_.drained; }, runtime_.now() + status_delay);
  co_return process_.exit_status().value_or(symptom);
}

Task<> Child::write(std::string bytes, Line line) {
  const Instant limit = deadline();
  for (std::string_view rest = bytes; !rest.empty();) {
    if (line == Line::action) stdout_before_action_ = stdout_.bytes_written();
    const std::optional<size_t> written = process_.exit_status() ? std::nullopt : process_.input->write(rest);
    if (!written) throw Error(Errc::handler_failed, co_await exit_status_or("closed its stdin"));
    rest.remove_prefix(*written);
    if (!rest.empty() && !co_await until_ready(*process_.input, Pipe::Use::writing, limit)) throw timed_out();
  }
}

Task<> Child::await_status(std::string_view action, CheckpointHandler checkpoint) {
  for (;;) {
    if (!co_await changed_.until([this] { return !inbox_.empty() || stdout_.drained; }, deadline())) throw timed_out();
    if (inbox_.empty()) throw Error(Errc::handler_failed, co_await until_gone());
    const Message message = std::move(inbox_.front().message);
    const Asked asked = inbox_.front().offset <= stdout_before_action_ ? Asked::before_action : Asked::during_action;
    inbox_.pop_front();
    if (inbox_.size() + 1 == max_unread_messages) changed_.notify();
    co_await check_for_exception();

    if (const auto* status = std::get_if<Status>(&message)) {
      stdout_.exceptions.begin_action();
      stderr_.exceptions.begin_action();
      if (status->response_for == action) co_return;
      throw Error(Errc::handler_failed, fmt::format("sent the status for '{:.100}'", status->response_for));
    }
    const auto& request = std::get<CheckpointRequest>(message);
    std::string_view error = checkpoint_error::wrong_moment;
    if (checkpoint) error = co_await checkpoint(request, asked);
    co_await write(checkpoint_reply(request, error, options_.protocol), Line::checkpoint_reply);
  }
}

Task<std::string> Child::until_gone() {
  co_await changed_.until([this] { return stdout_.drained || process_.exit_status(); });
  co_return co_await exit_status_or("closed its stdout");
}

void Child::kill() const { process_.signal_group(SIGKILL); }

Task<Child::Exit> Child::shut_down(Duration patience) {
  const auto ended = [this] { return process_.exit_status().has_value(); };
  process_.input.reset();
  const bool by_itself = co_await changed_.until(ended, runtime_.now() + patience);
  process_.signal_group(SIGTERM);
  co_await changed_.until(ended, runtime_.now() + termination_grace);
  kill();
  co_await changed_.until([&] { return ended() && stdout_.drained && stderr_.drained; }, runtime_.now() + status_delay);
  co_return by_itself ? Exit::by_itself : Exit::forced;
}

}  // namespace tailrace::multilang
