#include "admin/checkpoints/editor.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/chrono.h>

#include "admin/checkpoints/liveness.hpp"
#include "base/require.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/store/schema.hpp"
#include "tailrace/private_file.hpp"

namespace tailrace::admin {
namespace {

/// It never overwrites: if `wanted` is taken, a number is added to the name. Returns the path that it wrote.
std::string write_new_file(const std::filesystem::path& wanted, std::string_view text) {
  std::filesystem::path path = wanted;
  for (int number = 2;; ++number) {
    const std::error_code failure = write_private_file(path, text, IfPresent::fail);
    if (!failure) return path.string();
    if (failure != std::errc::file_exists) {
      throw Error(
          Errc::io,
          fmt::format("cannot save the backup '{}', so nothing was changed: {}", wanted.string(), failure.message()),
          "choose another place with --backup");
    }
    path.replace_filename(fmt::format("{}-{}{}", wanted.stem().string(), number, wanted.extension().string()));
  }
}

}  // namespace

// The layout must be one that can be trusted. Under a wrong one we would overlook running workers, and would leave a
// stored start time in place that makes the fleet skip the rewound records.
Task<> CheckpointEditor::scan() {
  table_ = co_await fleet::read_trusted_tables(tables_, settings_);
  const bool paced = tables_.pacer().capacity().limits_anything();
  silent_until_ = runtime_.now() + silence_needed(table_, tables_.client().service_time(), settings_, paced);
}

Task<> CheckpointEditor::plan_import(CheckpointFile file, std::string stream) {
  if (co_await tables_.in_lease_table().table().describe()) co_await scan();
  streams_ = streams_to_import(file, table_, stream, catalog_);
  if (streams_.front().id.empty() && streams_.front().address.empty())
    log_.warning("The stream is unknown, so the checkpoints cannot be checked. Pass --stream to check them.");
  edits_ = co_await edits_for_import(runtime_, catalog_, table_, file, streams_);
}

Task<> CheckpointEditor::plan_reset(ResetOptions options) {
  require_valid(options.to.kind != Start::Kind::by_default, "a reset needs to know where reading is to resume",
                "set ResetOptions::to");
  co_await scan();
  streams_ = streams_of(table_, options.stream, catalog_);
  if (streams_.size() > 1) {
    throw Error(Errc::invalid_argument,
                fmt::format("a reset is for one stream, and this could mean {} or {}", streams_[0].id, streams_[1].id),
                "choose with --stream");
  }
  require_valid(!streams_.front().address.empty(), "the table does not say which stream it is for", "pass --stream");
  edits_ = co_await edits_for_reset(runtime_, catalog_, table_, streams_.front(), options);
}

std::optional<std::string> CheckpointEditor::save_backup(const std::string& place) const {
  if (std::ranges::all_of(streams_, [this](const StreamRef& stream) { return stream.leases_in(table_).empty(); }))
    return std::nullopt;
  const WallTime now = tables_.client().service_time();
  std::filesystem::path wanted = place;
  if (std::error_code unreadable; wanted.empty() || std::filesystem::is_directory(wanted, unreadable)) {
    wanted /= fmt::format("{}-checkpoints-{:%Y%m%dT%H%M%S}Z.json", tables_.name(),
                          std::chrono::floor<std::chrono::seconds>(now));
  }
  std::string path = write_new_file(wanted, export_checkpoints(table_, streams_, tables_.application(), now));
  log_.info("Saved a backup, which `tailrace checkpoints import` restores: {}", path);
  return path;
}

Task<> CheckpointEditor::create_table() {
  co_await fleet::ensure_table(
      tables_.in_lease_table(),
      {.wanted = settings_.lease_table, .with_owner_index = true, .patience = settings_.startup_timeout});
  // A coordinator table, and the start time in it, can outlive the lease table.
  fleet::TableContents found = co_await fleet::read_trusted_tables(tables_, settings_);
  // A fleet can have started since the plan was made. Nothing has watched for its workers, or saved its checkpoints.
  if (!found.leases.empty()) {
    throw Error(Errc::conflict,
                fmt::format("someone else has just created table '{}', so nothing was changed", tables_.name()),
                "stop every worker first");
  }
  table_ = std::move(found);
}

Task<std::optional<std::string>> CheckpointEditor::apply(std::string backup) {
  if (silent_until_) {
    if (const double left = to_seconds(*silent_until_ - runtime_.now()); left >= 1)
      log_.info("The table still names workers. Watching it for {:.0f} s, to see that they have stopped.", left);
    co_await expect_no_workers(tables_, table_, *silent_until_, settings_);
  }
  if (edits_.empty()) co_return std::nullopt;
  const std::optional<std::string> saved = save_backup(backup);
  if (creates_table()) co_await create_table();
  const Result<> result = co_await attempt(apply_edits(tables_, table_, edits_));
  if (result) co_return saved;
  throw Error(result.error().code(), result.error().what(),
              "some leases may have been changed, so run the same command again before any worker starts");
}

}  // namespace tailrace::admin
