#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/settings/settings.hpp"

namespace tailrace::kinesis {

/// The encoding in which a stream's readers ask for records. CBOR costs much less, but JSON is what every server gets
/// right, so any sign that CBOR does not work turns the stream to JSON for the rest of the run.
class EncodingChoice {
 public:
  EncodingChoice(const Stream& stream, KinesisEncoding wanted, const Logger& log);

  Encoding current() const { return current_; }
  /// For each reply or event that has been decoded.
  void note_success() { has_worked_ = true; }
  /// For each read in `used` that has failed. Returns whether it should simply be made again, in JSON.
  bool falls_back_after(const Error& error, Encoding used);

 private:
  const Stream& stream_;
  const Logger& log_;
  Encoding current_;
  bool has_worked_ = false;
};

}  // namespace tailrace::kinesis
