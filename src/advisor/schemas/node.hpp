#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::keys::schemas {

inline constexpr size_t max_nesting = 200;
/// In a document, with each YAML alias counted as all that it stands for.
inline constexpr size_t max_values = 1'000'000;
/// Stands for an unknown value that has no spelling of its own, and so is equal to nothing.
inline constexpr std::string_view unspelt = "${?}";

/// A part of a JSON or YAML document, as it is written. It never changes, and copies share it.
/// Numbers and truth values are text, since templates write them either way. Null is absent.
class Node {
 public:
  enum class Form { absent, text, list, map, unknown };
  using List = std::vector<Node>;
  using Map = std::map<std::string, Node, std::less<>>;

  Node();
  explicit Node(std::string text);
  /// These two throw `Errc::limit_exceeded` past `max_nesting` or `max_values`.
  explicit Node(List list);
  explicit Node(Map map);
  /// A value that the file does not decide. `why` is a clause, such as "parameter Stage has no default".
  /// `spelling` stands for it in longer text, so that two references to the same thing can be seen to be equal.
  /// Values that may differ must not share one, other than `unspelt`.
  static Node unknown(std::string why, std::string spelling = std::string(unspelt));

  Form form() const;
  explicit operator bool() const { return form() != Form::absent; }
  bool is_text() const { return form() == Form::text; }
  bool is_unknown() const { return form() == Form::unknown; }
  /// Each is empty for a node of another form. The text of an unknown value is its spelling.
  const std::string& text() const;
  const std::string& why() const;
  const List& list() const;
  const Map& map() const;
  /// Absent unless there is such a member or element.
  Node operator[](std::string_view name) const;
  Node at(size_t position) const;
  /// Itself and all that it holds.
  size_t value_count() const;
  /// Of all the text and the names of members in it, however much of that is shared.
  size_t byte_count() const;
  /// The same for nodes that are written alike.
  size_t digest() const;

 private:
  struct Content;
  std::shared_ptr<const Content> content_;
};

/// The parts as one text, which is unknown if any of them is not text.
Node concatenate(const Node::List& parts, std::string_view separator = {});

/// Whether both are the same text, or are unknown and certain to turn out the same.
bool is_same_text(const Node& one, const Node& other);

/// Throws `Errc::limit_exceeded` if a document is past `max_nesting` or `max_values`.
void check_document_size(size_t nesting, size_t values);

}  // namespace tailrace::keys::schemas
