#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include "tailrace/error.hpp"

namespace tailrace::consumer {

/// Tells a few bad records from a set-up under which nearly every record fails. Skipping and dead letters are meant for
/// the first. Applied to the second, they would throw the whole stream away and report success.
///
/// A record that succeeds earns credit and one that fails spends it, at rates that break even at the allowed share of
/// failures. Credit is capped, so that a long healthy run does not excuse a fault that begins later.
class FailureBalance {
 public:
  /// How many failures beyond all credit show that the set-up is wrong.
  static constexpr int64_t proof = 10;

  FailureBalance() = default;
  explicit FailureBalance(int64_t max_failed_percent) : earning_(max_failed_percent) {}

  /// These have no order among themselves.
  void note(size_t succeeded, size_t failed) {
    const int64_t change = (static_cast<int64_t>(succeeded) * earning_) - (static_cast<int64_t>(failed) * cost());
    recent_ = std::min(recent_ + change, recent_credit * cost());
    overall_ = std::min(overall_ + change, overall_credit * cost());
  }
  FailureBalance after(size_t succeeded, size_t failed = 0) const {
    FailureBalance later = *this;
    later.note(succeeded, failed);
    return later;
  }

  /// Too little has succeeded lately to be sure that the latest failures were the records' own fault.
  bool in_doubt() const { return recent_ < 0; }
  bool overdrawn() const { return overall_ < 0; }
  bool overdrawn_by(int64_t failures) const { return overdrawn() && overall_ <= -failures * cost(); }

 private:
  /// In failures.
  static constexpr int64_t recent_credit = 20;
  static constexpr int64_t overall_credit = 1000;

  int64_t cost() const { return 100 - earning_; }

  int64_t earning_ = 90;
  int64_t recent_ = 0;
  int64_t overall_ = 0;
};

/// What ends a run whose balance is overdrawn. `example` is one record's failure.
inline Error nearly_every_record_fails(std::string_view stream, const Error& example) {
  return {example.code(),
          fmt::format("nearly every record of stream '{}' fails, so the set-up is probably wrong: {}", stream,
                      example.what()),
          "mend that and start again, or set maxFailedRecordsPercent=100 if the records themselves are bad"};
}

}  // namespace tailrace::consumer
