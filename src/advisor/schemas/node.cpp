#include "advisor/schemas/node.hpp"

#include <algorithm>
#include <bit>

#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {

struct Node::Content {
  void count(const Node& child, std::string_view name = {}) {
    constexpr size_t odd_multiplier = 0x9e3779b97f4a7c15;
    for (const size_t part : {std::hash<std::string_view>()(name), child.digest()})
      digest = (std::rotl(digest, 27) ^ part) * odd_multiplier;
    bytes += name.size() + child.byte_count();
    nesting = std::max(nesting, child.content_->nesting + 1);
    values += child.content_->values;
    check_document_size(nesting, values);
  }

  Form form = Form::absent;
  std::string text{}, why{};
  List list{};
  Map map{};
  size_t nesting = 0;
  size_t values = 1;
  size_t bytes = text.size();
  size_t digest = std::hash<std::string>()(text);
};

Node::Node() {
  static const auto absent = std::make_shared<const Content>();
  content_ = absent;
}

Node::Node(std::string text) : content_(std::make_shared<const Content>(Form::text, std::move(text))) {}

Node::Node(List list) {
  Content content{.form = Form::list, .list = std::move(list)};
  for (const Node& element : content.list) content.count(element);
  content_ = std::make_shared<const Content>(std::move(content));
}

Node::Node(Map map) {
  Content content{.form = Form::map, .map = std::move(map)};
  for (const auto& [name, member] : content.map) content.count(member, name);
  content_ = std::make_shared<const Content>(std::move(content));
}

Node Node::unknown(std::string why, std::string spelling) {
  Node node;
  node.content_ = std::make_shared<const Content>(Form::unknown, std::move(spelling), std::move(why));
  return node;
}

Node::Form Node::form() const { return content_->form; }
const std::string& Node::text() const { return content_->text; }
const std::string& Node::why() const { return content_->why; }
const Node::List& Node::list() const { return content_->list; }
const Node::Map& Node::map() const { return content_->map; }
size_t Node::value_count() const { return content_->values; }
size_t Node::byte_count() const { return content_->bytes; }
size_t Node::digest() const { return content_->digest; }

Node Node::operator[](std::string_view name) const {
  const auto found = map().find(name);
  return found == map().end() ? Node() : found->second;
}

Node Node::at(size_t position) const { return position < list().size() ? list()[position] : Node(); }

Node concatenate(const Node::List& parts, std::string_view separator) {
  constexpr size_t max_text_bytes = 64 << 10;
  std::string text;
  std::string why;
  for (const Node& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part.text();
    if (text.size() > max_text_bytes) throw Error(Errc::limit_exceeded, "a value expands to more than 64 KiB of text");
    if (why.empty() && !part.is_text()) why = part.is_unknown() ? part.why() : "a part of it is not text";
  }
  return why.empty() ? Node(std::move(text)) : Node::unknown(std::move(why), std::move(text));
}

bool is_same_text(const Node& one, const Node& other) {
  return one.text() == other.text() && !one.text().contains(unspelt);
}

void check_document_size(size_t nesting, size_t values) {
  if (nesting > max_nesting) throw Error(Errc::limit_exceeded, "the schema is nested more than 200 deep");
  if (values > max_values) {
    throw Error(Errc::limit_exceeded, "the schema has more than 1,000,000 values, counting what YAML aliases stand for",
                "put the table in a file of its own");
  }
}

}  // namespace tailrace::keys::schemas
