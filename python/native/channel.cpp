#include "channel.hpp"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>

#include <sys/eventfd.h>
#include <unistd.h>

#include "module.hpp"
#include "tailrace/process.hpp"

namespace tailrace::python {
namespace {

constinit std::atomic<int> busy_count = 0;

bool is_busy() { return busy_count > 0 || has_abandoned_work(); }

/// Exit handlers run last to first, so Python calls this as late as it can. OpenSSL's handler, for one, frees what a
/// thread that is still at work would use.
void skip_exit_handlers_if_busy() {
  ::on_exit(
      [](int status, void* /*unused*/) {
        if (!is_busy()) return;
        std::ignore = std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
}

Object open_channel() { return handle_of(std::make_shared<Channel>()); }

int channel_descriptor(const Handle<Channel>& channel) { return channel->descriptor(); }

/// A tuple of the message alone, so that None can be a message.
Object channel_take(const Handle<Channel>& channel) {
  Channel::Message message = channel->take();
  return message ? tuple_of(message()) : Object::none();
}

void channel_close(const Handle<Channel>& channel) { channel->close(); }

}  // namespace

Channel::Channel() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Channel::~Channel() { ::close(descriptor_); }

void Channel::post(Message message) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return;
  messages_.push_back(std::move(message));
  wake();
}

void Channel::wake() const { ::eventfd_write(descriptor_, 1); }

size_t Channel::size() const {
  const std::scoped_lock lock(mutex_);
  return messages_.size();
}

Channel::Message Channel::take() {
  const std::scoped_lock lock(mutex_);
  if (messages_.empty()) {
    eventfd_t ignored = 0;
    ::eventfd_read(descriptor_, &ignored);
    return nullptr;
  }
  Message first = std::move(messages_.front());
  messages_.pop_front();
  return first;
}

void Channel::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  messages_.clear();
}

Busy::Busy() { ++busy_count; }

Busy::~Busy() { --busy_count; }

void without_signals(const std::function<void()>& start) {
  struct Mask {
    ~Mask() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } mask;
  sigset_t blocked{};
  ::sigfillset(&blocked);
  // A thread raises these itself, and Python's faulthandler should see them.
  for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) ::sigdelset(&blocked, fault);
  ::pthread_sigmask(SIG_BLOCK, &blocked, &mask.before);
  start();
}

Object start_job(std::move_only_function<Channel::Message()> work) {
  const auto channel = std::make_shared<Channel>();
  auto run = [channel, job = std::move(work), busy = std::make_unique<Busy>()]() mutable {
    Channel::Message outcome;
    try {
      outcome = job();
    } catch (...) {
      outcome = [failure = std::current_exception()]() -> Object { std::rethrow_exception(failure); };
    }
    // Python may fork or exit as soon as it has the outcome.
    job = nullptr;
    busy = nullptr;
    channel->post(std::move(outcome));
  };
  try {
    without_signals([&] { std::thread(std::move(run)).detach(); });
  } catch (const std::system_error&) {
    throw out_of_threads();
  }
  return handle_of(channel);
}

void define_channels(Module& module) {
  module.define<open_channel>("open_channel");
  module.define<channel_descriptor>("channel_descriptor");
  module.define<channel_take>("channel_take");
  module.define<channel_close>("channel_close");
  module.define<is_busy>("is_busy");
  module.define<skip_exit_handlers_if_busy>("skip_exit_handlers_if_busy");
}

}  // namespace tailrace::python
