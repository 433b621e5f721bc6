#include "cli/item_report.hpp"

#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "tailrace/item_report.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t largest_attributes_shown = 3;
constexpr size_t item_problems_shown = 20;

std::string spared_text(const SparedParts& spared) {
  const std::string_view reason = name_of(spared.reason);
  const std::string start =
      fmt::format("Spared {} unused part{} ({}): ", spared.parts, spared.parts == 1 ? "" : "s", reason);
  if (!spared.unknown) return start + printable(spared.detail) + ".";
  return fmt::format("{}could not find out, because {}. If none can be needed, add --ignore {}.", start,
                     printable(spared.detail), reason);
}

/// Whole lines, each after a line break. None if no space is concerned.
std::string space_text(const BucketSpace& space, bool removed) {
  using enum BucketSpace::Versioning;
  if (space.object_bytes == 0 && space.old_version_bytes.value_or(0) == 0) return "";
  const std::string_view frees = removed ? "freed" : "would free";
  if (space.versioning == off) return fmt::format("\nThat {} {} bytes in S3.", frees, space.object_bytes);

  std::string text;
  if (space.versioning == unknown) {
    text = fmt::format("\nThe objects take {} bytes. If the bucket keeps versions, removing them {} nothing.",
                       space.object_bytes, frees);
  } else if (space.object_bytes > 0 && !space.freed_bytes) {
    text = fmt::format(
        "\nThe objects take {} bytes. The bucket's versioning is suspended, so those that were written "
        "while it was enabled stay, as old versions.",
        space.object_bytes);
  } else if (space.object_bytes > 0) {
    text = fmt::format("\nThat {} {} of the objects' {} bytes, because the bucket's versioning is {}.", frees,
                       space.freed_bytes.value_or(0), space.object_bytes, name_of(space.versioning));
  }
  if (!space.failure.empty()) text += fmt::format("\nCould not find out more, because {}.", printable(space.failure));
  if (space.old_version_bytes == 0) return text;
  if (space.old_version_bytes) {
    text += fmt::format("\nOld versions {} {} bytes, which S3 still bills.", removed ? "now take" : "would then take",
                        *space.old_version_bytes);
  }
  return text + fmt::format(
                    "\nTo free old versions, give {} a lifecycle rule with NoncurrentVersionExpiration and "
                    "ExpiredObjectDeleteMarker. It leaves a version for as long as Object Lock holds it.",
                    printable(space.folder));
}

}  // namespace

std::string item_size_text(const ItemSize& size) {
  std::string text =
      fmt::format("{} bytes, {} write units, {} read units", size.bytes, size.write_units, size.read_units);
  if (size.bytes > ItemSize::limit) text += fmt::format(", {} bytes over the limit", size.bytes - ItemSize::limit);
  const char* separator = "; largest:";
  for (const auto& [name, bytes] : size.attributes | std::views::take(largest_attributes_shown)) {
    text += fmt::format("{} {} ({})", std::exchange(separator, ","), printable(name), bytes);
  }
  return text;
}

std::string placement_text(const Placement& placement) {
  return fmt::format("'{}' is {} ({} bytes stored as {}): {}", printable(placement.attribute), name_of(placement.form),
                     placement.bytes, placement.stored_bytes, placement.reason);
}

std::string garbage_text(const GarbageReport& report, const GarbageOptions& options) {
  std::string text = fmt::format("{} {} chunks, {} objects, {} uploads and {} unfinished writes, with a grace of {} s.",
                                 options.remove ? "Removed" : "Would remove", report.chunks, report.objects,
                                 report.uploads, report.unfinished_writes, options.grace.count());
  if (report.parts_in_grace > 0) text += fmt::format(" Unused parts still in their grace: {}.", report.parts_in_grace);
  if (report.mended_items > 0) {
    text += fmt::format(" Items whose chunks {} given the item's later TTL: {}.", options.remove ? "were" : "would be",
                        report.mended_items);
  }
  if (!options.remove) text += " Add --yes to do so.";
  text += space_text(report.space, options.remove);
  for (const SparedParts& spared : report.spared) text += "\n" + spared_text(spared);
  return text;
}

std::string audit_text(const AuditReport& report, JsonStyle style) {
  constexpr uint64_t bar_width = 40;
  std::string text = fmt::format("Items, with each chunk as one: {}\n", report.items);
  for (const auto& band : report.distribution) {
    const uint64_t bar = band.items == 0 ? 0 : 1 + band.items * (bar_width - 1) / report.items;
    text += fmt::format("  up to {:>3} KB {:>12} {}\n", band.up_to_bytes / 1024, band.items, std::string(bar, '#'));
  }
  text += fmt::format("\n{} near the limit\n", report.near_limit);
  for (const auto& item : report.largest) {
    text += fmt::format("  {} bytes, {} of them in '{}': {}\n", item.bytes, item.largest_attribute.bytes,
                        printable(item.largest_attribute.name), printable(to_json(item.key, style)));
  }
  text += fmt::format("\n{} damaged, at risk or unchecked\n", report.problems.size());
  for (const auto& problem : report.problems | std::views::take(item_problems_shown)) {
    const std::string attribute = problem.attribute.empty() ? "" : fmt::format(", '{}'", problem.attribute);
    text += printable(fmt::format("  {}{}: {}", to_json(problem.key, style), attribute, problem.detail)) + "\n";
  }
  if (report.problems.size() > item_problems_shown) text += "  --json lists them all\n";
  text += fmt::format("\n{:<16} {:>15} {:>12} {:>12}", "Every item once", "bytes", "write units", "read units");
  for (const auto& [name, cost] : {std::pair("now", report.now), std::pair("compressed", report.compressed)}) {
    text += fmt::format("\n  {:<14} {:>15} {:>12} {:>12}", name, cost.bytes, cost.write_units, cost.read_units);
  }
  return text;
}

}  // namespace tailrace::cli
