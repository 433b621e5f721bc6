#include "tables/sinks/dynamodb/destination.hpp"

#include <algorithm>
#include <ranges>

#include "aws/dynamodb/item_size.hpp"
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "tables/items/store.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/sinks/dynamodb/record_item.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_dynamodb_requests = 64;
constexpr size_t max_logged_alterations = 20;

ItemStoreOptions store_options(const DynamoDbSinkOptions& options) {
  ItemStoreOptions store = options.store;
  store.forms[origin_attribute] = ItemForm::inlined;
  store.partition_write_units_per_second = options.pacing.partition_write_units_per_second;
  return store;
}

/// Numbers are normalised, so that `1` and `1.0` share a queue as they share a row.
std::string key_text(const AttributeValue& key) {
  if (const auto* number = key.get_if<AttributeValue::Number>())
    return dynamodb::parse_decimal(number->text).value_or(Decimal{}).plain_text();
  const auto* text = key.get_if<std::string>();
  return text != nullptr ? *text : to_base64(*items::raw_bytes(key));
}

uint32_t units_for(uint64_t bytes) { return static_cast<uint32_t>(dynamodb::write_units(bytes)); }

/// An item may lack an index's key. If it has one, that must have the declared type, and a length that a key may have.
bool has_invalid_index_key(const Item& item, const dynamodb::TableDescription& table) {
  const auto is_invalid = [&](const std::string& name, size_t max_bytes) {
    const auto found = item.find(name);
    if (found == item.end()) return false;
    const AttributeValue& value = found->second;
    const std::string& type = table.key_types.at(name);
    if (type == "N") return value.get_if<AttributeValue::Number>() == nullptr;
    const std::string* bytes = items::raw_bytes(value);
    const bool is_string = value.get_if<std::string>() != nullptr;
    return bytes == nullptr || is_string != (type == "S") || bytes->empty() || bytes->size() > max_bytes;
  };
  return std::ranges::any_of(table.indexes, [&](const dynamodb::IndexDescription& index) {
    return is_invalid(index.keys.partition_key, 2048) || is_invalid(index.keys.sort_key, 1024);
  });
}

class DynamoDbDestination final : public Destination {
 public:
  DynamoDbDestination(Runtime& runtime, const aws::Access& access, const DynamoDbSinkOptions& options)
      : runtime_(runtime),
        options_(store_options(options)),
        key_sources_(options.keys),
        log_(options.store.log),
        dynamodb_(runtime, access, aws::dynamodb, {log_}),
        s3_(runtime, access, aws::s3, {log_}),
        store_(dynamodb_, s3_, options_) {}

  Traits traits() const override { return {options_.table, max_dynamodb_requests, items::ItemTable::max_batch_items}; }

  Task<Router> router() override {
    shape_ = std::make_shared<const items::TableShape>(co_await store_.table().shape());
    check_key_sources(key_sources_, *shape_);
    items::check_forms(shape_->room(), options_);
    const auto encoder = std::make_shared<ItemEncoder>(key_sources_, shape_);
    co_return [encoder, shape = shape_, room = shape_->room(), options = options_](const SourceRecord& source) {
      const RecordItem row = encoder->encode(source);
      const bool is_inline = items::stays_inline(row.item, row.bytes, room, options);
      // What a large item costs is known only afterwards, and the store paces its chunks.
      return Route{.partition = key_text(row.item.at(shape->keys().partition_key)),
                   .sequence = key_text(row.item.at(shape->last_key())),
                   .units = std::min(units_for(row.bytes), keys::partition_write_units),
                   .batchable = is_inline && row.is_newer.expression.empty()};
    };
  }

  Task<Result<std::vector<uint32_t>>> write(std::vector<SourceRecord> sources) override {
    auto convert = [sources, shape = shape_, keys = key_sources_] {
      ItemEncoder encoder(keys, shape);
      const auto encode = [&encoder](const SourceRecord& each) { return encoder.encode(each); };
      return sources | std::views::transform(encode) | std::ranges::to<std::vector>();
    };
    std::vector<RecordItem> rows = co_await runtime_.offload(Pool::compute, std::move(convert));
    const uint64_t altered = log_alterations(rows);
    Task<std::vector<uint32_t>> request = rows.size() > 1 ? put_batch(std::move(rows)) : put(std::move(rows.front()));
    Result<std::vector<uint32_t>> written = co_await attempt(std::move(request));
    if (written) {
      records_altered_ += altered;
    } else {
      co_await throw_unless_fault_of_item(written.error(), sources);
    }
    co_return written;
  }

