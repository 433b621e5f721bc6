#include "advisor/advice/unsharded.hpp"

#include <algorithm>
#include <unordered_map>

#include "advisor/request_fields.hpp"

namespace tailrace::keys {

Unsharded::Unsharded(const TargetModel& model, const Traffic& traffic, const KeyChange& change)
    : requests(std::from_range, traffic.logs[change.key_schema].requests) {
  const RequestLog& log = traffic.logs[change.key_schema];
  const KeySchema& key_schema = model.key_schemas[change.key_schema];
  const auto place = static_cast<size_t>(std::ranges::find(key_schema.partition_key, change.sharded_column) -
                                         key_schema.partition_key.begin());
  std::unordered_map<std::string, uint32_t> numbers;
  std::vector<uint32_t> renumbered(log.key_count());
  for (uint32_t key = 0; key < renumbered.size(); ++key) {
    std::vector<std::string> parts = decode_key(model, key_schema, log.key(key));
    parts[place].resize(model.service == Service::dynamodb ? std::min(parts[place].rfind('#'), parts[place].size())
                                                           : 0);
    std::string joined;
    for (const std::string& part : parts) append_key_part(joined, part);
    const auto [known, is_new] = numbers.try_emplace(joined, static_cast<uint32_t>(keys.size()));
    if (is_new) keys.push_back(std::move(joined));
    renumbered[key] = known->second;
  }
  std::erase_if(requests, [](const Request& request) { return request.is_copy; });
  for (Request& request : requests) request.key = renumbered[request.key];
  std::ranges::sort(requests, {}, &Request::key);
}

}  // namespace tailrace::keys
