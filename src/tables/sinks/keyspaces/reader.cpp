#include <algorithm>
#include <mutex>
#include <queue>

#include <fmt/ranges.h>

#include "aws/cql/catalog.hpp"
#include "aws/cql/composite.hpp"
#include "aws/cql/value.hpp"
#include "base/json.hpp"
#include "base/runtime/event_loop.hpp"
#include "tables/sinks/keyspaces/field_cell.hpp"
#include "tables/sinks/keyspaces/options.hpp"
#include "tables/write_shards/recorded.hpp"

namespace tailrace {
namespace {

constexpr size_t concurrent_reads = 32;

/// A query's conditions, with the shard left open.
class Selection {
 public:
  Selection(const cql::Table& table, const write_shards::Rule& rule, const KeyspacesQuery& query)
      : table_(table), rule_(rule), time_units_(sinks::column_time_units(query.time_units, table)) {
    std::map<size_t, std::string_view> given;
    for (const auto& [name, text] : query.key) given.emplace(cql::find_column(table, name), text);
    const auto take = [&](size_t column) {
      const auto found = given.extract(column);
      if (found) add(column, "=", found.mapped());
      return !found.empty();
    };
    for (const size_t column : table.partition_key) {
      if (column != rule.column && !take(column)) refuse("the key needs a value for '{}'", column);
    }
    const auto next = std::ranges::find_if_not(table.clustering, take);
    if (!given.empty()) refuse("rows cannot be chosen by '{}'", given.begin()->first);
    if (!query.at_least && !query.below) return;
    if (next == table.clustering.end()) throw Error(Errc::invalid_argument, "no clustering column is left to bound");
    if (query.at_least) add(*next, ">=", *query.at_least);
    if (query.below) add(*next, "<", *query.below);
  }

  /// The columns come in the table's order.
  std::string statement() const {
    std::vector<std::string> conditions = conditions_;
    if (rule_.column) conditions.push_back(cql::quote_name(table_.columns[*rule_.column].name) + " = ?");
    return fmt::format("SELECT {} FROM {} WHERE {}", cql::column_list(table_), cql::qualified_name(table_),
                       fmt::join(conditions, " AND "));
  }

  /// For each shard that can hold a row.
  std::vector<cql::Values> values() const {
    if (only_shard_) return {values_for(*only_shard_)};
    std::vector<cql::Values> all;
    all.reserve(rule_.shards);
    for (uint32_t shard = 0; shard < rule_.shards; ++shard) all.push_back(values_for(shard));
    return all;
  }

  /// For the shard after the last, if its column can hold that.
  std::optional<cql::Values> values_beyond() const {
    std::string bytes;
    if (!rule_.column || !cql::encode(table_.columns[*rule_.column].type.kind, std::to_string(rule_.shards), bytes))
      return std::nullopt;
    return values_for(rule_.shards);
  }

 private:
  cql::Values values_for(uint32_t shard) const {
    cql::Values values = values_;
    if (rule_.column)
      values.add(sinks::CellConverter().convert(table_.columns[*rule_.column].type, std::to_string(shard)));
    return values;
  }

  void add(size_t column, std::string_view relation, std::string_view text) {
    const std::string cell = sinks::CellConverter(time_units_[column]).convert(table_.columns[column].type, text);
    if (relation == "=" && column == rule_.calculated_from) only_shard_ = rule_.shard_of_value(cell);
    conditions_.push_back(fmt::format("{} {} ?", cql::quote_name(table_.columns[column].name), relation));
    values_.add(cell);
  }

  [[noreturn]] void refuse(fmt::format_string<const std::string&> cause, size_t column) const {
    throw Error(
        Errc::invalid_argument, fmt::format(cause, table_.columns[column].name),
        "give the partition key, with the number of shards in place of a shard, and any leading clustering columns");
  }

  const cql::Table& table_;
  const write_shards::Rule& rule_;
  std::vector<std::optional<std::chrono::nanoseconds>> time_units_;
  std::vector<std::string> conditions_;
  cql::Values values_;
  std::optional<uint32_t> only_shard_;
};

/// How far one shard has been read.
struct PageCursor {
  bool has_row() const { return position < page.size(); }
  std::span<const cql::Cell> row() const { return page[position]; }

  cql::Values values;
  cql::Rows page{};
  size_t position = 0;
};

bool comes_after(const cql::Table& table, const PageCursor* left, const PageCursor* right) {
  for (const size_t column : table.clustering) {
    const auto order = cql::compare(table.columns[column].type, left->row()[column], right->row()[column]);
    if (std::is_neq(order)) return std::is_gt(order) != table.columns[column].descending;
  }
  return left > right;  // The cursors lie in the order of their shards.
}

std::string row_json(const PageCursor& cursor) {
  JsonWriter out;
  out.begin_object();
  for (size_t i = 0; i < cursor.page.columns.size(); ++i)
    cql::write_json(out.key(cursor.page.columns[i].name), cursor.page.columns[i].type, cursor.row()[i]);
  return out.end_object().take();
}

}  // namespace

struct KeyspacesReader::State {
  State(KeyspacesTable given, WriteSharding rule) : target(std::move(given)), sharding(std::move(rule)) {}

