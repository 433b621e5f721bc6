#include "tables/sinks/keyspaces_sharding.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "aws/client.hpp"
#include "aws/cql/value.hpp"
#include "base/text.hpp"
#include "tables/sinks/keyspaces_session.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::sinks {
namespace {

constexpr uint32_t max_write_shards = 10'000;
constexpr const char* sharding_label = "tailrace:write-shards";
constexpr int sampled_partitions = 16;
constexpr int sampled_rows_each = 8;

/// A quoted name can hold anything, and a tag cannot. Each other byte becomes a colon and two hexadecimal digits.
std::string escape_column_name(std::string_view name) {
  std::string escaped;
  for (const char c : name)
    escaped += is_resource_name({&c, 1}) ? std::string(1, c) : fmt::format(":{:02x}", static_cast<uint8_t>(c));
  return escaped;
}

/// As in `shards=4 column=shard from=reading_id`, or with `random` last. It is a stored format.
std::string sharding_text(const WriteSharding& sharding) {
  return fmt::format("shards={} column={} {}", sharding.shards, escape_column_name(sharding.column),
                     sharding.random ? "random" : "from=" + escape_column_name(sharding.calculated_from));
}

std::optional<WriteSharding> parse_sharding(std::string_view text, const cql::Table& table) {
  const std::vector<std::string_view> words = split(trim(text), ' ');
  if (words.size() != 3 || !words[0].starts_with("shards=")) return std::nullopt;
  WriteSharding sharding{.shards = parse_number<uint32_t>(words[0].substr(words[0].find('=') + 1)).value_or(0),
                         .random = words[2] == "random",
                         .column = ""};
  for (const cql::Column& column : table.columns) {
    if (words[1] == "column=" + escape_column_name(column.name)) sharding.column = column.name;
    if (words[2] == "from=" + escape_column_name(column.name)) sharding.calculated_from = column.name;
  }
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

}  // namespace

ShardRule::ShardRule(const WriteSharding& sharding, const cql::Table& table) {
  const bool is_calculated = !sharding.calculated_from.empty();
  if (sharding.shards == 0) {
    require_suitable(!is_calculated && !sharding.random, "write sharding needs the number of shards",
                     "give --write-shards");
    return;
  }
  require_suitable(sharding.shards <= max_write_shards, "a key can have at most 10,000 shards");
  require_suitable(!is_calculated || !sharding.random, "a shard is either calculated or random");
  shards = sharding.shards;
  column = find_column(table, sharding.column);
  const cql::Kind kind = table.columns[*column].type.kind;
  using enum cql::Kind;
  std::string highest;
  require_suitable(std::ranges::contains(table.partition_key, *column) &&
                       (kind == tinyint || kind == smallint || kind == int32 || kind == bigint || kind == varint) &&
                       cql::encode(kind, std::to_string(shards - 1), highest),
                   fmt::format("the column '{}' cannot hold {} shards", sharding.column, shards),
                   "make it an int in the partition key");
  if (!is_calculated) return;
  calculated_from = find_column(table, sharding.calculated_from);
  require_suitable(!std::ranges::contains(table.partition_key, *calculated_from),
                   fmt::format("a shard calculated from '{}' would spread nothing, as that is in the partition key",
                               sharding.calculated_from),
                   "choose a column that differs within a key, such as a clustering column");
}

Task<RecordedSharding> RecordedSharding::read(cql::Session& session, const cql::LiveTable& live) {
  RecordedSharding recorded;
  recorded.table_ = cql::qualified_name(live.table);
  recorded.label_ = co_await cql::TableLabel::read(session, live, sharding_label);
  const std::optional<std::string>& text = recorded.label_.value();
  if (!text) co_return recorded;
  recorded.sharding_ = parse_sharding(*text, live.table);
  require_suitable(recorded.sharding_.has_value(),
                   fmt::format("table {} records its write shards as '{:.200}', which is not understood",
                               recorded.table_, printable(*text)),
                   "write it as 'shards=N column=NAME from=NAME' with the table's own columns, or use a later release");
  co_return recorded;
}

void RecordedSharding::require(const WriteSharding& given) const {
  if (!sharding_) return;
  const bool names_chooser = given.random || !given.calculated_from.empty();
  require_suitable(given.shards == sharding_->shards && given.column == sharding_->column &&
                       (!names_chooser || given.calculated_from == sharding_->calculated_from),
                   fmt::format("table {} is written with {}, but was given {}", table_, sharding_flags(*sharding_),
                               sharding_flags(given)),
                   "give what the table records, since other shards would miss or duplicate its rows");
}

Task<> check_rows_fit(cql::Session& session, const cql::Table& table, const WriteSharding& given) {
  const ShardRule rule(given, table);
  if (!rule.column) co_return;
  const auto quoted = [&](size_t column) { return cql::quote_name(table.columns[column].name); };
  std::vector<std::string> key(table.partition_key.size());
  std::ranges::transform(table.partition_key, key.begin(), quoted);
  const std::string token = fmt::format("token({})", fmt::join(key, ", "));
  const std::string select =
      fmt::format("SELECT {}, {}{} FROM {}", token, quoted(*rule.column),
                  rule.calculated_from ? ", " + quoted(*rule.calculated_from) : "", cql::qualified_name(table));
  // One query could stay within one partition, so each begins after the last one's. The token goes back as it came,
  // because its type depends on the partitioner.
  cql::Cell after;
  for (int step = 0; step < sampled_partitions; ++step) {
    cql::Values values;
    if (after) values.add(after);
    std::string query =
        fmt::format("{}{} LIMIT {}", select, after ? " WHERE " + token + " > ?" : "", sampled_rows_each);
    const cql::Rows rows = co_await session.read_all(std::move(query), std::move(values));
    if (rows.size() == 0) break;
    if (rows.columns.size() != (rule.calculated_from ? 3U : 2U)) cql::malformed("the wrong columns");
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::span<const cql::Cell> cells = rows[row];
      const std::string shard = cql::decode(table.columns[*rule.column].type.kind, cells[1].value_or(""));
      const uint32_t number = parse_number<uint32_t>(shard).value_or(UINT32_MAX);
      const cql::Cell chooser = rule.calculated_from ? cells[2] : std::nullopt;
      require_suitable(chooser ? number == keys::calculated_shard(*chooser, rule.shards) : number < rule.shards,
                       fmt::format("table {} has a row in shard {}, where {} would not have put it",
                                   cql::qualified_name(table), shard, sharding_flags(given)),
                       "give the flags that its rows were written with");
      after = cells[0];
    }
  }
}

