// What the setting `decode` does to records: it undoes gzip, and unpacks the envelopes of CloudWatch Logs.
#pragma once

#include <optional>
#include <span>

#include "base/settings/settings.hpp"
#include "source/reader.hpp"

namespace tailrace::source {

/// A record that would be larger is left as it is.
inline constexpr size_t max_decoded_bytes = size_t{64} << 20;

struct Decoded {
  /// It has only its buffer and its records.
  Page page;
  /// How many of the given records it stands for.
  size_t taken = 0;
  /// Those that are not in the expected form. Each is in the page as it was.
  Anomaly left_as_they_are{};
};

/// Decodes records until it has about `most_bytes`, and at least one stored record. Decoded records up to `after` are
/// left out.
///
/// The log events of a stored record get its sequence number, and count up in their sub-sequence numbers. So the
/// records given must begin with a whole stored record: see `place_to_read_from`.
Decoded decode_records(std::span<const Record> records, Decoding decoding, const Position& after, size_t most_bytes);

/// What a reader must leave out, so that `decode_records` can give all that follows `after`.
Position place_to_read_from(const Position& after, Decoding decoding);

}  // namespace tailrace::source
