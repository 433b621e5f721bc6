#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace tailrace::keys {

/// A value in a row. What an array or object holds follows it directly in `Row::fields`.
struct Field {
  /// A `cell` comes from CSV, which does not say what type it has. An empty one is `absent`.
  enum class Form : uint8_t { absent, null, cell, string, number, boolean, array, object };

  std::string_view name;
  std::string_view text;  ///< A scalar as written, without quotes or escapes.
  Form form = Form::absent;
  uint32_t descendants = 0;

  bool has_value() const { return form > Form::null; }
  bool is_scalar() const { return has_value() && form < Form::array; }
  const Field* next_sibling() const { return this + 1 + descendants; }

  template <class Visit>
  void for_each_child(Visit visit) const {
    for (const Field* child = this + 1; child != next_sibling(); child = child->next_sibling()) visit(*child);
  }
};

/// One JSON object or one line of CSV. Its text belongs to the reader, and lasts until the next row.
struct Row {
  std::vector<Field> fields;
  size_t bytes = 0;  ///< Of the text that it was read from.

  template <class Visit>
  void for_each_member(Visit visit) const {
    for (size_t i = 0; i < fields.size(); i += 1 + fields[i].descendants) visit(fields[i]);
  }
};

/// Reads JSON objects into rows. Unlike a JsonDocument it keeps each number's own digits, and it reuses its buffers.
class JsonRowParser {
 public:
  JsonRowParser();
  ~JsonRowParser();

  /// Throws unless `text` is one object, nested at most 64 deep. A byte-order mark before it is dropped.
  void parse(std::string_view text, Row& row);

 private:
  struct Buffers;
  std::unique_ptr<Buffers> buffers_;
};

}  // namespace tailrace::keys
