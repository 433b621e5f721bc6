#include "tailrace/item_store.hpp"

#include <algorithm>
#include <mutex>

#include "dynamodb/item_size.hpp"
#include "items/store.hpp"
#include "runtime/event_loop.hpp"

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

struct ItemStore::State {
  State(const aws::Access& access, ItemStoreOptions options)
      : loop({.compute_threads = 1, .blocking_io_threads = 1, .ca_bundle = access.ca_bundle}),
        dynamodb(loop, access, aws::dynamodb),
        s3(loop, access, aws::s3),
        store(dynamodb, s3, std::move(options), access) {}

  template <class T>
  T run(Task<T> task) {
    const std::scoped_lock lock(mutex);
    return loop.run(std::move(task));
  }

  std::mutex mutex;
  EventLoop loop;
  aws::Client dynamodb;
  aws::Client s3;
  items::Store store;
};

ItemStore::ItemStore(ItemStoreOptions options) {
  const aws::Access access = aws::resolve_access(options.aws);
  state_ = std::make_unique<State>(access, std::move(options));
}

ItemStore::ItemStore(ItemStore&&) noexcept = default;
ItemStore& ItemStore::operator=(ItemStore&&) noexcept = default;
ItemStore::~ItemStore() = default;

WriteReport ItemStore::put(Item item, const ItemCondition& condition) {
  return state_->run(state_->store.put(std::move(item), condition));
}

WriteReport ItemStore::put_stream(Item item, const std::string& attribute, const ByteSource& source,
                                  const ItemCondition& condition) {
  return state_->run(state_->store.put_stream(std::move(item), attribute, source, condition));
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
