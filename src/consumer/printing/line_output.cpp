#include "consumer/printing/line_output.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"

namespace tailrace::printing {
namespace {

constexpr size_t full_buffer_bytes = size_t{32} << 10;
constexpr int wait_for_room_millis = 20;
/// How long the reader must still be there after it has taken the newest line.
constexpr Duration reader_survival = 250ms;
/// One read of a socket takes piece after piece, also those that are written while it is under way.
constexpr Duration longest_socket_read = 20ms;
constexpr Duration least_time_between_syncs = 100ms;
constexpr int hung_up = POLLERR | POLLHUP;

int poll_for_room(int descriptor, int timeout_millis) {
  pollfd target{.fd = descriptor, .events = POLLOUT};
  return ::poll(&target, 1, timeout_millis) > 0 ? target.revents : 0;
}

}  // namespace

LineOutput::LineOutput(int descriptor, bool checkpoints)
    : descriptor_(descriptor), kind_(kind_of(descriptor)), checkpoints_(checkpoints) {}

LineOutput::Kind LineOutput::kind_of(int descriptor) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return Kind::other;
  if (S_ISFIFO(status.st_mode)) return Kind::pipe;
  if (S_ISSOCK(status.st_mode)) return Kind::socket;
  if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) return Kind::file;
  return ::isatty(descriptor) == 1 ? Kind::terminal : Kind::other;
}

uint64_t LineOutput::add_line(std::string_view text) {
  buffer_.erase(0, buffer_.size() - (added_ - written_));
  buffer_.append(text).push_back('\n');
  newest_line_ = added_;
  emptied_at_.reset();
  return added_ += text.size() + 1;
}

// The newest line does not count, since it may be held back whatever its size.
bool LineOutput::is_full() const { return newest_line_ >= written_ + full_buffer_bytes; }

uint64_t LineOutput::writable_end() const {
  const bool may_write_newest = written_ > newest_line_ || (taken_ == newest_line_ && is_between_reads_);
  return checkpoints_ && has_reader() && !may_write_newest ? newest_line_ : added_;
}

void LineOutput::note_unread(size_t unread, Instant time) {
  // This errs low: a socket counts its own overhead, and another process may write to the same pipe.
  const uint64_t taken = written_ - std::min<uint64_t>(unread, written_);
  // The reader has come back since the last poll, so it has dealt with what it had by then.
  if (taken > taken_) {
    dealt_with_ = taken_.exchange(taken);
    taken_at_ = time;
  }
  is_between_reads_ = kind_ == Kind::pipe || time - taken_at_ >= longest_socket_read;
  // From a socket it may have taken both in a single read, so there it must also still be there a moment later.
  if (kind_ == Kind::pipe || time - unconfirmed_.since >= reader_survival) {
    done_ = std::max<uint64_t>(done_, kind_ == Kind::pipe ? dealt_with_ : unconfirmed_.offset);
    unconfirmed_ = {dealt_with_, time};
  }
  if (taken_ == added_ && !emptied_at_) emptied_at_ = time;
}

size_t LineOutput::poll_descriptor() {
  if (!has_reader()) return kind_ != Kind::terminal ? SIZE_MAX : poll_for_room(descriptor_, 0) != 0 ? PIPE_BUF : 0;

  const auto count_unread = [this] {
    int count = 0;
    ::ioctl(descriptor_, kind_ == Kind::pipe ? FIONREAD : SIOCOUTQ, &count);
    return static_cast<size_t>(count);
  };
  // In this order, because a socket whose reader has gone discards what was unread, and so looks drained.
  const Instant time = std::chrono::steady_clock::now();
  const size_t unread = count_unread();
  const int events = poll_for_room(descriptor_, 0);
  if ((events & hung_up) != 0) {
    if (checkpoints_ && kind_ == Kind::pipe) note_unread(count_unread(), time);
    failure_ = EPIPE;
    return 0;
  }
  if (checkpoints_) note_unread(unread, time);
  if (emptied_at_ && time - *emptied_at_ >= reader_survival) done_ = added_;
  if (events == 0) return 0;
  const int capacity = kind_ == Kind::pipe && unread == 0 ? ::fcntl(descriptor_, F_GETPIPE_SZ) : 0;
  return static_cast<size_t>(std::max(capacity, PIPE_BUF));
}

void LineOutput::write_what_fits() {
  while (failure_ == 0) {
    const size_t room = poll_descriptor();
    const uint64_t wanted = writable_end() - written_;
    if (room == 0 || wanted == 0) return;
    std::string_view piece =
        std::string_view(buffer_).substr(buffer_.size() - (added_ - written_), std::min<uint64_t>(room, wanted));
    // A stop then leaves no half line behind.
    if (const size_t end = piece.rfind('\n'); end != std::string_view::npos) piece = piece.substr(0, end + 1);

    const ssize_t count = ::write(descriptor_, piece.data(), piece.size());
    if (count < 0) {
      // Node, for one, hands its children descriptors that do not block.
      if (errno != EAGAIN && errno != EINTR) failure_ = errno == ECONNRESET ? EPIPE : errno;
      return;
    }
    written_ += static_cast<uint64_t>(count);
    if (checkpoints_ && has_reader()) continue;
    taken_ = written_;
    if (!checkpoints_ || kind_ != Kind::file) done_ = written_;
    if (written_ == added_) return;
  }
}

void LineOutput::flush(const std::atomic<bool>& abandoned) {
  for (;;) {
    write_what_fits();
    if (failure_ != 0 || written_ == writable_end() || stopped_ || abandoned) return;
    poll_for_room(descriptor_, wait_for_room_millis);
  }
}

void LineOutput::sync_file() {
  if (synced_at_ && std::chrono::steady_clock::now() - *synced_at_ < least_time_between_syncs) return;
  std::error_code unknown;
  // The shell may only just have made the file.
  if (!synced_at_)
    sync_folder_of(std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor_), unknown));
  // A failure is final, since a second try can succeed though the data is gone. EINVAL means that there is no disk.
  if (::fdatasync(descriptor_) == 0 || errno == EINVAL) {
    done_ = written_;
  } else if (errno != EINTR) {
    failure_ = errno;
  }
  synced_at_ = std::chrono::steady_clock::now();
}

void LineOutput::advance() {
  write_what_fits();
  if (kind_ == Kind::file && failure_ == 0 && done_ < written_) sync_file();
}

}  // namespace tailrace::printing
