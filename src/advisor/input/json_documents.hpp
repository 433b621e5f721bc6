#pragma once

#include <string>
#include <string_view>

namespace tailrace::keys {

/// Turns JSON that is not one object a line into JSON that is, a block at a time. It takes objects that are spread over
/// lines or joined without any, arrays of objects, and AWS's `{"Records": [...]}`. It leaves the parsing to others.
class JsonDocumentSplitter {
 public:
  /// Whether input that begins so needs this.
  static bool is_needed(std::string_view beginning);

  /// Appends a line for each object that ends in the block. An empty block ends the input.
  void split(std::string_view block, std::string& lines);

 private:
  void add_to_object(char c, std::string& lines);
  void pass_over(char c);

  /// So far, without white space. Empty between objects.
  std::string object_;
  size_t depth_ = 0;  ///< In that object.
  bool in_string_ = false;
  bool is_escaped_ = false;
  size_t open_arrays_ = 0;
  /// Within the array `Records`, and after it until its object ends.
  bool in_records_ = false;
  bool after_records_ = false;
};

}  // namespace tailrace::keys
