#include "advisor/schemas/serverless_variables.hpp"

#include <fmt/format.h>

#include "advisor/schemas/syntax.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr size_t nowhere = std::string_view::npos;
constexpr size_t max_included_bytes = 16 << 20;

/// The first `wanted` that is in no quotes and in no inner variable.
size_t find_outermost(std::string_view text, char wanted) {
  size_t depth = 0;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == wanted && depth == 0) {
      return i;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else if (c == '{') {
      ++depth;
    } else if (c == '}' && depth > 0) {
      --depth;
    }
  }
  return nowhere;
}

/// A source is a name followed by one colon or a bracket, which `${Name}` and `${AWS::Region}` are not.
bool begins_with_source(std::string_view text) {
  text = trim(text);
  const size_t end = text.find_first_of(":(.${!,");
  if (end == nowhere) return false;
  if (text[end] == '.') return text.starts_with("cf.") || text.starts_with("ssm.");
  return text[end] == '(' || text.starts_with("${") || (text[end] == ':' && !text.substr(end).starts_with("::"));
}

}  // namespace

Node ServerlessVariables::resolve(const Node& node) {
  if (!node.is_text()) return node;
  // Long text costs more, so that the limit on steps bounds the time.
  const Evaluation::Step step(evaluation_, 1 + node.text().size() / 256);
  return node.text().contains("${") ? substitute(node.text()) : node;
}

Node ServerlessVariables::substitute(std::string_view text) {
  const Evaluation::Step step(evaluation_, 1 + text.size() / 256);
  Node::List parts;
  for (size_t open = text.find("${"); open != nowhere; open = text.find("${")) {
    const size_t length = find_outermost(text.substr(open + 2), '}');
    if (length == nowhere) break;
    const std::string_view inside = text.substr(open + 2, length);
    if (open > 0) parts.emplace_back(std::string(text.substr(0, open)));
    parts.push_back(begins_with_source(inside) ? variable(inside)
                                               : concatenate({Node("${"), substitute(inside), Node("}")}));
    text.remove_prefix(open + length + 3);
  }
  if (!text.empty()) parts.emplace_back(std::string(text));
  // A variable that stands alone may be a list or a map.
  return parts.size() == 1 ? parts.front() : concatenate(parts);
}

Node ServerlessVariables::variable(std::string_view sources) {
  const std::string spelling = fmt::format("${{{}}}", trim(sources.substr(0, find_outermost(sources, ','))));
  for (bool is_first = true;; is_first = false) {
    const size_t comma = find_outermost(sources, ',');
    const std::string_view written = trim(sources.substr(0, comma));
    if (written == "null") return {};
    if (Node value = source(written)) {
      if (!is_first && value.is_text())
        evaluation_.assume(fmt::format("{:.80} is taken to be its fallback, '{:.80}'.", spelling, value.text()));
      if (!is_first && !value.is_text() && !value.is_unknown())
        evaluation_.assume(fmt::format("{:.80} is taken to be its fallback, {:.80}.", spelling, written));
      return value;
    }
    if (comma == nowhere) return Node::unknown(fmt::format("{:.80} has no value in the file", spelling), spelling);
    sources.remove_prefix(comma + 1);
  }
}

Node ServerlessVariables::source(std::string_view written) {
  if (written.size() >= 2 && (written.front() == '\'' || written.front() == '"') && written.back() == written.front())
    return substitute(written.substr(1, written.size() - 2));
  Node whole = substitute(written);
  const bool is_one_variable =
      written.starts_with("${") && find_outermost(written.substr(2), '}') + 3 == written.size();
  if (!whole.is_text() || is_one_variable || !begins_with_source(whole.text())) return whole;
  const std::string_view text = whole.text();
  if (const size_t close = text.find(')'); text.starts_with("file(") && close != nowhere)
    return file_value(trim(text.substr(5, close - 5)), text.substr(std::min(close + 2, text.size())));
  const size_t colon = text.find(':');
  const std::string_view kind = text.substr(0, colon);
  const std::string_view address = trim(text.substr(colon + 1));
  if (kind == "opt" || kind == "env") return {};
  if (kind == "self") return own_value(address);
  if (kind == "param") return stage_parameter(address);
  if (text == "sls:stage") return own_value("provider.stage");
  if (text == "aws:region") return own_value("provider.region");
  return Node::unknown(fmt::format("${{{:.80}}} is looked up at deployment", text), fmt::format("${{{}}}", text));
}

