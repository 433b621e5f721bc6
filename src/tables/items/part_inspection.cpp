#include "tables/items/part_inspection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"

namespace tailrace::items {
namespace {

using Problem = AuditReport::Problem;

/// Long enough for a chunk to follow its head into a replica, as a rule.
constexpr Duration second_look_delay = 2s;

bool is_overwritten(const Item& head, const std::string& name, const Entry& entry) {
  if (entry.form != ItemForm::compressed) return head.contains(name);
  const auto* stored = dynamodb::find<AttributeValue::Binary>(head, name);
  return stored == nullptr || stored->bytes.size() != entry.stored_bytes;
}

}  // namespace

void PartInspection::note(const Item& item) {
  std::optional<Manifest> manifest;
  try {
    manifest = read_manifest(item);
  } catch (const Error& error) {
    problems_.push_back({.key = shape_.key_of(item), .kind = Problem::Kind::unchecked, .detail = error.what()});
    return;
  }
  census_.note(item);
  const WallTime now = table_.service_time();
  if (!manifest || has_passed(expiry_of(item, shape_.ttl, now), now)) return;
  const Item key = shape_.key_of(item);
  for (const auto& [name, entry] : manifest->entries) {
    if (is_overwritten(item, name, entry)) suspect(key);
    if (entry.form != ItemForm::offloaded || entry.stored_bytes == 0) continue;
    const std::string folder = entry.object.substr(0, entry.object.rfind('/') + 1);
    references_[{entry.bucket, folder}].push_back({key, name, {entry.object, entry.stored_bytes}});
  }
}

Task<> PartInspection::list_objects() {
  const auto list = [](Parts& parts, std::string bucket, std::string folder) -> Task<std::vector<s3::Object>> {
    s3::Bucket holder = parts.bucket(std::move(bucket));
    co_return co_await holder.list(std::move(folder));
  };
  for (const auto& [place, references] : references_) {
    Result<std::vector<s3::Object>> objects = co_await attempt(list(parts_, place.first, place.second));
    if (objects) std::ranges::sort(*objects);
    for (const Reference& each : references) {
      if (!objects) {
        problems_.push_back({each.key, each.attribute, Problem::Kind::unchecked, objects.error().what()});
      } else if (!std::ranges::binary_search(*objects, each.object)) {
        suspect(each.key);
      }
    }
  }
}

Task<std::optional<Problem>> PartInspection::examine_object(const Entry& entry) {
  if (entry.stored_bytes == 0 || co_await parts_.has_object(entry)) co_return std::nullopt;
  co_return Problem{.kind = Problem::Kind::missing_object,
                    .detail = fmt::format("s3://{}/{} is missing, or cut short", entry.bucket, entry.object)};
}

Task<std::optional<Problem>> PartInspection::examine_chunks(const Item& head, const Entry& entry) {
  const WallTime now = table_.service_time();
  dynamodb::Expressions without_data{.projection = shape_.ttl.empty() ? "#part" : "#part, #ttl",
                                     .names = {{"#part", part_attribute}, {"#ttl", shape_.ttl}}};
  std::optional<Problem> problem;
  for (uint64_t index = 0; index < entry.chunks; ++index) {
    const Item key = chunk_key(shape_.key_of(head), shape_.last_key(), entry.part, index);
    const std::optional<Item> chunk = co_await table_.get_paced(key, without_data, rate_);
    if (!chunk) {
      co_return Problem{.kind = Problem::Kind::missing_chunk,
                        .detail = fmt::format("chunk {} of {} is missing", index + 1, entry.chunks)};
    }
    if (is_sooner(expiry_of(*chunk, shape_.ttl, now), expiry_of(head, shape_.ttl, now))) {
      problem = Problem{.kind = Problem::Kind::chunks_expire_early,
                        .detail = "its chunks expire before the item; 'item gc --yes' mends that"};
    }
  }
  co_return problem;
}

Task<PartInspection::Problems> PartInspection::examine(const Item& key) {
  Problems problems;
  const std::optional<Item> head = co_await table_.get_paced(key, {}, rate_);
  const std::optional<Manifest> manifest = head ? read_manifest(*head) : std::nullopt;
  if (!manifest) co_return problems;
  for (const auto& [name, entry] : manifest->entries) {
    std::optional<Problem> problem;
    if (is_overwritten(*head, name, entry)) {
      problem = Problem{.kind = Problem::Kind::overwritten,
                        .detail = "something other than the item store has changed it; put the item again"};
    } else if (entry.form == ItemForm::offloaded) {
      problem = co_await examine_object(entry);
    } else {
      problem = co_await examine_chunks(*head, entry);
    }
    if (!problem) continue;
    // A part also goes when its value is replaced.
    const std::optional<Item> current = co_await table_.get_paced(key, only_manifest(), rate_);
    if (current && refers_to(*current, entry.part)) problems.push_back({key, name, problem->kind, problem->detail});
  }
  co_return problems;
}

Task<PartInspection::Problems> PartInspection::finish() {
  co_await list_objects();
  for (const Item& key : census_.outliving_their_chunks()) suspect(key);
  for (const Item& key : census_.lacking_chunks()) suspect(key);
  if (!suspects_.empty()) co_await table_.runtime().sleep(second_look_delay);
  for (const auto& [digest, key] : suspects_) {
    const Result<Problems> found = co_await attempt(examine(key));
    if (found) {
      problems_.append_range(*found);
    } else {
      problems_.push_back({.key = key, .kind = Problem::Kind::unchecked, .detail = found.error().what()});
    }
  }
  co_return std::move(problems_);
}

}  // namespace tailrace::items
