#include "tailrace/item_store.hpp"

#include <algorithm>
#include <thread>

#include "aws/dynamodb/item_size.hpp"
#include "base/runtime/loop_thread.hpp"
#include "tables/items/audit.hpp"
#include "tables/items/collector.hpp"
#include "tables/items/store.hpp"
#include "tailrace/item_json.hpp"

namespace tailrace {
namespace {

using items::PackedAttributes;
using items::Store;

/// For compressing and decompressing. They start when first needed.
constexpr unsigned most_compute_threads = 4;

std::string read_up_to(const ByteSource& source, size_t limit) {
  std::string bytes;
  bytes.reserve(limit);
  std::string buffer(size_t{64} << 10, '\0');
  while (bytes.size() < limit) {
    const size_t given = source({buffer.data(), std::min(buffer.size(), limit - bytes.size())});
    if (given == 0) break;
    bytes.append(buffer, 0, given);
  }
  return bytes;
}

/// Packing and sizing a large item can take seconds, so that is done on its caller's thread, where it holds up no
/// other.
template <class Source>
Task<PackedAttributes> pack_on(BlockedCaller& caller, Source& item) {
  PackedAttributes packed;
  co_await caller.run([&] {
    packed = PackedAttributes(std::move(item));
    packed.set_missing_sizes();
  });
  co_return packed;
}

/// `write` must not use the BlockedCaller, whose work cannot be cancelled.
template <class Value>
Task<Value> unless_stopped(Store& store, Task<Value> write, std::stop_token stop) {
  if (!stop.stop_possible()) co_return co_await std::move(write);
  Runtime& runtime = store.storage().table.runtime();
  std::optional<Value> result;
  const auto finish = [&]() -> Task<> { result.emplace(co_await std::move(write)); };
  if (!stop.stop_requested()) co_await race(runtime, finish(), wait_for_stop(runtime, stop));
  if (!result) throw Error(Errc::unavailable, "the write was stopped, and may or may not have been applied");
  co_return std::move(*result);
}

items::AsyncSource read_on(BlockedCaller& caller, const ByteSource& source) {
  return [&caller, &source](size_t limit) -> Task<std::string> {
    std::string bytes;
    co_await caller.run([&] { bytes = read_up_to(source, limit); });
    co_return bytes;
  };
}

}  // namespace

static_assert(ItemSize::limit == dynamodb::max_item_bytes);

ItemSize measure_item(const Item& item) {
  ItemSize size;
  for (const auto& [name, value] : item) {
    size.attributes.push_back({name, dynamodb::attribute_size(name, value)});
    size.bytes += size.attributes.back().bytes;
  }
  std::ranges::stable_sort(size.attributes, std::greater(), &AttributeSize::bytes);
  size.write_units = dynamodb::write_units(size.bytes);
  size.read_units = dynamodb::read_units(size.bytes);
  return size;
}

/// Everything but `thread` is used only on that thread, so the calls share it without locks.
struct ItemStore::State {
  explicit State(ItemStoreOptions options)
      : access(aws::resolve_access(options.aws)), log(options.log), store(dynamodb, s3, std::move(options)) {}

  /// Runs the task that `start(store, caller)` returns. It is given the store because `state_` must not be read on the
  /// store's thread: the destructor or an assignment may change it while a call is running.
  template <class Start>
  auto call(Start start) {
    return thread.call([&](BlockedCaller& caller) { return start(store, caller); });
  }

