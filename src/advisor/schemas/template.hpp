#pragma once

#include <set>

#include "advisor/schemas/intrinsics.hpp"

namespace tailrace::keys::schemas {

/// Whether the node is a resource's definition, as opposed to a template or a part of one.
inline bool is_resource(const Node& node) { return node["Type"].text().starts_with("AWS::"); }

/// The sections of a CloudFormation template, or those that a serverless.yml gathers under `resources`, with its loops
/// unrolled and what is needed to resolve their expressions.
class Template {
 public:
  Template(const Node& document, std::string_view path);
  Template(const Template&) = delete;
  Template& operator=(const Template&) = delete;

  /// The type of each resource, by logical id.
  const std::map<std::string, std::string>& types() const { return types_; }
  /// A clause for each group of resources that could not be read.
  const std::vector<std::string>& unread() const { return unread_; }
  /// What was assumed in finding the sections and the resources, such as a fallback in an included file's name.
  const std::vector<std::string>& assumptions() const { return assumptions_; }
  /// Whether a macro or a second definition changes the resource in a way that was not applied.
  bool is_changed_elsewhere(const std::string& logical_id);

  Value resource(const std::string& logical_id);
  Value properties(const std::string& logical_id);
  /// The text `true` or `false`, or unknown.
  Node is_created(const std::string& logical_id);
  Node physical_name(const std::string& logical_id, std::string_view property) {
    return intrinsics_.physical_name(logical_id, property);
  }
  Evaluation& evaluation() { return evaluation_; }

 private:
  void add_sections(const Node& part);
  void add_resources(const Node& resources);
  void add_resource(const std::string& logical_id, const Node& written);
  void unroll(const Node& loop);
  /// Applies an entry of a serverless.yml's `extensions`.
  void extend(const std::string& logical_id, const Node& written);
  void keep_assumptions();
  /// Passes over, and reports, a part that is unknown or that fails.
  void read_part(const Node& written, const std::function<void(const Node&)>& read);

  Evaluation evaluation_;
  TemplateSections sections_;
  ServerlessVariables variables_;
  Intrinsics intrinsics_{sections_, variables_, evaluation_};
  Node::Map extensions_;
  /// The logical ids whose properties or condition have been given, and those with a change that was not applied.
  std::set<std::string> defined_, redefined_;
  std::map<std::string, std::string> types_;
  std::vector<std::string> unread_, assumptions_;
};

}  // namespace tailrace::keys::schemas
