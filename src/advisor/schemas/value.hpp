#pragma once

#include <cstdint>
#include <optional>

#include "advisor/schemas/node.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {

/// Works out what an expression in a template stands for.
class Resolver {
 public:
  virtual ~Resolver() = default;
  /// The result is no expression, though its members and elements may be.
  virtual Node resolve(const Node& node) = 0;
};

/// A place in a document, with its path for messages. An expression is resolved when it is reached, so what the advisor
/// does not read can neither fail nor be reported as used. All that lies within an unknown value is unknown too.
/// Reading a value as what it is not throws `Errc::invalid_argument`.
class Value {
 public:
  Value() = default;
  /// The resolver must outlive the value and all that is read from it.
  explicit Value(const Node& node, Resolver* resolver = nullptr, std::string path = {});

  const Node& node() const { return node_; }
  const std::string& path() const { return path_; }
  /// True for an unknown value too.
  explicit operator bool() const { return static_cast<bool>(node_); }
  bool is_unknown() const { return node_.is_unknown(); }
  /// Compares text in any letter case. `word` is in lower case.
  bool is(std::string_view word) const;

  Value operator[](std::string_view name) const;
  /// The elements that are not absent. An unknown list has one unknown element.
  std::vector<Value> items() const;
  /// Itself, unless it is absent.
  Value otherwise(const Value& other) const { return *this ? *this : other; }

  /// Throws unless it is known text that is not empty.
  const std::string& text() const;
  /// Empty unless it is known text.
  std::string known_text() const { return node_.is_text() ? node_.text() : ""; }
  /// Nothing if it is absent, unknown or not above 0, since the services say "no limit" with 0 and -1.
  std::optional<uint64_t> positive_number() const;

  /// A clause that says which value is unknown, and why.
  std::string why_unknown() const;
  Error is_not(std::string_view wanted) const;

 private:
  Node node_;
  Resolver* resolver_ = nullptr;
  std::string path_;
};

}  // namespace tailrace::keys::schemas
