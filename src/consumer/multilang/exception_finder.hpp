#pragma once

#include <string>
#include <string_view>

namespace tailrace::multilang {

/// Reads a child's output for the report of an exception that its client library has swallowed. The Python and Ruby
/// libraries print one, and then answer as if the action had succeeded. With Node's and .NET's, the process dies.
class ExceptionFinder {
 public:
  /// The reports go to stderr. They reach stdout when a script joins the two.
  explicit ExceptionFinder(bool is_stderr) : is_stderr_(is_stderr) {}

  /// The bytes can end anywhere.
  void feed(std::string_view bytes);
  bool found() const { return found_; }
  /// Forgets the beginning of any report that has not come whole.
  void begin_action() { after_python_marker_ = after_ruby_heading_ = false; }

 private:
  void end_line();

  bool is_stderr_;
  std::string line_;
  bool after_python_marker_ = false;
  bool after_ruby_heading_ = false;
  bool found_ = false;
};

}  // namespace tailrace::multilang
