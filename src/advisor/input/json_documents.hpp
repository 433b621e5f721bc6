#pragma once

#include <string>
#include <string_view>

namespace tailrace::keys {

/// Turns JSON that is not one object a line into JSON that is, a block at a time. It takes objects that are spread over
/// lines or joined without any, and arrays of objects. It leaves the parsing to others.
class JsonDocumentSplitter {
 public:
  /// With `opens_lists`, it also takes the objects out of AWS's `{"Records": [...]}` and `{"Items": [...]}`. What is
  /// left of the latter, which says whether the scan has ended, follows them.
  explicit JsonDocumentSplitter(bool opens_lists) : opens_lists_(opens_lists) {}

  /// Whether input that begins so needs this.
  bool is_needed(std::string_view beginning, bool is_whole_input) const;

  /// Appends a line for each object that ends in the block. An empty block ends the input.
  void split(std::string_view block, std::string& lines);

 private:
  void add_to_object(char c, std::string& lines);
  void pass_over(char c);

  bool may_begin_list() const;
  void open_list_if_from_aws(std::string& lines);

  bool opens_lists_;
  /// So far, without white space. Empty between objects.
  std::string object_;
  size_t depth_ = 0;  ///< In that object.
  bool in_string_ = false;
  bool is_escaped_ = false;
  size_t open_arrays_ = 0;
  /// Where the first element begins in `object_`, of a list that may be AWS's. Otherwise 0.
  size_t first_element_ = 0;
  /// While the objects of a list are being taken out: what its own object had before them.
  std::string outer_object_;
  bool drops_object_ = false;
};

}  // namespace tailrace::keys
