#include "source/kinesis/encoding_choice.hpp"

namespace tailrace::kinesis {
namespace {

bool wants_cbor(const Stream& stream, KinesisEncoding wanted) {
  return wanted == KinesisEncoding::automatic ? stream.client().is_at_aws() : wanted == KinesisEncoding::cbor;
}

/// A server that does not know CBOR fails, or finds the request invalid. These errors come from one that has read it.
bool may_be_refusal_of_cbor(const Error& error) {
  const std::string& type = error.service_code();
  const bool was_understood = type == "ResourceInUseException" || type == "ExpiredIteratorException";
  return !type.empty() && !was_understood && (error.code() == Errc::rejected || error.code() == Errc::unavailable);
}

}  // namespace

EncodingChoice::EncodingChoice(const Stream& stream, KinesisEncoding wanted, const Logger& log)
    : stream_(stream), log_(log), current_(wants_cbor(stream, wanted) ? Encoding::cbor : Encoding::json) {}

bool EncodingChoice::falls_back_after(const Error& error, Encoding used) {
  if (used == Encoding::json) return false;
  if (error.code() != Errc::corrupt_data && (has_worked_ || !may_be_refusal_of_cbor(error))) return false;
  if (std::exchange(current_, Encoding::json) == Encoding::cbor)
    log_.warning("reading stream '{}' in JSON from now on, since CBOR failed: {}", stream_.name(), error.cause());
  return true;
}

}  // namespace tailrace::kinesis
