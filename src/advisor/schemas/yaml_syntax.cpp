#include <algorithm>
#include <spanstream>

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "advisor/schemas/syntax.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr size_t max_yaml_documents = 1000;
constexpr size_t max_aliased_bytes = 16 << 20;

Error yaml_error(const YAML::Mark& mark, std::string_view cause) {
  return {Errc::invalid_argument,
          fmt::format("line {} of the schema is not valid YAML: {}", mark.line + 1, printable(cause)),
          "check the indentation and the quotes there and on the line before"};
}

/// `!Sub x` is short for `{"Fn::Sub": x}`. A lone `!` is how the parser marks quoted text.
Node in_long_form(const std::string& tag, Node node) {
  if (tag.size() < 2 || !tag.starts_with('!')) return node;
  const std::string name = tag.substr(1);
  return Node(Node::Map{{name == "Ref" || name == "Condition" ? name : "Fn::" + name, std::move(node)}});
}

/// For a scalar that has no quotes and no tag.
std::string plain_text(const std::string& written, YamlVersion version) {
  const auto is_among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::contains(words, written);
  };
  const bool is_old = version == YamlVersion::v1_1;
  if (is_among({"True", "TRUE"}) || (is_old && is_among({"yes", "Yes", "YES", "on", "On", "ON"}))) return "true";
  if (is_among({"False", "FALSE"}) || (is_old && is_among({"no", "No", "NO", "off", "Off", "OFF"}))) return "false";
  return written;
}

/// Takes keys and values in turn. A map's own members win over merged ones, and an earlier merge over a later one.
Node map_of_pairs(const Node::List& pairs) {
  Node::Map map;
  for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
    const Node& value = pairs[i + 1];
    if (pairs[i].text() != "<<") {
      map[pairs[i].text()] = value;
      continue;
    }
    map.insert_range(value.map());
    for (const Node& merged : value.list()) map.insert_range(merged.map());
  }
  return Node(std::move(map));
}

/// yaml-cpp's own tree has no merge keys, and lets an alias make a cycle.
class NodeBuilder final : public YAML::EventHandler {
 public:
  explicit NodeBuilder(YamlVersion version) : version_(version) {}

  const Node::List& documents() const { return open_.front().children; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    anchors_.clear();
    // At some stray characters the parser gives empty documents without end.
    if (mark.pos == document_start_) throw yaml_error(mark, "a character is out of place");
    document_start_ = mark.pos;
    if (documents().size() == max_yaml_documents)
      throw Error(Errc::limit_exceeded, "the schema has more than 1,000 YAML documents");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override { add({}, anchor, 1); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw yaml_error(mark, "an alias is inside its own anchor");
    aliased_bytes_ += found->second.byte_count();
    if (aliased_bytes_ > max_aliased_bytes) {
      throw Error(Errc::limit_exceeded, "the schema's YAML aliases stand for more than 16 MiB of text",
                  "put the table in a file of its own");
    }
    add(found->second, YAML::NullAnchor, found->second.value_count());
  }
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    add(in_long_form(tag, Node(tag == "?" ? plain_text(value, version_) : value)), anchor, 1);
  }
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(tag, anchor);
  }
  void OnSequenceEnd() override { close(Node(std::move(open_.back().children))); }
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(tag, anchor);
  }
  void OnMapEnd() override { close(map_of_pairs(open_.back().children)); }

 private:
  struct Collection {
    std::string tag;
    YAML::anchor_t anchor = YAML::NullAnchor;
    Node::List children{};
  };

  void open(const std::string& tag, YAML::anchor_t anchor) {
    check_document_size(open_.size(), values_);
    open_.push_back({tag, anchor});
  }

  void close(Node node) {
    const Collection closed = std::move(open_.back());
    open_.pop_back();
    add(in_long_form(closed.tag, std::move(node)), closed.anchor, 1);
  }

  void add(Node node, YAML::anchor_t anchor, size_t new_values) {
    values_ += new_values;
    check_document_size(0, values_);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    open_.back().children.push_back(std::move(node));
  }

  YamlVersion version_;
  /// The first holds the documents.
  std::vector<Collection> open_{1};
  std::map<YAML::anchor_t, Node> anchors_;
  size_t values_ = 0;
  size_t aliased_bytes_ = 0;
  int document_start_ = -1;
};

}  // namespace

Node parse_yaml(std::string_view text, YamlVersion version) try {
  if (text.size() > max_yaml_bytes) throw Error(Errc::limit_exceeded, "the schema is larger than 4 MiB");
  std::ispanstream stream(text);
  YAML::Parser parser(stream);
  NodeBuilder builder(version);
  while (parser.HandleNextDocument(builder)) {
  }
  Node::List documents = builder.documents();
  std::erase_if(documents, [](const Node& document) { return !document; });
  return documents.size() == 1 ? documents.front() : Node(std::move(documents));
} catch (const YAML::Exception& error) {
  // What follows a colon is text from the file.
  throw yaml_error(error.mark, std::string_view(error.msg).substr(0, error.msg.find(':')));
}

}  // namespace tailrace::keys::schemas
