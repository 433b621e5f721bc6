#include "consumer/shard_reader.hpp"

#include <algorithm>

namespace tailrace::consumer {

kinesis::DecodeOptions decoding_for(const fleet::Lease& lease, Position after, const Settings& settings) {
  return {.shard_range = lease.range.value_or(kinesis::HashRange{}),
          .after = std::move(after),
          .drop_misrouted = settings.drop_misrouted_aggregates};
}

Task<std::shared_ptr<Fetched>> decode(Runtime& runtime, std::string body, Reservation memory, size_t room,
                                      kinesis::DecodeOptions options) {
  options.max_records = std::max(body.size() / 4 * 3, room / 2) / sizeof(Record);
  auto work = [text = std::move(body), reservation = std::move(memory), options]() mutable {
    auto decoded =
        std::make_shared<Fetched>(std::move(reservation), kinesis::decode_records_reply(std::move(text), options));
    decoded->memory.resize(decoded->reply.footprint());
    return decoded;
  };
  return runtime.offload(Pool::compute, std::move(work));
}

std::vector<kinesis::Shard> children_in(std::vector<kinesis::Shard> listing, const std::string& shard_id) {
  std::erase_if(listing, [&](const kinesis::Shard& shard) { return !std::ranges::contains(shard.parents, shard_id); });
  return listing;
}

}  // namespace tailrace::consumer
