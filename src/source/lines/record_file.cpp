#include "source/lines/record_file.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "base/line_reader.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::source {
namespace {

constexpr uint64_t block_bytes = uint64_t{64} << 10;

Error unreadable_file(const std::string& path) {
  return {Errc::invalid_argument, fmt::format("cannot read '{}': {}", path, std::generic_category().message(errno))};
}

}  // namespace

RecordFile::RecordFile(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!file_.is_open() || ::fstat(file_.number(), &status) != 0) throw unreadable_file(path_);
  if (!S_ISREG(status.st_mode)) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is not a regular file", path_),
                "save its lines in one, so that a record that fails can be read again");
  }
  // What is appended later is left out, or a run that sends its dead letters to this file would never end.
  size_ = static_cast<uint64_t>(status.st_size);
  modified_ = from_epoch_millis(int64_t{status.st_mtime} * 1000);
  survey();
}

template <class Visit>
void RecordFile::for_each_line(Place from, Visit visit) const {
  uint64_t read_to = from.offset;
  const auto read_more = [&](std::string& text) {
    const size_t kept = text.size();
    if (kept > max_line_bytes) {
      throw Error(Errc::limit_exceeded, fmt::format("line {} of '{}' is over {} MiB long", from.lines_before + 1, path_,
                                                    max_line_bytes >> 20));
    }
    text.resize(kept + std::min(block_bytes, size_ - read_to));
    const ssize_t count = ::pread(file_.number(), text.data() + kept, text.size() - kept, static_cast<off_t>(read_to));
    if (count < 0) throw unreadable_file(path_);
    if (count == 0 && read_to < size_)
      throw Error(Errc::invalid_argument, fmt::format("'{}' was cut short while it was being read", path_));
    text.resize(kept + static_cast<size_t>(count));
    if (read_to == 0 && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")))
      throw Error(Errc::invalid_argument, fmt::format("'{}' is UTF-16 text", path_), "save it as UTF-8");
    read_to += static_cast<uint64_t>(count);
  };
  LineReader lines(LineReader::LoneCr::ends_line, read_more);
  while (const std::optional<std::string_view> line = lines.next()) {
    from = {from.offset + line->size() + lines.ending().size(), from.lines_before + 1};
    const std::string_view text = trim(without_byte_order_mark(*line));
    if (!text.empty() && !visit(text, from)) return;
  }
}

RecordLine RecordFile::parse(std::string_view text, uint64_t number) const {
  try {
    return parse_record_line(text);
  } catch (const Error& error) {
    throw Error(Errc::invalid_argument, fmt::format("line {} of '{}' {}", number, path_, error.cause()),
                error.remedy());
  }
}

void RecordFile::survey() {
  std::optional<Position> previous;
  std::string digest;
  for_each_line({}, [&](std::string_view text, Place after) {
    const RecordLine line = parse(text, after.lines_before);
    if (digest.empty()) {
      stream_name_ = line.stream;
      shard_id_ = line.shard_id;
    }
    keeps_positions_ &= line.stream == stream_name_ && line.shard_id == shard_id_ && line.position > previous;
    previous = line.position;
    digest = sha256(digest.append(text));
    return true;
  });
  keeps_positions_ &= is_resource_name(stream_name_) && is_resource_name(shard_id_);
  if (keeps_positions_) return;
  stream_name_ = fmt::format("{}-{:.12}", to_valid_utf8(std::filesystem::path(path_).filename().string()), digest);
  shard_id_ = "shardId-000000000000";
}

RecordFile::Stretch RecordFile::read(Place from, size_t most_records, size_t most_bytes) const {
  Stretch stretch{.is_last = true};
  for_each_line(from, [&](std::string_view text, Place after) {
    RecordLine& line = stretch.records.emplace_back(parse(text, after.lines_before));
    if (!keeps_positions_ || !line.position) line.position = Position(std::to_string(after.lines_before));
    if (!line.arrival_time) line.arrival_time = modified_;
    stretch.next = after;
    stretch.is_last = stretch.records.size() < most_records && after.offset - from.offset < most_bytes;
    return stretch.is_last;
  });
  return stretch;
}

}  // namespace tailrace::source
