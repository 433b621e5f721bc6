#include "tailrace/item_store.hpp"

#include <algorithm>
#include <mutex>

#include "aws/dynamodb/item_size.hpp"
#include "tables/items/blocking_store.hpp"

namespace tailrace {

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

struct ItemStore::State : items::BlockingStore {
  using BlockingStore::BlockingStore;
};

ItemStore::ItemStore(ItemStoreOptions options) : state_(std::make_unique<State>(std::move(options))) {}

ItemStore::ItemStore(ItemStore&&) noexcept = default;
ItemStore& ItemStore::operator=(ItemStore&&) noexcept = default;
ItemStore::~ItemStore() = default;

WriteReport ItemStore::put(Item item, const ItemCondition& condition) {
  return state_->run(state_->store.put(std::move(item), condition));
}

WriteReport ItemStore::put_stream(Item item, const std::string& attribute, const ByteSource& source,
                                  const ItemCondition& condition, std::optional<uint64_t> source_bytes) {
  return state_->run(state_->store.put_stream(std::move(item), attribute, source, condition, source_bytes));
}

WriteReport ItemStore::update(const Item& key, const std::string& attribute, AttributeValue value,
                              const ItemCondition& condition) {
  return state_->run(state_->store.update(key, attribute, std::move(value), condition));
}

bool ItemStore::remove(const Item& key, const ItemCondition& condition) {
  return state_->run(state_->store.remove(key, condition));
}

std::optional<Item> ItemStore::get(const Item& key, const std::vector<std::string>& attributes) {
  return state_->run(state_->store.get(key, attributes));
}

bool ItemStore::get_stream(const Item& key, const std::string& attribute, const ByteSink& sink) {
  return state_->run(state_->store.get_stream(key, attribute, sink));
}

GarbageReport ItemStore::collect_garbage(const GarbageOptions& options) {
  return state_->run(state_->store.collect_garbage(options));
}

AuditReport ItemStore::audit(const AuditOptions& options) { return state_->run(state_->store.audit(options)); }

ItemStoreUsage ItemStore::usage() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->store.table().usage();
}

}  // namespace tailrace
