#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace tailrace::keys {

/// Decides whose events count, when a trail or a stream has those of several tables.
///
/// A schema's name is often not the table's: it may be a template's logical id, or the name of a new design. So the
/// first table is taken on trial. It stays if it is the only one, and gives way if the schema's own name turns up.
class TableChoice {
 public:
  enum class Decision { take, leave, take_in_place_of_the_others };

  /// `asked_for` is empty unless the user named the table.
  TableChoice(const std::string& schemas_name, const std::string& asked_for)
      : wanted_(asked_for.empty() ? schemas_name : asked_for), allows_trial_(asked_for.empty()) {}

  Decision decide(std::string_view table);
  bool is_on_trial() const { return !on_trial_.empty(); }

  /// At the end: says which tables were taken and left, if that needs saying. Throws `Errc::invalid_argument` if the
  /// events were of no table that can be chosen.
  std::optional<std::string> conclude() const;

 private:
  std::string wanted_;
  bool allows_trial_;
  bool has_seen_wanted_ = false;
  std::string on_trial_;
  /// The first few.
  std::set<std::string, std::less<>> others_;
};

}  // namespace tailrace::keys
