#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace tailrace::aws {

/// Tells a denial that may pass from one that needs a person. IAM is eventually consistent, so a role can be denied
/// for a while during any change to its policies, even one that takes nothing away.
///
/// A `call` is an operation together with its resource.
class DenialTracker {
 public:
  /// With no grace, every denial is final.
  explicit DenialTracker(Duration grace) : grace_(grace) {}

  Duration grace() const { return grace_; }

  void note_allowed(const std::string& call);
  /// Returns until when the call is worth retrying, or nothing if this denial is final. A call that has never worked
  /// is worth it only while others that did work are being denied too.
  std::optional<Instant> note_denied(const std::string& call, Instant now);
  /// A call that worked before and is being denied now.
  std::optional<std::string> current(Instant now) const;

 private:
  struct Streak {
    Instant first;
    Instant last;
  };

  Duration grace_;
  /// The calls that have worked, and their denials since they last did.
  std::map<std::string, std::optional<Streak>> allowed_;
};

}  // namespace tailrace::aws
