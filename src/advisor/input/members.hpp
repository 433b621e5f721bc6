// Looking into the JSON of AWS's records, whose names come in different letter case from different tools.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// What a row, an object or an array holds. Anything else has no members.
class Members {
 public:
  explicit Members(const Row& row) : fields_(row.fields) {}
  explicit Members(const Field& field) : fields_(&field + 1, field.descendants) {}

  /// An absent field if there is none of that name.
  const Field& operator[](std::string_view name) const {
    for (size_t i = 0; i < fields_.size(); i += 1 + fields_[i].descendants) {
      const std::string_view own = fields_[i].name;
      if (std::ranges::equal(own, name, {}, lower_case, lower_case)) return fields_[i];
    }
    return absent;
  }
  Members inside(std::string_view name) const { return Members((*this)[name]); }
  std::string_view text(std::string_view name) const { return (*this)[name].text; }
  bool has(std::string_view name) const { return (*this)[name].has_value(); }
  bool empty() const { return fields_.empty(); }
  bool is_one() const { return !empty() && fields_.size() == 1 + fields_.front().descendants; }

  void for_each(auto visit) const {
    for (size_t i = 0; i < fields_.size(); i += 1 + fields_[i].descendants) visit(fields_[i]);
  }

 private:
  static constexpr auto lower_case = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  static constexpr Field absent{};
  std::span<const Field> fields_;
};

/// `orders`, from that name or from the ARN of the table, or of its stream or index.
inline std::string_view table_name_in(std::string_view name_or_arn) {
  if (!name_or_arn.starts_with("arn:")) return name_or_arn;
  const std::string_view rest = name_or_arn.substr(std::min(name_or_arn.find('/'), name_or_arn.size() - 1) + 1);
  return rest.substr(0, rest.find('/'));
}

}  // namespace tailrace::keys