Node ServerlessVariables::own_value(std::string_view address) {
  Node value = walk(document_, address);
  // Before version 3 the service could be a map with a name.
  if (address == "service" && value["name"]) return resolve(value["name"]);
  if (address == "service.name" && !value) return walk(document_, "service");
  if (value || !document_["service"] || (address != "provider.stage" && address != "provider.region")) return value;
  const char* fallback = address == "provider.stage" ? "dev" : "us-east-1";
  evaluation_.assume(fmt::format("{} is taken to be the Serverless Framework's default, '{}'.", address, fallback));
  return Node(fallback);
}

Node ServerlessVariables::stage_parameter(std::string_view name) {
  Node stage = own_value("provider.stage");
  if (stage.is_unknown()) return Node::unknown(stage.why(), fmt::format("${{param:{}}}", name));
  if (!stage.is_text()) return stage;
  for (const std::string& group : {stage.text(), std::string("default")}) {
    if (Node value = walk(document_, fmt::format("stages.{}.params.{}", group, name))) return value;
    if (Node value = walk(document_, fmt::format("params.{}.{}", group, name))) return value;
  }
  return {};
}

Node ServerlessVariables::file_value(std::string_view name, std::string_view address) {
  if (name.size() >= 2 && (name.front() == '\'' || name.front() == '"')) name = name.substr(1, name.size() - 2);
  if (path_.empty())
    return Node::unknown(fmt::format("'{}' cannot be found from a schema that is not a file", name),
                         fmt::format("${{file({}):{}}}", name, address));
  const std::filesystem::path file = (path_.parent_path() / name).lexically_normal();
  if (!files_.contains(file)) files_[file] = read_included(file);
  return walk(files_[file], trim(address));
}

Node ServerlessVariables::read_included(const std::filesystem::path& file) {
  const auto unread = [&](std::string_view cause) {
    return Node::unknown(fmt::format("'{}' was not read: {}", file.string(), cause),
                         fmt::format("${{file({})}}", file.string()));
  };
  const bool is_json = file.extension() == ".json";
  if (!is_json && file.extension() != ".yml" && file.extension() != ".yaml") return unread("it is not YAML or JSON");
  // A pipe would keep us waiting.
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return unread("there is no such file");
  const auto text = read_text_file(file, max_included_bytes - included_bytes_);
  if (!text && text.error() == std::errc::file_too_large) return unread("the included files are larger than 16 MiB");
  if (!text) return unread(text.error().message());
  included_bytes_ = std::min(included_bytes_ + text->size(), max_included_bytes);
  if (!is_utf8(*text)) return unread("it is not UTF-8 text");
  try {
    Node document = is_json ? to_node(parse_json(*text).root()) : parse_yaml(*text);
    // Aliases can make a file stand for more than its own size.
    included_bytes_ = std::min(included_bytes_ + document.byte_count() - std::min(document.byte_count(), text->size()),
                               max_included_bytes);
    return document;
  } catch (const Error& error) {
    return unread(error.cause());
  }
}

Node ServerlessVariables::walk(Node node, std::string_view address) {
  node = resolve(node);
  if (address.empty()) return node;
  for (const std::string_view name : split(address, '.')) {
    if (node.is_unknown()) {
      node = concatenate({node, Node(fmt::format("${{.{}}}", name))});
      continue;
    }
    const std::optional<size_t> position = parse_number<size_t>(name);
    node = resolve(position && node.form() == Node::Form::list ? node.at(*position) : node[name]);
  }
  return node;
}

}  // namespace tailrace::keys::schemas