  aws::Access access;
  Logger log;
  EventLoop loop{{.compute_threads = std::clamp(std::thread::hardware_concurrency(), 1U, most_compute_threads),
                  .blocking_io_threads = 1,
                  .ca_bundle = access.ca_bundle}};
  aws::Client dynamodb{loop, access, aws::dynamodb, {log}};
  aws::Client s3{loop, access, aws::s3, {log}};
  Store store;
  /// Last, so that its destructor waits for running calls before anything that they use is destroyed.
  LoopThread thread{loop};
};

ItemStore::ItemStore(ItemStoreOptions options) : state_(std::make_unique<State>(std::move(options))) {}

ItemStore::ItemStore(ItemStore&&) noexcept = default;
ItemStore& ItemStore::operator=(ItemStore&&) noexcept = default;
ItemStore::~ItemStore() = default;

WriteReport ItemStore::put(Item item, const ItemCondition& condition, const std::stop_token& stop) {
  return state_->call([&](Store& store, BlockedCaller& caller) -> Task<WriteReport> {
    size_t bytes = 0;
    co_await caller.run([&] { bytes = dynamodb::item_size(item); });
    if (bytes <= ItemSize::limit) co_return co_await unless_stopped(store, store.put(std::move(item), condition), stop);
    PackedAttributes packed = co_await pack_on(caller, item);
    co_return co_await unless_stopped(store, store.put_packed(std::move(packed), condition), stop);
  });
}

WriteReport ItemStore::put_packed(PackedItem item, const ItemCondition& condition) {
  return state_->call([&](Store& store, BlockedCaller& caller) -> Task<WriteReport> {
    co_return co_await store.put_packed(co_await pack_on(caller, *item.state_), condition);
  });
}

WriteReport ItemStore::put_stream(Item item, const std::string& attribute, const ByteSource& source,
                                  const ItemCondition& condition, std::optional<uint64_t> source_bytes) {
  return state_->call([&](Store& store, BlockedCaller& caller) -> Task<WriteReport> {
    item.erase(attribute);
    co_return co_await store.put_stream(co_await pack_on(caller, item), attribute, read_on(caller, source), condition,
                                        source_bytes);
  });
}

WriteReport ItemStore::put_packed_stream(PackedItem item, const std::string& attribute, const ByteSource& source,
                                         const ItemCondition& condition, std::optional<uint64_t> source_bytes) {
  return state_->call([&](Store& store, BlockedCaller& caller) -> Task<WriteReport> {
    co_return co_await store.put_stream(co_await pack_on(caller, *item.state_), attribute, read_on(caller, source),
                                        condition, source_bytes);
  });
}

WriteReport ItemStore::update(const Item& key, const std::string& attribute, AttributeValue value,
                              const ItemCondition& condition, const std::stop_token& stop) {
  return state_->call([&](Store& store, BlockedCaller& caller) -> Task<WriteReport> {
    Item change;
    change.emplace(attribute, std::move(value));
    PackedAttributes packed = co_await pack_on(caller, change);
    co_return co_await unless_stopped(store, store.update(key, std::move(packed), condition), stop);
  });
}

WriteReport ItemStore::update_packed(const Item& key, PackedItem change, const ItemCondition& condition) {
  return state_->call([&](Store& store, BlockedCaller& caller) -> Task<WriteReport> {
    co_return co_await store.update(key, co_await pack_on(caller, *change.state_), condition);
  });
}

bool ItemStore::remove(const Item& key, const ItemCondition& condition, const std::stop_token& stop) {
  const auto removal = [&](Store& store, BlockedCaller&) {
    return unless_stopped(store, store.remove(key, condition), stop);
  };
  return state_->call(removal).has_value();
}

std::optional<Item> ItemStore::get(const Item& key, const std::vector<std::string>& attributes) {
  return get_packed(key, attributes).transform(&PackedItem::unpack);
}

std::optional<PackedItem> ItemStore::get_packed(const Item& key, const std::vector<std::string>& attributes) {
  auto item =
      state_->call([&](Store& store, BlockedCaller&) { return read_attributes(store.storage(), key, attributes); });
  if (!item) return std::nullopt;
  return PackedItem(PackedItem::State{std::move(*item)});
}

bool ItemStore::get_stream(const Item& key, const std::string& attribute, const ByteSink& sink) {
  const auto stream = [&](Store& store, BlockedCaller& caller) {
    const auto give = [&caller, &sink](std::string_view piece) { return caller.run([&sink, piece] { sink(piece); }); };
    return stream_attribute(store.storage(), key, attribute, give);
  };
  return state_->call(stream).has_value();
}

GarbageReport ItemStore::collect_garbage(const GarbageOptions& options) {
  const aws::Access& access = state_->access;
  return state_->call(
      [&](Store& store, BlockedCaller&) { return items::collect_garbage(store.storage(), access, options); });
}

AuditReport ItemStore::audit(const AuditOptions& options) {
  return state_->call([&](Store& store, BlockedCaller& caller) {
    const auto report_progress = [&caller, &options](uint64_t count) -> Task<> {
      if (options.progress) co_await caller.run([&] { options.progress(count); });
    };
    return audit_table(store.storage(), options.read_units_per_second, report_progress);
  });
}

ItemStoreUsage ItemStore::usage() const {
  return state_->call([](Store& store, BlockedCaller&) -> Task<ItemStoreUsage> { co_return store.usage(); });
}

}  // namespace tailrace
