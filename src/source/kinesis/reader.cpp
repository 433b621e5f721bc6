#include "source/kinesis/reader.hpp"

#include <algorithm>

#include "aws/cbor.hpp"
#include "source/kinesis/aggregate.hpp"
#include "source/offloading.hpp"

namespace tailrace::kinesis {
namespace {

constexpr Duration missing_before_expired = 10s;

}  // namespace

Reader::Reader(StreamContext& context, const source::ReadOptions& options)
    : context_(context),
      runtime_(context.stream.client().runtime()),
      options_(options),
      cursor_(context.stream, options.shard.id, cursor_after(options.after, options.start_at),
              {.shard_range = options.shard.range,
               .after = options.after,
               .drop_misrouted = context.settings.drop_misrouted_aggregates,
               .stream_fingerprint = context.fingerprint}),
      aged_cursor_(context.stream, context.log, options.shard.id, options.start_at),
      gaps_(context.retention, options.after, options.read_to) {}

Task<source::Continuity> Reader::check_continuity(const source::Page& page) {
  std::optional<source::Gap> gap = co_await gaps_.inspect(page);
  co_return source::Continuity{std::move(gap), gaps_.reached()};
}

Task<> Reader::confirm_stream() {
  context_.identity.throw_if_replaced();
  if (stream_in_doubt_) stream_in_doubt_ = co_await context_.identity.confirm() == StreamIdentity::Answer::refused;
}

Task<std::shared_ptr<RecordsReply>> Reader::decode(std::string body, Reservation memory) {
  missing_since_.reset();
  DecodeOptions decoding = cursor_.decoding();
  decoding.max_records = std::max(body.size() / 4 * 3, options_.memory->room() / 2) / sizeof(Record);

  // Reading CBOR takes a tenth as long as this thread has spent on receiving it. Only base64 and the checksums of
  // aggregates are worth a visit to the pool.
  const bool is_large = body.size() >= source::least_offloaded_bytes;
  const bool is_json = !aws::is_cbor(body);
  auto read = [bytes = std::move(body), reservation = std::move(memory)]() mutable {
    RecordsReply stored = read_records_reply(std::move(bytes));
    stored.memory = std::move(reservation);
    return stored;
  };
  RecordsReply reply = co_await source::offload_if(is_large && is_json, runtime_, std::move(read));
  const bool has_aggregates = std::ranges::any_of(reply.records, may_be_aggregate);
  auto unpack = [stored = std::move(reply), decoding]() mutable {
    auto unpacked = std::make_shared<RecordsReply>(unpack_records_reply(std::move(stored), decoding));
    unpacked->memory.resize(unpacked->footprint());
    return unpacked;
  };
  auto page = co_await source::offload_if(is_large && has_aggregates, runtime_, std::move(unpack));
  context_.encoding.note_success();
  co_return page;
}

// Ending a shard is for good, and a shard that was made a moment ago can look just as gone: not found, and absent from
// a listing that was made before it. So the listing must show shards that came after it, and the whole picture must
// still be the same after a wait.
Task<std::shared_ptr<RecordsReply>> Reader::end_if_expired() {
  const std::vector<Shard> listing = co_await list_shards(context_.stream);
  if (std::ranges::contains(listing, cursor_.shard_id(), &Shard::id)) {
    missing_since_.reset();
    co_return nullptr;
  }
  if (source::listing_predates(listing, cursor_.shard_id())) {
    missing_since_.reset();
    throw Error(Errc::unavailable, "Kinesis does not know the shard yet");
  }
  if (!missing_since_) missing_since_ = runtime_.now();
  if (runtime_.now() - *missing_since_ < missing_before_expired)
    throw Error(Errc::unavailable, "the shard seems to have left the stream, which will be checked again");

  auto end = std::make_shared<RecordsReply>();
  end->ends_shard = end->shard_expired = true;
  end->children = source::children_in(listing, cursor_.shard_id());
  co_return end;
}

}  // namespace tailrace::kinesis
