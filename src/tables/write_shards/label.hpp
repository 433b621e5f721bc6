// How a table's write sharding is spelt: in the tag or comment that records it, and in messages. The first is a stored
// format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tailrace/sink.hpp"

namespace tailrace::write_shards {

inline constexpr const char* sharding_label = "tailrace:write-shards";

/// A name can hold anything, and a tag cannot. Each byte other than a letter, a digit or `_.-` becomes a colon and two
/// hexadecimal digits.
std::string escape_name(std::string_view name);

/// As in `shards=4 column=shard from=reading_id`, or with `random` last.
std::string sharding_text(const WriteSharding& sharding);
/// Nothing unless it is such a text.
std::optional<WriteSharding> parse_sharding(std::string_view text);

/// As the program's flags.
std::string sharding_flags(const WriteSharding& sharding);

/// Throws `Errc::invalid_argument` unless the two agree. `given` need not say what chooses a shard.
void require_as_recorded(std::string_view table, const WriteSharding& recorded, const WriteSharding& given);

}  // namespace tailrace::write_shards
