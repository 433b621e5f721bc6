#include "cli/line_reader.hpp"

#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t bytes_per_fill = size_t{64} << 10;

[[noreturn]] void cannot_read(const std::string& name) {
  throw Error(Errc::invalid_argument, fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
}

bool has_input(int descriptor, int timeout_millis) {
  pollfd input{.fd = descriptor, .events = POLLIN};
  return ::poll(&input, 1, timeout_millis) > 0;
}

}  // namespace

LineReader::LineReader(const std::string& path, size_t max_line_bytes)
    : name_(path.empty() || path == "-" ? "stdin" : "'" + path + "'"),
      max_line_bytes_(max_line_bytes),
      descriptor_(name_ == "stdin" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) cannot_read(name_);
}

LineReader::~LineReader() { ::close(descriptor_); }

bool LineReader::would_block() const { return !has_input(descriptor_, 10); }

std::string LineReader::where() const { return fmt::format("line {} of {}", line_, name_); }

bool LineReader::fill() {
  buffer_.erase(0, start_);
  searched_ -= std::exchange(start_, 0);
  const size_t kept = buffer_.size();
  buffer_.resize(kept + bytes_per_fill);
  has_input(descriptor_, -1);
  const ssize_t count = ::read(descriptor_, &buffer_[kept], bytes_per_fill);
  if (count < 0) cannot_read(name_);
  buffer_.resize(kept + static_cast<size_t>(count));
  if (line_ == 0 && (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF"))) {
    throw Error(Errc::invalid_argument, name_ + " is UTF-16 text", "save it as UTF-8");
  }
  ended_ = count == 0;
  return !ended_;
}

std::optional<std::string_view> LineReader::next() {
  while (start_ < buffer_.size()) {
    searched_ = std::min(buffer_.find('\n', searched_), buffer_.size());
    std::string_view line = std::string_view(buffer_).substr(start_, searched_ - start_);
    if (line_ == 0) line = without_byte_order_mark(line);
    if (line.ends_with('\r')) line.remove_suffix(1);
    const bool is_whole = searched_ < buffer_.size() || ended_;
    if (!is_whole && line.size() <= max_line_bytes_) break;
    ++line_;
    if (line.size() > max_line_bytes_)
      throw Error(Errc::limit_exceeded, fmt::format("{} is over {} bytes long", where(), max_line_bytes_));
    start_ = searched_ = std::min(searched_ + 1, buffer_.size());
    if (!trim(line).empty()) return line;
  }
  return std::nullopt;
}

}  // namespace tailrace::cli
