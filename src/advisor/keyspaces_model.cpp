#include <algorithm>

#include <fmt/format.h>

#include "advisor/target_model.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/rows/keyspaces_size.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

class KeyspacesModel final : public TargetModel {
 public:
  explicit KeyspacesModel(cql::Table table) : table_(std::move(table)), sizer_(table_) {
    service = Service::keyspaces;
    definition = table_;
    columns = table_.columns;
    key_schemas.push_back({table_.name, table_.partition_key, table_.clustering, /*overwrites=*/true,
                           table_.max_write_units, table_.max_read_units});
    blind_spots = table_.unapplied;
    assumptions = {
        "Row sizes follow AWS's published estimate. It has no rule for sets, uuids, times, floats, decimals or "
        "addresses: sets count as lists, and the others at their size on the wire.",
        "Each partition key has one storage partition to itself. Keyspaces may put several keys together, or split "
        "one; it does not say when."};
    if (table_.has_client_timestamps)
      assumptions.emplace_back("Client-side timestamps add 20 bytes to a column. AWS says 20 to 40.");
  }

  void measure(const Write& write, std::span<WriteSize> sizes, QuotaChecker& quotas) const override {
    KeyspacesRowSize size = sizer_.size(write.values);
    size.row = write.stated_bytes.value_or(size.row);
    size.for_each_quota(table_.has_ttl, [&](std::string_view quota, uint64_t limit, uint64_t actual) {
      quotas.check(quota, limit, actual);
    });
    const bool both = size.row > 0 && size.static_data > 0;
    sizes[0] = both ? WriteSize{size.row, write_units(size.static_data)} : WriteSize{size.row + size.static_data};
  }

  std::optional<ChangedSchema> apply(const KeyChange& change) const override {
    cql::Table table = table_;
    ChangedSchema result;
    const auto comment_on_shard = [&](const std::string& name) {
      return fmt::format("/* {} = unsigned Murmur3 token of {} mod {} */\n", name,
                         name_for_comment(change.column->name), change.shards);
    };
    if (change.kind == Candidate::Kind::added_column) {
      const size_t position = change.column->slot;
      const bool was_clustering = std::erase(table.clustering, position) > 0;
      // CQL allows static columns only in a table that has clustering columns.
      if (table.clustering.empty() && std::ranges::any_of(table.columns, &cql::Column::is_static)) return std::nullopt;
      table.partition_key.push_back(position);
      const uint64_t value = change.mean_value_bytes();
      const uint64_t before = was_clustering ? sizer_.clustering_column(value) : sizer_.regular_column(value);
      result.added_bytes = std::max(sizer_.partition_key_column(value), before) - before;
    } else if (change.reshards) {
      result.definition = comment_on_shard("The shard");
    } else {
      const bool sharded = change.kind == Candidate::Kind::calculated_shard;
      const std::string name = unused_name(sharded ? "shard" : "minute");
      result.new_column = name;
      table.partition_key.push_back(table.columns.size());
      table.columns.push_back({.name = name, .type = {.kind = sharded ? cql::Kind::int32 : cql::Kind::timestamp}});
      const uint64_t shard_size = divide_up(std::to_string(change.shards - 1).size(), 2) + 1;
      result.added_bytes = sizer_.partition_key_column(sharded ? shard_size : sizeof(int64_t));
      result.definition =
          sharded ? comment_on_shard(name) : fmt::format("/* {} = the time, rounded down to a minute */\n", name);
    }
    for (const size_t position : table.partition_key) result.partition_key.push_back(table.columns[position].name);
    result.definition += cql::to_cql(table);
    return result;
  }

  std::string schema(std::span<const KeyChange> changes, std::span<const RaisedCapacity> capacity) const override {
    std::string text =
        changes.empty() ? cql::to_cql(table_) : apply(changes.front()).value_or(ChangedSchema{}).definition;
    for (const RaisedCapacity& raised : capacity) {
      raise_in(text, "write", table_.max_write_units, raised.write_units);
      raise_in(text, "read", table_.max_read_units, raised.read_units);
    }
    return text;
  }

 private:
  /// The table's options are kept as they were written, so the figure is changed in their text. One that is auto
  /// scaling's maximum is left to the reader.
  static void raise_in(std::string& text, std::string_view kind, std::optional<uint64_t> today,
                       std::optional<uint64_t> units) {
    if (!units) return;
    const std::string lower = to_lower(text);
    constexpr std::string_view digits = "0123456789";
    const size_t start = lower.find_first_of(digits, lower.find(fmt::format("'{}_capacity_units'", kind)));
    const size_t length = lower.find_first_not_of(digits, start) - start;
    if (start != std::string::npos && !lower.contains("autoscaling_settings") &&
        parse_number<uint64_t>(lower.substr(start, length)) == today) {
      text.replace(start, length, std::to_string(*units));
    } else {
      text.insert(0, fmt::format("/* Raise the most {} units below to {}. */\n", kind, *units));
    }
  }

  /// Replaces slashes, since a `*/` in a quoted name would end the CQL comment.
  static std::string name_for_comment(const std::string& column) {
    std::string name = cql::quote_name(column);
    std::ranges::replace(name, '/', '?');
    return name;
  }

  cql::Table table_;
  KeyspacesSizer sizer_;
};

}  // namespace

std::shared_ptr<TargetModel> keyspaces_model(cql::Table table) {
  return std::make_shared<KeyspacesModel>(std::move(table));
}

}  // namespace tailrace::keys
