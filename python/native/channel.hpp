#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "object.hpp"

namespace tailrace::python {

/// A queue from the library's threads to Python, with a descriptor that is readable when Python should look.
class Channel {
 public:
  /// It holds only C++ values. Python's thread calls it to make the object, or to throw.
  using Message = std::move_only_function<Object()>;

  Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// For any thread. A closed channel destroys the message.
  void post(Message message);
  /// For any thread. Makes the descriptor readable, for something that is fetched in another way.
  void wake() const;
  size_t size() const;

  int descriptor() const { return descriptor_; }
  /// Null if there is none. Then the descriptor is unreadable until the next `post` or `wake`.
  Message take();
  /// Destroys the messages that wait, and all later ones.
  void close();

 private:
  int descriptor_;
  mutable std::mutex mutex_;
  std::deque<Message> messages_;
  bool is_closed_ = false;
};

/// While one exists, a thread of the library may be in the midst of something. It is then safe neither to run the
/// process's destructors, nor to use the library in a child of `fork`.
class Busy {
 public:
  Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy();
};

/// Calls `start`, so that the threads that it starts take no signals. Those must reach Python's main thread to wake it.
void without_signals(const std::function<void()>& start);

/// Runs `work` on a thread of its own. Returns the handle of a channel that gets one message: its result, or what it
/// threw.
Object start_job(std::move_only_function<Channel::Message()> work);

/// The result of a job that has none.
inline Channel::Message nothing() { return Object::none; }

}  // namespace tailrace::python
