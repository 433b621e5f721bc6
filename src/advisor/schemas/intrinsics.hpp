#pragma once

#include "advisor/schemas/serverless_variables.hpp"
#include "advisor/schemas/value.hpp"

namespace tailrace::keys::schemas {

inline constexpr std::string_view changed_elsewhere =
    "A macro or a second definition changes the table, and was not applied.";

/// The sections of a template that expressions refer to.
struct TemplateSections {
  Node::Map parameters{}, mappings{}, conditions{}, resources{};
};

/// Resolves CloudFormation's intrinsic functions, with each parameter at its default.
/// The Serverless Framework's variables are resolved first, as they are at deployment.
class Intrinsics final : public Resolver {
 public:
  Intrinsics(const TemplateSections& sections, ServerlessVariables& variables, Evaluation& evaluation)
      : sections_(sections), variables_(variables), evaluation_(evaluation) {}

  Node resolve(const Node& written) override;
  /// The text `true` or `false`, or unknown.
  Node condition(const std::string& name);
  /// A name that the resource's `property` gives, or that CloudFormation makes up without it.
  Node physical_name(const std::string& logical_id, std::string_view property);

 private:
  Node call(std::string_view function, const Node& argument);
  Node attribute(const Node& argument);
  Node reference(const std::string& name);
  Node parameter(const std::string& name, const Node& declaration);
  Node resource(const std::string& logical_id);
  Node substitute(const Node& argument);
  Node find_in_map(const Node& argument);
  Node join(const Node& argument);
  Node select(const Node& argument);
  Node split_text(const Node& argument);
  Node truth(const Node& written);
  Node equals(const Node& argument);
  /// And is decided by a part that is false, and Or by one that is true.
  Node combine(const Node& parts, std::string_view deciding);

  const TemplateSections& sections_;
  ServerlessVariables& variables_;
  Evaluation& evaluation_;
};

}  // namespace tailrace::keys::schemas
