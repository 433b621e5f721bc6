#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tailrace/aws_options.hpp"
#include "tailrace/keys.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::keys {

struct ScanLimits {
  /// By default 1,000, or half of what the table allows if that is less.
  std::optional<double> read_units_per_second{};
  /// Ends the scan after so many items. The report then says that it saw only a part.
  std::optional<uint64_t> items{};
};

/// A table that exists, as the advisor's target, as its items, or as both. It only reads.
///
///     keys::LiveTable table("orders");
///     keys::Advisor advisor(table.target(), {.writes_per_second = 5000});
///     table.scan(advisor);
///
/// Use it from one thread at a time. Every call blocks, and failures throw `Error`.
class LiveTable {
 public:
  /// Each describes the table, which the other calls then take as fixed.
  explicit LiveTable(const std::string& dynamodb_table, const AwsOptions& aws = {});
  explicit LiveTable(const KeyspacesTable& table);
  LiveTable(LiveTable&&) noexcept;
  LiveTable& operator=(LiveTable&&) noexcept;
  ~LiveTable();

  Target target() const;
  /// Adds every item to `advisor`, on the calling thread. The reads are eventually consistent, and are paid for.
  void scan(Advisor& advisor, const ScanLimits& limits = {});

 private:
  class Connection;
  class ToDynamoDb;
  class ToKeyspaces;
  std::unique_ptr<Connection> connection_;
};

}  // namespace tailrace::keys
