#include "source/decoding.hpp"

#include <algorithm>
#include <expected>
#include <new>

#include <fmt/format.h>
#include <libdeflate.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "source/page_builder.hpp"
#include "tailrace/error.hpp"

namespace tailrace::source {
namespace {

using Payloads = std::vector<std::string>;

[[noreturn]] void refuse_record(const std::string& why) { throw Error(Errc::corrupt_data, why); }

[[noreturn]] void refuse_size() { refuse_record(fmt::format("it unpacks to over {} MiB", max_decoded_bytes >> 20)); }

/// Of any number of gzip members in a row, as `zcat` reads them.
std::string gunzip(libdeflate_decompressor* decompressor, std::string_view packed, size_t most_bytes) {
  std::string plain;
  for (size_t room = std::max<size_t>(8 * packed.size(), 1024);;) {
    const size_t kept = plain.size();
    room = std::min(room, most_bytes - kept);
    size_t used = 0;
    libdeflate_result result{};
    plain.resize_and_overwrite(kept + room, [&](char* out, size_t) {
      size_t made = 0;
      result =
          libdeflate_gzip_decompress_ex(decompressor, packed.data(), packed.size(), out + kept, room, &used, &made);
      return kept + (result == LIBDEFLATE_SUCCESS ? made : 0);
    });
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
      if (kept + room == most_bytes) refuse_size();
      room *= 4;
      continue;
    }
    if (result != LIBDEFLATE_SUCCESS) refuse_record("it is not gzip, or is damaged");
    packed.remove_prefix(used);
    if (packed.empty()) return plain;
  }
}

/// Each event gets the members of the envelope that say where it is from. A control message has no events for us.
Payloads log_events_in(const std::string& text, size_t most_bytes) {
  const JsonDocument envelope(text);
  const std::string_view type = envelope["messageType"].text_or("");
  if (type == "CONTROL_MESSAGE") return {};
  if (type != "DATA_MESSAGE" || envelope["logEvents"].type() != Json::Type::array)
    refuse_record("it is not from CloudWatch Logs");
  Payloads events;
  size_t bytes = 0;
  for (const Json& event : envelope["logEvents"].elements()) {
    if (event.type() != Json::Type::object) refuse_record("a log event is not an object");
    JsonWriter out;
    out.begin_object();
    for (const auto& [name, value] : event.members()) out.key(name).raw(value.dump());
    for (const char* name : {"logGroup", "logStream", "owner"}) {
      if (envelope[name] && !event[name]) out.key(name).raw(envelope[name].dump());
    }
    bytes += events.emplace_back(out.end_object().take()).size();
    if (bytes > most_bytes) refuse_size();
  }
  return events;
}

class RecordDecoder {
 public:
  explicit RecordDecoder(Decoding decoding) : decoding_(decoding) {
    if (!decompressor_) throw std::bad_alloc();
  }

  std::expected<Payloads, std::string> decode(std::string_view data, size_t most_bytes) const try {
    std::string plain = gunzip(decompressor_.get(), data, most_bytes);
    if (decoding_ == Decoding::cloudwatch_logs) return log_events_in(plain, most_bytes);
    Payloads one;
    one.push_back(std::move(plain));
    return one;
  } catch (const Error& error) {
    return std::unexpected(error.cause());
  }

 private:
  Decoding decoding_;
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor_{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
};

}  // namespace

Decoded decode_records(std::span<const Record> records, Decoding decoding, const Position& after, size_t most_bytes) {
  const RecordDecoder decoder(decoding);
  const bool splits = decoding == Decoding::cloudwatch_logs;
  Decoded decoded;
  PageBuilder page;
  std::string_view stored;
  int64_t next_number = 0;
  // The log events of a whole aggregate have to be in memory together, so they share one limit.
  size_t room = 0;
  for (const Record& record : records) {
    const bool is_new = record.sequence_number() != stored;
    stored = record.sequence_number();
    if ((is_new || !splits) && decoded.taken > 0 && page.bytes() >= most_bytes) break;
    ++decoded.taken;
    if (is_new || !splits) {
      next_number = record.sub_sequence_number();
      room = max_decoded_bytes;
    }

    std::expected<Payloads, std::string> payloads = decoder.decode(record.data(), room);
    if (!payloads && Position(stored, next_number) > after && decoded.left_as_they_are.count++ == 0) {
      decoded.left_as_they_are.description =
          fmt::format("holds records that cannot be decoded, and are delivered as they are; the first is {}: {}",
                      format_position(record.position()), payloads.error());
    }
    if (!payloads) payloads = Payloads{std::string(record.data())};
    for (const std::string& data : *payloads) {
      const int64_t number = next_number++;
      room -= std::min(room, data.size());
      if (Position(stored, number) <= after) continue;
      page.add({.data = data,
                .partition_key = record.partition_key(),
                .sequence_number = stored,
                .explicit_hash_key = record.explicit_hash_key(),
                .arrival_time = record.arrival_time(),
                .sub_sequence_number = static_cast<uint32_t>(number),
                .aggregated = record.aggregated() || payloads->size() > 1,
                .encrypted = record.encrypted()});
    }
  }
  decoded.page = std::move(page).finish();
  return decoded;
}

Position place_to_read_from(const Position& after, Decoding decoding) {
  return decoding == Decoding::cloudwatch_logs ? Position(after.sequence_number(), -1) : after;
}

}  // namespace tailrace::source
