#pragma once

#include <string_view>

namespace tailrace::keys::schemas {

enum class Language { cql, json, yaml };

/// Goes by the text, and by the file's name where the text leaves a doubt. For a file that the advisor cannot read,
/// such as Terraform's or the CDK's source, it throws `Errc::invalid_argument` with the command that makes one it can.
Language language_of(std::string_view text, std::string_view path);

inline constexpr const char* terraform_remedy =
    "give what `terraform plan -out=plan && terraform show -json plan` prints";
inline constexpr const char* cdk_remedy = "run `cdk synth`, and give the stack's cdk.out/STACK.template.json";

}  // namespace tailrace::keys::schemas
