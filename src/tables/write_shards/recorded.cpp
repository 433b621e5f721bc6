#include "tables/write_shards/recorded.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/client.hpp"
#include "aws/cql/value.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tables/write_shards/label.hpp"

namespace tailrace::write_shards {
namespace {

constexpr int sampled_partitions = 16;
constexpr int sampled_rows_each = 8;

bool has_columns_of(const WriteSharding& sharding, const cql::Table& table) {
  const auto has = [&](const std::string& name) {
    return std::ranges::contains(table.columns, name, &cql::Column::name);
  };
  return has(sharding.column) && (sharding.random || has(sharding.calculated_from));
}

}  // namespace

Task<RecordedSharding> RecordedSharding::read(cql::Session& session, const cql::LiveTable& live) {
  RecordedSharding recorded{.table = cql::qualified_name(live.table)};
  recorded.label = co_await cql::TableLabel::read(session, live, sharding_label);
  const std::optional<std::string>& text = recorded.label.value;
  if (!text) co_return recorded;
  recorded.sharding = parse_sharding(*text);
  require_valid(recorded.sharding && has_columns_of(*recorded.sharding, live.table),
                fmt::format("table {} records its write shards as '{:.200}', which is not understood", recorded.table,
                            printable(*text)),
                "write it as 'shards=N column=NAME from=NAME' with the table's own columns, or use a later release");
  co_return recorded;
}

void RecordedSharding::require(const WriteSharding& given) const {
  if (sharding) require_as_recorded(table, *sharding, given);
}

Task<> check_rows_fit(cql::Session& session, const cql::Table& table, const WriteSharding& given) {
  const Rule rule(given, table);
  if (!rule.column) co_return;
  const std::string token = fmt::format("token({})", cql::column_list(table, table.partition_key));
  std::vector<size_t> columns{*rule.column};
  if (rule.calculated_from) columns.push_back(*rule.calculated_from);
  const std::string select =
      fmt::format("SELECT {}, {} FROM {}", token, cql::column_list(table, columns), cql::qualified_name(table));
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
    if (rows.columns.size() != 1 + columns.size()) cql::malformed("the wrong columns");
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::span<const cql::Cell> cells = rows[row];
      const std::string shard = cql::decode(table.columns[*rule.column].type.kind, cells[1].value_or(""));
      const uint32_t number = parse_number<uint32_t>(shard).value_or(UINT32_MAX);
      const cql::Cell value = rule.calculated_from ? cells[2] : std::nullopt;
      require_valid(value ? number == rule.shard_of_value(*value) : number < rule.shards,
                    fmt::format("table {} has a row in shard {}, where {} would not have put it",
                                cql::qualified_name(table), shard, sharding_flags(given)),
                    "give the flags that its rows were written with");
      after = cells[0];
    }
  }
}

Task<Recording> check_and_record(cql::Session& session, const cql::LiveTable& live, const WriteSharding& given,
                                 Recording recording, const Logger& log) {
  const RecordedSharding recorded = co_await RecordedSharding::read(session, live);
  recorded.require(given);
  if (recorded.sharding || given.shards == 0) co_return Recording::worth_trying;
  if (recording == Recording::refused) co_return recording;

  Result<> done = co_await attempt(check_rows_fit(session, live.table, given));
  if (!done && done.error().code() == Errc::invalid_argument) throw Error(done.error());
  // A label that we may not read could already hold other shards, so it must not be overwritten.
  if (recorded.label.refusal) done = std::unexpected(*recorded.label.refusal);
  const std::string statement = recorded.label.statement(live, sharding_text(given));
  if (done) done = co_await attempt(session.run(statement));
  // ALTER TABLE has no condition, so two writers with different shards can both record theirs, and the later one
  // stays. The other finds that out here, or when it next reads the schema, and stops.
  const RecordedSharding now = co_await RecordedSharding::read(session, live);
  now.require(given);
  if (done || now.sharding) {
    log.info("table {} now records that it is written with {}", cql::qualified_name(live.table), sharding_flags(given));
    co_return Recording::worth_trying;
  }
  log.warning(
      "the write shards could not be recorded with the table, so others can check theirs only against some of "
      "its rows: {}; have its owner run: {}",
      done.error().cause(), statement);
  co_return aws::is_transient(done.error()) ? Recording::worth_trying : Recording::refused;
}

}  // namespace tailrace::write_shards