  Task<> load_schema() {
    const cql::LiveTable live = co_await cql::describe_table(session, target.keyspace, target.name);
    recorded = co_await write_shards::RecordedSharding::read(session, live);
    table = live.table;
    if (!recorded.sharding && !rows_fit) {
      co_await write_shards::check_rows_fit(session, table, sharding);
      rows_fit = true;
    }
    statements.clear();
    schema_expires = loop.now() + sinks::schema_lifetime;
  }

  WriteSharding sharding_for(const KeyspacesQuery& query) const {
    WriteSharding chosen = sharding;
    if (const auto& known = recorded.sharding; known && chosen.shards == 0) {
      if (query.key.contains(known->column)) return chosen;  // It asks for one shard by its number.
      chosen.shards = known->shards;
      chosen.column = known->column;
      if (chosen.calculated_from.empty() && !chosen.random) chosen.calculated_from = known->calculated_from;
    }
    recorded.require(chosen);
    return chosen;
  }

  /// Where the table does not record its shards, a row in the next one shows that there are more than were given.
  Task<> check_no_more_shards(cql::Statement& statement, const Selection& selection) {
    std::optional<cql::Values> values = selection.values_beyond();
    if (!values) co_return;
    PageCursor beyond{std::move(*values)};
    co_await read_next_page(statement, {.page_rows = 1}, beyond);
    if (!beyond.has_row()) co_return;
    throw Error(Errc::invalid_argument,
                fmt::format("table {} has more than {} write shards", cql::qualified_name(table), sharding.shards),
                "give the --write-shards that its rows were written with");
  }

  Task<> read(const KeyspacesQuery& query, const RowHandler& on_row) {
    if (loop.now() >= schema_expires) co_await load_schema();
    const write_shards::Rule rule(sharding_for(query), table);
    const Selection selection(table, rule, query);
    const std::string text = selection.statement();
    if (!statements.contains(text)) statements.emplace(text, co_await session.prepare(text));
    if (!recorded.sharding) co_await check_no_more_shards(statements.at(text), selection);
    std::vector<PageCursor> cursors;
    for (cql::Values& values : selection.values()) cursors.push_back({std::move(values)});
    const cql::QueryOptions options{
        .consistency = query.eventual_reads ? cql::Consistency::local_one : cql::Consistency::local_quorum,
        .page_rows = static_cast<int32_t>(std::clamp<size_t>(5000 / cursors.size(), 10, 1000))};
    co_await merge(statements.at(text), options, cursors, on_row);
  }

  Task<> merge(cql::Statement& statement, const cql::QueryOptions& options, std::vector<PageCursor>& cursors,
               const RowHandler& on_row) {
    const auto advance = [&](PageCursor& cursor) { return read_next_page(statement, options, cursor); };
    co_await for_each_concurrently(loop, cursors, concurrent_reads, advance);
    const auto later = [this](const PageCursor* left, const PageCursor* right) {
      return comes_after(table, left, right);
    };
    std::priority_queue<PageCursor*, std::vector<PageCursor*>, decltype(later)> heads(later);
    for (PageCursor& cursor : cursors) {
      if (cursor.has_row()) heads.push(&cursor);
    }
    while (!heads.empty() && on_row(row_json(*heads.top()))) {
      PageCursor& cursor = *heads.top();
      heads.pop();
      ++cursor.position;
      if (!cursor.has_row() && cursor.page.paging_state) co_await advance(cursor);
      if (cursor.has_row()) heads.push(&cursor);
    }
  }

  /// A page can be empty though more follow.
  Task<> read_next_page(cql::Statement& statement, cql::QueryOptions options, PageCursor& cursor) {
    do {
      options.paging_state = cursor.page.paging_state;
      cursor.page = co_await session.read_page(statement, cursor.values, options);
      cursor.position = 0;
    } while (!cursor.has_row() && cursor.page.paging_state);
    if (cursor.has_row() && cursor.page.columns.size() != table.columns.size()) cql::malformed("the wrong columns");
  }

  KeyspacesTable target;
  WriteSharding sharding;
  std::mutex one_call_at_a_time;
  EventLoop loop{{.blocking_io_threads = 1}};
  cql::Session session{loop, sinks::session_options(loop, target)};
  cql::Table table;
  write_shards::RecordedSharding recorded;
  bool rows_fit = false;
  Instant schema_expires = Instant::min();
  std::map<std::string, cql::Statement> statements;
};

KeyspacesReader::KeyspacesReader(const KeyspacesTable& table, WriteSharding sharding)
    : state_(std::make_unique<State>(table, std::move(sharding))) {}
KeyspacesReader::KeyspacesReader(KeyspacesReader&&) noexcept = default;
KeyspacesReader& KeyspacesReader::operator=(KeyspacesReader&&) noexcept = default;
KeyspacesReader::~KeyspacesReader() = default;

void KeyspacesReader::read(const KeyspacesQuery& query, const RowHandler& on_row) {
  const std::scoped_lock lock(state_->one_call_at_a_time);
  try {
    state_->loop.run(state_->read(query, on_row));
  } catch (const Error&) {
    // A changed table may be the cause, so the next call reads its schema again.
    state_->schema_expires = Instant::min();
    throw;
  }
}

}  // namespace tailrace
