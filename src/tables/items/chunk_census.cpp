#include "tables/items/chunk_census.hpp"

#include <algorithm>

#include "aws/dynamodb/attributes.hpp"

namespace tailrace::items {

void ChunkCensus::note(const Item& item) {
  const auto name_of = [&](const std::string& part) {
    return PartName(typed_json(item.at(shape_.keys().partition_key)), part);
  };
  const std::optional<double> expiry = expiry_of(item, shape_.ttl, now_);
  const std::string part = dynamodb::find_text(item, part_attribute);
  if (!part.empty() && is_chunk_name(item.at(shape_.last_key()), part)) {
    Found& found = found_[name_of(part)];
    ++found.chunks;
    if (is_sooner(expiry, found.first_expiry)) found.first_expiry = expiry;
  }

  const std::optional<Manifest> manifest = read_manifest(item);
  if (!manifest || has_passed(expiry, now_)) return;
  Owner owner{shape_.key_of(item), expiry};
  for (const auto& [name, entry] : manifest->entries) {
    if (entry.chunks > 0) owner.chunks.emplace(name_of(entry.part), entry.chunks);
  }
  if (!owner.chunks.empty()) owners_.push_back(std::move(owner));
}

std::vector<Item> ChunkCensus::owners_with(bool (*is_wrong)(const Owner&, uint64_t chunks, const Found&)) const {
  std::vector<Item> keys;
  for (const Owner& owner : owners_) {
    const bool any = std::ranges::any_of(owner.chunks, [&](const auto& part) {
      return is_wrong(owner, part.second, found_.contains(part.first) ? found_.at(part.first) : Found());
    });
    if (any) keys.push_back(owner.key);
  }
  return keys;
}

std::vector<Item> ChunkCensus::outliving_their_chunks() const {
  return owners_with(
      [](const Owner& owner, uint64_t, const Found& found) { return is_sooner(found.first_expiry, owner.expiry); });
}

std::vector<Item> ChunkCensus::lacking_chunks() const {
  return owners_with([](const Owner&, uint64_t chunks, const Found& found) { return found.chunks < chunks; });
}

}  // namespace tailrace::items