Task<bool> agree_on_sharding(cql::Session& session, const cql::LiveTable& live, const WriteSharding& given,
                             bool may_record, const Logger& log) {
  const RecordedSharding recorded = co_await RecordedSharding::read(session, live);
  recorded.require(given);
  if (recorded.sharding() || given.shards == 0) co_return true;
  if (!may_record) co_return false;

  Result<> done = co_await attempt(check_rows_fit(session, live.table, given));
  if (!done && done.error().code() == Errc::invalid_argument) throw Error(done.error());
  // What cannot be read must not be overwritten.
  if (const auto& refusal = recorded.label().refusal()) done = std::unexpected(*refusal);
  const std::string statement = recorded.label().statement(sharding_text(given));
  if (done) done = co_await attempt(session.run(statement));
  // Another writer may have recorded its own meanwhile. Of two that race, the loser stops here or at its next look.
  const RecordedSharding now = co_await RecordedSharding::read(session, live);
  now.require(given);
  if (done || now.sharding()) {
    log.info("table {} now records that it is written with {}", cql::qualified_name(live.table), sharding_flags(given));
    co_return true;
  }
  log.warning(
      "the write shards could not be recorded with the table, so others can check theirs only against some of "
      "its rows: {}; have its owner run: {}",
      done.error().cause(), statement);
  co_return aws::is_transient(done.error());
}

}  // namespace tailrace::sinks
