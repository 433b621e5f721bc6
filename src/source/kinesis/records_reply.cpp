#include "source/kinesis/records_reply.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <simdjson.h>
#include <simdutf.h>

#include "aws/kinesis/stream.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "source/kinesis/aggregate.hpp"
#include "source/kinesis/resend_promise.hpp"
#include "tailrace/error.hpp"

namespace tailrace::kinesis {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(HttpResponse::body_padding >= simdjson::SIMDJSON_PADDING, "or every reply would be copied");

[[noreturn]] void malformed(std::string_view why) {
  throw Error(Errc::corrupt_data, "Kinesis sent malformed records: " + std::string(why));
}

/// Decodes each string over its own text, which is never shorter. A second buffer would cost more than the decoding.
class InPlaceReader {
 public:
  explicit InPlaceReader(std::string& body) : body_(body) {}

  /// Returns the records as Kinesis stores them, and puts the other members in `reply`.
  std::vector<Record> read(RecordsReply& reply) {
    thread_local ondemand::parser parser;
    ondemand::document document = parser.iterate(body_.data(), body_.size(), body_.capacity());
    std::optional<std::vector<Record>> stored;
    for (ondemand::field field : document.get_object()) {
      const std::string_view name = field.escaped_key();
      ondemand::value value = field.value();
      if (value.is_null()) continue;
      if (name == "Records") {
        stored = read_records(value.get_array());
      } else if (name == "NextShardIterator" || name == "ContinuationSequenceNumber") {
        reply.next_iterator = read_text(value);
      } else if (name == "MillisBehindLatest") {
        reply.lag = std::chrono::milliseconds(value.get_int64().value());
      } else if (name == "ChildShards") {
        const JsonDocument children(value.raw_json());
        for (const Json& child : children.root().elements()) reply.children.push_back(read_shard(child));
      }
    }
    if (!stored) malformed("no Records");
    return std::move(*stored);
  }

