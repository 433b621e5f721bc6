#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "advisor/traffic.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// An item or a row, as the traffic shows it.
struct Image {
  enum class Form : uint8_t {
    /// A user's own row, whose names may be spelt loosely and whose fields may be nested.
    loose,
    /// Just what is stored, so an attribute that is spelt otherwise is another one.
    stored,
    /// The same, but only its key.
    key,
  };

  const Row* row = nullptr;
  Form form = Form::loose;
  /// For a DynamoDB item, whose sets and binary values a row cannot show: the size of each member, with its name.
  std::span<const uint32_t> member_bytes{};
};

/// One request for one item, whatever kind of record told of it.
struct Operation {
  Image item;
  Time time{};
  Effect effect = Effect::replaces;
  bool is_read = false;
  /// Of a read. By default as the options say.
  std::optional<bool> is_eventual{};
  bool in_transaction = false;
  /// The index that a read names.
  std::string_view index{};
  /// If it lacks its partition key, that is because the log left it out, and is no fault.
  bool may_lack_key = false;
  /// As in Request.
  bool is_copy = false;
  bool hides_an_item = false;
  /// The item's own time field takes the place of `time`.
  bool takes_time_field = false;
};

/// Where a row stands in the input.
struct RowPlace {
  std::string_view file;
  uint64_t line = 0;
};

}  // namespace tailrace::keys