  void add_usage(SinkStats& stats) override {
    stats.write_units = usage().write_units;
    stats.read_units = usage().read_units;
    stats.records_altered = records_altered_;
  }

  ItemStoreUsage usage() const { return store_.usage(); }

 private:
  /// Decides whether a failed write makes a dead letter. Blaming the item wrongly keeps good data out of the table,
  /// while the opposite mistake only stops the shard. So a failure is the table's unless something shows otherwise.
  Task<> throw_unless_fault_of_item(Error failure, const std::vector<SourceRecord>& sources) {
    // These come from our own checks, before anything is sent: of size, keys, names, nesting and numbers.
    if (failure.code() == Errc::invalid_argument || failure.code() == Errc::limit_exceeded) co_return;
    // A fault of the table, such as a disabled KMS key, can have this code too. But no other code is about the item.
    if (failure.service_code() != "ValidationException") throw Error(failure);
    if (sources.size() > 1) co_return;  // The queue sends each item of a refused batch again, to be judged by itself.

    // Index keys are checked only now, and against a new description. With an old one, an index that has since been
    // deleted would send good records away.
    const auto table = co_await dynamodb::Table(dynamodb_, options_.table).describe();
    if (table && has_invalid_index_key(ItemEncoder(key_sources_, shape_).encode(sources.front()).item, *table))
      co_return;

    // Only the message shows the last two cases: DynamoDB counts the item's size higher than we do, or it has an index
    // that DescribeTable, which is eventually consistent, does not list yet. If the wording changes, the shard waits.
    if (!items::is_too_large(failure) && !to_lower(failure.cause()).contains("index key")) throw Error(failure);
  }

  /// Returns how many of the rows were altered.
  uint64_t log_alterations(const std::vector<RecordItem>& rows) {
    uint64_t altered = 0;
    for (const RecordItem& row : rows) {
      if (!row.alterations.empty()) ++altered;
      for (const std::string& each : row.alterations) {
        if (logged_alterations_.size() < max_logged_alterations && logged_alterations_.insert(each).second)
          log_.warning("in a record for table '{}', {}", options_.table, each);
      }
    }
    return altered;
  }

  Task<std::vector<uint32_t>> put_batch(std::vector<RecordItem> rows) {
    std::vector<Item> items;
    std::vector<uint32_t> units;
    for (RecordItem& row : rows) {
      store_.note_size(row.item, row.bytes);
      units.push_back(units_for(row.bytes));
      items.push_back(std::move(row.item));
    }
    co_await store_.table().put_batch(std::move(items));
    co_return units;
  }

  Task<std::vector<uint32_t>> put(RecordItem row) {
    const Result<WriteReport> stored = co_await attempt(store_.put(std::move(row.item), std::move(row.is_newer)));
    // A failed condition means that the table has this record or a newer one, so the record is done.
    if (!stored && stored.error().code() != Errc::condition_failed) throw Error(stored.error());
    uint64_t bytes = stored ? stored->item_bytes : std::min(row.bytes, ItemSize::limit);
    for (const Placement& moved : stored.value_or(WriteReport{}).placements) {
      if (moved.form == ItemForm::partitioned) bytes += moved.stored_bytes;
    }
    co_return std::vector(1, units_for(bytes));
  }

  Runtime& runtime_;
  ItemStoreOptions options_;
  KeySources key_sources_;
  Logger log_;
  aws::Client dynamodb_;
  aws::Client s3_;
  items::Store store_;
  std::shared_ptr<const items::TableShape> shape_;
  std::set<std::string> logged_alterations_;
  uint64_t records_altered_ = 0;
};

}  // namespace

std::unique_ptr<Pipeline> dynamodb_pipeline(Runtime& runtime, const aws::Access& access,
                                            const DynamoDbSinkOptions& options) {
  const Logger log(options.store.log);
  return std::make_unique<Pipeline>(
      runtime, std::make_unique<DynamoDbDestination>(runtime, access, options),
      DeadLetters(runtime, options.dead_letters, [&] { return access; }, log), options.pacing, log);
}

ItemStoreUsage dynamodb_usage(Pipeline& pipeline) {
  return dynamic_cast<DynamoDbDestination&>(pipeline.destination()).usage();
}

}  // namespace tailrace::sinks
