#pragma once

#include "cli/command.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::cli {

/// The flags that configure an item store, in groups that a command declares as it needs them.
struct StoreFlags {
  void declare_bucket(Command& command);
  void declare_sizing(Command& command);
  void declare_target(Command& command);
  void declare_write_rate(Command& command);
  bool any_given() const;
  ItemStoreOptions read() const;

  ItemStoreOptions options;
  std::string compression;
  std::vector<std::string> forms;
  std::optional<int64_t> target_bytes;
  std::optional<double> warning_percent;
  std::optional<double> write_rate;
};

}  // namespace tailrace::cli
