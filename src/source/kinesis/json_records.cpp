#include <cmath>

#include <simdjson.h>
#include <simdutf.h>

#include "source/kinesis/stored_records.hpp"

namespace tailrace::kinesis {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(HttpResponse::body_padding >= simdjson::SIMDJSON_PADDING, "or every reply would be copied");

/// Decodes each string over its own text, which is never shorter. A second buffer would cost more than the decoding.
class InPlaceReader {
 public:
  explicit InPlaceReader(std::string& body) : body_(body) {}

  std::vector<Record> read(RecordsReply& reply) {
    thread_local ondemand::parser parser;
    ondemand::document document = parser.iterate(body_.data(), body_.size(), body_.capacity());
    std::optional<std::vector<Record>> stored;
    for (ondemand::field field : document.get_object()) {
      const std::string_view name = field.escaped_key();
      ondemand::value value = field.value();
      if (value.is_null()) continue;
      if (name == "Records") {
        stored = read_list(value.get_array());
      } else if (name == "NextShardIterator" || name == "ContinuationSequenceNumber") {
        reply.next_iterator = read_text(value);
      } else if (name == "MillisBehindLatest") {
        reply.lag = std::chrono::milliseconds(value.get_int64().value());
      } else if (name == "ChildShards") {
        const JsonDocument children(value.raw_json());
        for (const Json& child : children.root().elements()) reply.children.push_back(read_shard(child));
      }
    }
    if (!stored) refuse_reply("no Records");
    return std::move(*stored);
  }

 private:
  std::vector<Record> read_list(ondemand::array array) {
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
      add_record(records, record, [&] { return likely_count(record); });
    }
    return records;
  }

  /// If all are like the first. Counting them would take another pass.
  size_t likely_count(const Record::Fields& first) const {
    constexpr size_t names_and_time = 80;
    const size_t each = (first.data.size() / 3 * 4) + first.partition_key.size() + first.sequence_number.size();
    return body_.size() / (each + names_and_time);
  }

  /// With any escapes still in it.
  static std::string_view quoted_text(ondemand::value& value) {
    const std::string_view token = value.raw_json_token();
    if (!token.starts_with('"')) refuse_reply("another type where a string should be");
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
    if (decoded.error != simdutf::SUCCESS) refuse_reply("data that is not base64");
    return overwrite(text, {scratch_.data(), decoded.count});
  }

  std::string& body_;
  /// simdutf does not promise that its input and output may overlap.
  std::string scratch_;
};

}  // namespace

std::vector<Record> read_json_records(std::string& body, RecordsReply& reply) try {
  return InPlaceReader(body).read(reply);
} catch (const simdjson::simdjson_error& error) {
  refuse_reply(error.what());
}

}  // namespace tailrace::kinesis
