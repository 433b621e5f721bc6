#include "tables/write_shards/label.hpp"

#include <fmt/format.h>

#include "base/require.hpp"
#include "base/text.hpp"

namespace tailrace::write_shards {
namespace {

/// The name after `prefix`. Empty if the word has none, or is malformed.
std::string name_after(std::string_view prefix, std::string_view word) {
  if (!word.starts_with(prefix)) return {};
  word.remove_prefix(prefix.size());
  std::string name;
  for (size_t at = 0; at < word.size(); ++at) {
    auto byte = static_cast<uint8_t>(word[at]);
    if (byte == ':' && at + 2 < word.size()) {
      std::from_chars(&word[at + 1], &word[at + 1] + 2, byte, 16);
      at += 2;
    }
    name += static_cast<char>(byte);
  }
  return escape_name(name) == word ? name : "";
}

}  // namespace

std::string escape_name(std::string_view name) {
  std::string escaped;
  for (const char c : name)
    escaped += is_resource_name({&c, 1}) ? std::string(1, c) : fmt::format(":{:02x}", static_cast<uint8_t>(c));
  return escaped;
}

std::string sharding_text(const WriteSharding& sharding) {
  return fmt::format("shards={} column={} {}", sharding.shards, escape_name(sharding.column),
                     sharding.random ? "random" : "from=" + escape_name(sharding.calculated_from));
}

std::optional<WriteSharding> parse_sharding(std::string_view text) {
  const std::vector<std::string_view> words = split(trim(text), ' ');
  if (words.size() != 3) return std::nullopt;
  const WriteSharding sharding{.shards = parse_number<uint32_t>(name_after("shards=", words[0])).value_or(0),
                               .calculated_from = name_after("from=", words[2]),
                               .random = words[2] == "random",
                               .column = name_after("column=", words[1])};
  const bool is_whole =
      sharding.shards > 0 && !sharding.column.empty() && sharding.random == sharding.calculated_from.empty();
  return is_whole ? std::optional(sharding) : std::nullopt;
}

std::string sharding_flags(const WriteSharding& sharding) {
  if (sharding.shards == 0) return "no --write-shards";
  std::string flags = fmt::format("--write-shards {}", sharding.shards);
  if (sharding.random) flags += " --shard-by @random";
  if (!sharding.calculated_from.empty()) flags += " --shard-by " + sharding.calculated_from;
  if (sharding.column != WriteSharding().column) flags += " --shard-column " + sharding.column;
  return printable(flags);
}

void require_as_recorded(std::string_view table, const WriteSharding& recorded, const WriteSharding& given) {
  const bool says_how_to_choose = given.random || !given.calculated_from.empty();
  require_valid(given.shards == recorded.shards && given.column == recorded.column &&
                    (!says_how_to_choose || given.calculated_from == recorded.calculated_from),
                fmt::format("table {} is written with {}, but was given {}", table, sharding_flags(recorded),
                            sharding_flags(given)),
                "give what the table records, since other shards would miss or duplicate its rows");
}

}  // namespace tailrace::write_shards
