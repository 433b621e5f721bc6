#pragma once

#include "cli/command.hpp"
#include "tailrace/dynamodb_sink.hpp"

namespace tailrace::cli {

/// Splits at the first `=`. `pattern`, such as `NAME=PATH`, is for the message.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view pattern);

/// The flags that configure an item store, in groups that a command declares as it needs them.
struct StoreFlags {
  void declare_bucket(Command& command);
  void declare_sizing(Command& command);
  void declare_target(Command& command);
  void declare_write_rate(Command& command);
  ItemStoreOptions read() const;

  ItemStoreOptions options;
  std::string compression = "gzip";
  std::vector<std::string> forms;
  std::optional<int64_t> target_bytes;
  std::optional<double> warning_percent;
  std::optional<double> write_rate;
};

/// `--to`, and what goes with it.
struct SinkFlags {
  void declare(Command& command);
  /// Nothing without `--to`.
  std::optional<DynamoDbSinkOptions> read() const;

  std::string url;
  StoreFlags store;
  std::vector<std::string> keys;
  std::string dead_letters;
};

}  // namespace tailrace::cli
