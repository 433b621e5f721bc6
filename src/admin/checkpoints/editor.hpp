// Export, import and reset of an application's checkpoints. An import or a reset is first planned, as a list of edits
// to leases, from one scan of the table. CheckpointEditor makes the plan and applies it, with every safety check.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/checkpoints/edits.hpp"
#include "admin/checkpoints/file.hpp"
#include "base/logger.hpp"
#include "tailrace/admin.hpp"

namespace tailrace::admin {

/// For one plan. Planning only reads.
class CheckpointEditor {
 public:
  CheckpointEditor(fleet::Tables& tables, source::Catalog& catalog, const Settings& settings, Logger log)
      : tables_(tables), catalog_(catalog), settings_(settings), log_(std::move(log)) {}

  Task<> plan_import(CheckpointFile file, std::string stream);
  Task<> plan_reset(ResetOptions options);

  const std::vector<Edit>& edits() const { return edits_; }
  bool creates_table() const { return !silent_until_; }
  bool is_live() const { return live_reset_.has_value(); }
  /// As `CheckpointPlan::apply`.
  Task<std::optional<std::string>> apply(std::string backup);

 private:
  Task<> scan();
  Task<> create_table();
  Task<> expect_stopped_fleet();
  Task<std::optional<std::string>> reset_live_fleet(std::string backup);
  bool is_covered(const std::string& key, std::span<const std::string> parents) const;
  std::optional<std::string> save_backup(const std::string& place) const;

  fleet::Tables& tables_;
  Runtime& runtime_ = tables_.client().runtime();
  source::Catalog& catalog_;
  const Settings& settings_;
  Logger log_;
  fleet::TableContents table_;
  /// If the table stays as it was scanned until then, no worker is running. Nothing if there is no table.
  std::optional<Instant> silent_until_;
  std::vector<StreamRef> streams_;
  std::vector<Edit> edits_;
  /// Set if the plan is for a running fleet, for which it is made again once the workers have let go.
  std::optional<ResetOptions> live_reset_;
  ResetFindings findings_;
  /// Why a reset has to wait for the fleet to stop.
  std::optional<std::string> why_not_live_;
};

}  // namespace tailrace::admin
