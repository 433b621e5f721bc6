// Records as lines of JSON: what `consume --format json` prints, and dead letters. `produce --format json` reads them,
// and so does the source of file_source.hpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "tailrace/batch.hpp"

namespace tailrace::source {

/// Room for a record of 64 MiB, the most that decoding gives, in base64.
inline constexpr size_t max_line_bytes = size_t{96} << 20;

/// What a line says. Only `data` is required.
struct RecordLine {
  std::string data;
  std::string partition_key{};
  std::string stream{};
  std::string shard_id{};
  std::optional<Position> position{};
  std::optional<WallTime> arrival_time{};
};

/// Members match in any letter case, and unknown ones are ignored. The cause of what it throws can follow "line 3 of
/// 'file'".
RecordLine parse_record_line(std::string_view text);

/// One object with no newline. With a `failure` it is a dead letter.
std::string format_record_line(const ShardInfo& shard, const Record& record,
                               std::optional<std::string_view> failure = std::nullopt);

/// Streams in two accounts can have the same name, and so can one that was deleted and its successor.
inline const std::string& stream_identity(const ShardInfo& shard) {
  return shard.stream_id.empty() ? shard.stream : shard.stream_id;
}

/// Names the record, and sorts as the records of a shard do.
std::string position_text(const ShardInfo& shard, const Record& record);

}  // namespace tailrace::source
