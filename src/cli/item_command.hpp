// What the item commands share.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/item_flags.hpp"
#include "tailrace/item_json.hpp"

namespace tailrace::cli {

struct ItemArguments {
  StoreFlags store;
  std::string file;
  std::vector<std::string> files;
  bool typed = false;
  bool json = false;
  bool yes = false;
  bool check = false;
  bool batch = false;
  bool deleted = false;
  std::vector<std::string> keys;
  std::vector<std::string> attributes;
  std::string projection;
  std::string raw;
  std::string attach;
  std::optional<double> read_rate;
  std::string expression;
  std::string condition;
  std::string names;
  std::string values;
  std::string returns;
  std::string grace;
  std::vector<std::string> ignored;

  JsonStyle style() const { return typed ? JsonStyle::typed : JsonStyle::plain; }
  /// Reads a flag's JSON, and names the flag if that is wrong. One that is not given is an empty item.
  Item parse(const std::string& flag, const std::string& text) const;
  ExpressionNames expression_names() const;
};

/// Declares the flags that several commands share.
struct ItemCommand {
  Command command;
  std::shared_ptr<ItemArguments> arguments = std::make_shared<ItemArguments>();

  ItemCommand& table();
  ItemCommand& file();
  ItemCommand& key(const std::string& help);
  ItemCommand& json();
  ItemCommand& sizing();
  ItemCommand& placeholders();
  ItemCommand& projecting();
  ItemCommand& replacing();
  /// `returns` are the choices of `--return`.
  ItemCommand& changing(const std::vector<std::string>& returns);
  ItemCommand& writing(const std::vector<std::string>& returns);
  void runs(std::function<ExitCode(const ItemArguments&)> run);
};

void write_stdout_line(std::string line);
int clamp_to_int(int64_t number);

void declare_item_searches(Command& item);
void declare_item_jobs(Command& item);

}  // namespace tailrace::cli