 private:
  std::vector<Record> read_records(ondemand::array array) {
    std::vector<Record> records;
    for (auto&& element : array) {
      Record::Fields record;
      // By reference, since copying simdjson's iterators is a sixth of the work.
      for (auto&& member : element.get_object()) {
        if (member.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(member.error());
        ondemand::field& field = member.value_unsafe();
        const std::string_view name = field.escaped_key();
        ondemand::value& value = field.value();
        if (name == "Data") {
          record.data = read_base64(value);
        } else if (name == "SequenceNumber") {
          record.sequence_number = quoted_text(value);
        } else if (name == "PartitionKey") {
          if (!value.is_null()) record.partition_key = read_text(value);  // An AUTO stream needs none.
        } else if (name == "ApproximateArrivalTimestamp") {
          record.arrival_time = from_epoch_millis(std::llround(value.get_double().value() * 1000));
        } else if (name == "EncryptionType") {
          record.encrypted = !value.is_null() && read_text(value) != "NONE";
        }
      }
      if (!all_digits(record.sequence_number)) malformed("a bad sequence number");
      if (record.data.data() == nullptr) malformed("a record without data");
      if (records.empty()) records.reserve(likely_count(record));
      records.emplace_back(record);
    }
    if (records.capacity() * sizeof(Record) > body_.size()) records.shrink_to_fit();
    return records;
  }

  /// If all are like the first. Counting them would take another pass.
  size_t likely_count(const Record::Fields& first) const {
    constexpr size_t names_and_time = 80;
    const size_t each = (first.data.size() / 3 * 4) + first.partition_key.size() + first.sequence_number.size();
    return std::min<size_t>(body_.size() / (each + names_and_time), max_records_per_read);
  }

  /// With any escapes still in it.
  static std::string_view quoted_text(ondemand::value& value) {
    const std::string_view token = value.raw_json_token();
    if (!token.starts_with('"')) malformed("another type where a string should be");
    return token.substr(1, token.rfind('"') - 1);
  }

  std::string_view overwrite(std::string_view place, std::string_view bytes) {
    char* start = body_.data() + (place.data() - body_.data());
    return {start, bytes.copy(start, place.size())};
  }

  std::string_view read_text(ondemand::value& value) {
    const std::string_view text = quoted_text(value);
    return text.contains('\\') ? overwrite(text, value.get_string().value()) : text;
  }

  std::string_view read_base64(ondemand::value& value) {
    const std::string_view text = quoted_text(value);
    if (scratch_.size() < text.size()) scratch_.resize(text.size());
    simdutf::result decoded = simdutf::base64_to_binary(text.data(), text.size(), scratch_.data());
    if (decoded.error != simdutf::SUCCESS) {
      const std::string_view unescaped = value.get_string();  // JSON allows "\/".
      decoded = simdutf::base64_to_binary(unescaped.data(), unescaped.size(), scratch_.data());
    }
    if (decoded.error != simdutf::SUCCESS) malformed("data that is not base64");
    return overwrite(text, {scratch_.data(), decoded.count});
  }

  std::string& body_;
  /// simdutf does not promise that its input and output may overlap.
  std::string scratch_;
};

/// With the padding that simdjson reads, and little more, since the records keep all of it.
std::unique_ptr<std::string> fitted_buffer(std::string body) {
  const size_t padded = body.size() + simdjson::SIMDJSON_PADDING;
  if (body.capacity() >= padded && body.capacity() <= padded + (padded / 8))
    return std::make_unique<std::string>(std::move(body));
  auto buffer = std::make_unique<std::string>();
  buffer->reserve(padded);
  buffer->append(body);
  return buffer;
}

/// Notes the stored records that the reply stands for.
void summarise(std::span<const Record> stored, RecordsReply& reply) {
  reply.stored_records = stored.size();
  if (stored.empty()) return;
  reply.first_sequence_number = stored.front().sequence_number();
  reply.first_arrival = stored.front().arrival_time();
  reply.last_sequence_number = stored.back().sequence_number();
  reply.last_arrival = stored.back().arrival_time();
}

void unpack(Deaggregator& deaggregator, const Record& aggregate, const DecodeOptions& options, RecordsReply& reply) {
  using enum Deaggregator::Verdict;
  const std::ptrdiff_t before = std::ssize(reply.records);
  const Deaggregator::Verdict verdict = deaggregator.unpack(aggregate, reply.records);
  if (verdict == sound) return;
  const bool is_sent_again =
      verdict == misrouted &&
      resend_promise_holds(resend_promise_of(aggregate.data()), options.stream_fingerprint, aggregate.arrival_time());
  if (is_sent_again || (verdict == misrouted && options.drop_misrouted))
    reply.records.erase(reply.records.begin() + before, reply.records.end());
  if (is_sent_again) return;
  // Reading resumes with the aggregate of the checkpoint, which has been counted already.
  if (aggregate.position() <= options.after) return;
  if (verdict == misrouted && reply.misrouted.count++ == 0) {
    reply.misrouted.description =
        fmt::format("holds aggregates with keys of other shards, the first at {}: {}", aggregate.sequence_number(),
                    options.drop_misrouted ? "they are dropped, as onMisroutedAggregate asks"
                                           : "they are delivered here, but Java KCL would drop them");
  } else if (verdict == malformed && reply.malformed.count++ == 0) {
    reply.malformed.description = fmt::format(
        "holds aggregates that are empty or malformed, the first at {}: a malformed one is delivered whole, as one "
        "record; check the producer",
        aggregate.sequence_number());
  }
}

void deaggregate(std::vector<Record> stored, const DecodeOptions& options, RecordsReply& reply) {
  const std::vector<bool> aggregates = find_aggregates(stored);
  if (!std::ranges::contains(aggregates, true) && stored.size() <= options.max_records) {
    summarise(stored, reply);
    reply.records = std::move(stored);
    return;
  }
  Deaggregator deaggregator(options.shard_range);
  size_t taken = 0;
  for (; taken < stored.size() && reply.records.size() <= options.max_records; ++taken) {
    if (aggregates[taken]) {
      unpack(deaggregator, stored[taken], options, reply);
    } else {
      reply.records.push_back(stored[taken]);
    }
    if (const size_t each = reply.records.size(); taken == 0)
      reply.records.reserve(each + std::min(each * (stored.size() - 1), options.max_records));
  }
  if (reply.records.capacity() > reply.records.size() * 9 / 8) reply.records.shrink_to_fit();
  summarise(std::span(stored).first(taken), reply);
  reply.truncated = taken < stored.size();
  if (reply.truncated) reply.next_iterator.clear();
}

}  // namespace

RecordsReply decode_records_reply(std::string body, const DecodeOptions& options) {
  RecordsReply reply;
  reply.buffer = fitted_buffer(std::move(body));
  std::vector<Record> stored;
  try {
    stored = InPlaceReader(*reply.buffer).read(reply);
  } catch (const simdjson::simdjson_error& error) {
    malformed(error.what());
  }
  if (stored.empty()) reply.buffer.reset();
  for (const Record& record : stored) reply.stored_bytes += record.data().size() + record.partition_key().size();
  deaggregate(std::move(stored), options, reply);
  reply.ends_shard = reply.next_iterator.empty() && !reply.truncated;

  const auto is_new = [&](const Record& record) { return record.position() > options.after; };
  reply.records.erase(reply.records.begin(), std::ranges::find_if(reply.records, is_new));
  return reply;
}

}  // namespace tailrace::kinesis
