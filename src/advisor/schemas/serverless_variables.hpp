#pragma once

#include <filesystem>
#include <optional>

#include "advisor/schemas/evaluation.hpp"
#include "advisor/schemas/node.hpp"

namespace tailrace::keys::schemas {

/// Resolves the Serverless Framework's `${...}` as a deployment would that is given no options and no environment.
/// It runs no code and asks no service, so a variable that needs either is unknown.
class ServerlessVariables {
 public:
  /// `path` is the file that has the document, if any.
  ServerlessVariables(Node document, std::string_view path, Evaluation& evaluation)
      : document_(std::move(document)), path_(path), evaluation_(evaluation) {}

  /// Changes only text. CloudFormation's own `${Name}` stays as it is.
  Node resolve(const Node& node);

 private:
  Node substitute(std::string_view text);
  /// Takes what is between the braces: sources with commas between them, of which the first that has a value wins.
  Node variable(std::string_view sources);
  /// Absent if the source has no value, so that the next is tried.
  Node source(std::string_view written);
  Node own_value(std::string_view address);
  Node stage_parameter(std::string_view name);
  Node file_value(std::string_view name, std::string_view address);
  Node read_included(const std::filesystem::path& file);
  Node walk(Node node, std::string_view address);

  Node document_;
  std::filesystem::path path_;
  Evaluation& evaluation_;
  std::map<std::filesystem::path, Node> files_;
  size_t included_bytes_ = 0;
};

}  // namespace tailrace::keys::schemas
