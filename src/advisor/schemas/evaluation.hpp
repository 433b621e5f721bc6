#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace::keys::schemas {

/// Bounds the work of resolving a template's expressions, and keeps what was assumed on the way.
class Evaluation {
 public:
  /// Lives while one expression is resolved. Throws `Errc::limit_exceeded` if that goes too deep or takes too long.
  class Step {
   public:
    explicit Step(Evaluation& evaluation, size_t cost = 1);
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step() { --evaluation_.depth_; }

   private:
    Evaluation& evaluation_;
  };

  /// Starts on another part of the template, and forgets the assumptions and the blind spots.
  void restart();
  /// Takes a sentence for the report.
  void assume(std::string_view sentence);
  const std::vector<std::string>& assumptions() const { return assumptions_; }
  /// Takes a sentence about something that could not be applied.
  void add_blind_spot(std::string_view sentence);
  const std::vector<std::string>& blind_spots() const { return blind_spots_; }

 private:
  size_t depth_ = 0;
  size_t steps_ = 0;
  size_t steps_of_earlier_parts_ = 0;
  std::vector<std::string> assumptions_, blind_spots_;
};

}  // namespace tailrace::keys::schemas
