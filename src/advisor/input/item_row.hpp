#pragma once

#include <deque>
#include <string>
#include <vector>

#include "advisor/input/members.hpp"
#include "advisor/operation.hpp"
#include "tailrace/item.hpp"

namespace tailrace::keys {

/// Whether it is in DynamoDB's typed JSON, such as `{"S":"a"}`.
bool is_typed_value(const Field& value);
/// Whether each member is.
bool is_typed_item(Members members);
/// Throws `Errc::invalid_argument` if one is not.
Item typed_item(Members members);

/// Shows a DynamoDB item as a row, with the size that DynamoDB gives each attribute.
class ItemRow {
 public:
  /// Valid until the next call. Throws if DynamoDB would refuse one of the values.
  Image show(Item item, Image::Form form = Image::Form::stored);

 private:
  void add(std::string_view name, const AttributeValue& value);

  Item item_;
  Row row_;
  std::vector<uint32_t> member_bytes_;
  /// The text of binary values.
  std::deque<std::string> texts_;
};

}  // namespace tailrace::keys
