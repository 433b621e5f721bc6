#include "consumer/read_doubts.hpp"

#include <algorithm>

#include "fleet/lineage/lineage.hpp"

namespace tailrace::consumer {
namespace {

constexpr Duration missing_before_expired = 10s;

}  // namespace

Task<> ReadDoubts::confirm_stream() {
  identity_.throw_if_replaced();
  if (stream_in_doubt_) stream_in_doubt_ = !co_await identity_.confirm();
}

// Ending a shard is for good, and a shard that was made a moment ago can look just as gone: not found, and absent from
// a listing that was made before it. So the listing must show shards that came after it, and the whole picture must
// still be the same after a wait.
Task<std::shared_ptr<Fetched>> ReadDoubts::end_if_expired(std::shared_ptr<MemoryAccount> memory) {
  const std::vector<kinesis::Shard> listing = co_await stream_.list_shards();
  if (std::ranges::contains(listing, shard_id_, &kinesis::Shard::id)) {
    missing_since_.reset();
    co_return nullptr;
  }
  if (fleet::listing_predates(listing, shard_id_)) {
    missing_since_.reset();
    throw Error(Errc::unavailable, "Kinesis does not know the shard yet");
  }
  const Instant now = stream_.client().runtime().now();
  if (!missing_since_) missing_since_ = now;
  if (now - *missing_since_ < missing_before_expired)
    throw Error(Errc::unavailable, "the shard seems to have left the stream, which will be checked again");

  auto end = std::make_shared<Fetched>(Reservation(std::move(memory)));
  end->shard_expired = true;
  end->reply.children = children_in(listing, shard_id_);
  co_return end;
}

}  // namespace tailrace::consumer
