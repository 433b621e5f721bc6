#include "cli/item_command.hpp"

#include <algorithm>
#include <climits>

#include "cli/standard_output.hpp"

namespace tailrace::cli {

void write_stdout_line(std::string line) { write_stdout(line += '\n'); }

int clamp_to_int(int64_t number) { return static_cast<int>(std::min<int64_t>(number, INT_MAX)); }

Item ItemArguments::parse(const std::string& flag, const std::string& text) const {
  return text.empty() ? Item() : parse_flag(flag, [&] { return parse_item(text, style()); });
}

ExpressionNames ItemArguments::expression_names() const {
  ExpressionNames result;
  if (names.empty()) return result;
  for (const auto& [placeholder, name] :
       parse_flag("--names", [this] { return parse_item(names, JsonStyle::plain); })) {
    refuse_if(name.get_if<std::string>() == nullptr, R"(--names takes strings, as in {"#n": "first name"})");
    result.emplace(placeholder, *name.get_if<std::string>());
  }
  return result;
}

ItemCommand& ItemCommand::table() {
  command.option("TABLE", "", arguments->store.options.table, "The DynamoDB table").required();
  arguments->store.declare_bucket(command);
  command.aws_options(arguments->store.options.aws);
  return *this;
}

ItemCommand& ItemCommand::file() {
  command.option("FILE", "", arguments->file, "JSON objects, one after another or in an array; by default stdin");
  return *this;
}

ItemCommand& ItemCommand::key(const std::string& help) {
  command.option("--key", "JSON", arguments->keys, help).required();
  return *this;
}

ItemCommand& ItemCommand::json() {
  command.flag("--json", arguments->json, "Report in JSON");
  return *this;
}

ItemCommand& ItemCommand::sizing() {
  arguments->store.declare_sizing(command);
  return *this;
}

ItemCommand& ItemCommand::placeholders() {
  command.option("--values", "JSON", arguments->values, R"(The expressions' values, such as {":seen": 3})");
  command.option("--names", "JSON", arguments->names,
                 R"(Their names, such as {"#n": "first name"}; by default #name is name)");
  return *this;
}

ItemCommand& ItemCommand::projecting() {
  command.option("--projection", "EXPRESSION", arguments->projection,
                 "Only these attributes or paths, such as 'id, tags[0]'");
  return *this;
}

ItemCommand& ItemCommand::replacing() {
  command.flag("--keep-replaced", arguments->store.options.keep_replaced_parts,
               "Leave the old value's chunks for 'item gc', as its objects always are");
  arguments->store.declare_write_rate(command);
  return *this;
}

ItemCommand& ItemCommand::changing(const std::vector<std::string>& returns) {
  command.option("--condition", "EXPRESSION", arguments->condition, "Only if this holds")
      .choice("--return", returns, arguments->returns, "Print these values");
  return placeholders().replacing();
}

ItemCommand& ItemCommand::writing(const std::vector<std::string>& returns) {
  arguments->store.declare_target(command);
  return sizing().changing(returns).json();
}

void ItemCommand::runs(std::function<ExitCode(const ItemArguments&)> run) {
  command.flag("--dynamodb-json", arguments->typed, R"(Items and keys are typed, as in {"id": {"S": "a"}})");
  command.action([action = std::move(run), kept = arguments] { return action(*kept); });
}

}  // namespace tailrace::cli
