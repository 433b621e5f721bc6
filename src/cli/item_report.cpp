#include "cli/item_report.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "tables/items/format.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t largest_attributes_shown = 3;
constexpr size_t item_problems_shown = 20;

// In the order of their enums.
constexpr std::array<std::string_view, 8> spare_reason_names{"recovery-window", "backup",        "aws-backup",
                                                             "change-stream",   "copy",          "earlier-table",
                                                             "other-region",    "unknown-region"};
constexpr std::array<std::string_view, 5> item_problem_names{"missing-object", "missing-chunk", "chunks-expire-early",
                                                             "overwritten", "unchecked"};
constexpr std::array<std::string_view, 4> versioning_names{"off", "enabled", "suspended", "unknown"};

std::string spared_text(const SparedParts& spared) {
  const std::string_view reason = spare_reason_names.at(std::to_underlying(spared.reason));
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
                       space.freed_bytes.value_or(0), space.object_bytes,
                       versioning_names.at(std::to_underlying(space.versioning)));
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

std::string item_size_json(const ItemSize& size) {
  JsonWriter out;
  out.begin_object().member("bytes", size.bytes).member("writeUnits", size.write_units);
  out.member("readUnits", size.read_units).member("fits", size.bytes <= ItemSize::limit).key("largest").begin_array();
  for (const auto& [name, bytes] : size.attributes | std::views::take(largest_attributes_shown)) {
    out.begin_object().member("name", name).member("bytes", bytes).end_object();
  }
  return out.end_array().end_object().take();
}

std::string placement_text(const Placement& placement) {
  return fmt::format("'{}' is {} ({} bytes stored as {}): {}", printable(placement.attribute),
                     items::form_name(placement.form), placement.bytes, placement.stored_bytes, placement.reason);
}

std::string item_write_json(const WriteReport& report, double write_units) {
  JsonWriter out;
  out.begin_object().member("itemBytes", report.item_bytes).member("writeUnits", write_units);
  out.key("placements").begin_array();
  for (const Placement& each : report.placements) {
    out.begin_object().member("attribute", each.attribute).member("form", items::form_name(each.form));
    out.member("bytes", each.bytes).member("storedBytes", each.stored_bytes).member("reason", each.reason).end_object();
  }
  return out.end_array().end_object().take();
}

SpareReason parse_spare_reason(std::string_view word) {
  const auto* found = std::ranges::find(spare_reason_names, to_lower(word));
  if (found != spare_reason_names.end()) return static_cast<SpareReason>(found - spare_reason_names.begin());
  throw Error(Errc::invalid_argument, fmt::format("'{}' is not a reason to spare a part", word),
              fmt::format("the reasons are {}", fmt::join(spare_reason_names, ", ")));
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

std::string garbage_json(const GarbageReport& report, const GarbageOptions& options) {
  JsonWriter out;
  out.begin_object().member("removed", options.remove).member("chunks", report.chunks);
  out.member("objects", report.objects).member("uploads", report.uploads);
  out.member("unfinishedWrites", report.unfinished_writes).member("partsInGrace", report.parts_in_grace);
  out.member("mendedItems", report.mended_items);
  const BucketSpace& space = report.space;
  out.key("space").begin_object().member("folder", to_valid_utf8(space.folder));
  out.member("versioning", versioning_names.at(std::to_underlying(space.versioning)));
  out.member("objectBytes", space.object_bytes).member("freedBytes", space.freed_bytes);
  out.member("oldVersionBytes", space.old_version_bytes).member("failure", to_valid_utf8(space.failure)).end_object();
  out.key("spared").begin_array();
  for (const SparedParts& each : report.spared) {
    out.begin_object().member("reason", spare_reason_names.at(std::to_underlying(each.reason)));
    out.member("parts", each.parts).member("unknown", each.unknown);
    out.member("detail", to_valid_utf8(each.detail)).end_object();
  }
  return out.end_array().end_object().take();
}

std::string audit_json(const AuditReport& report, items::JsonStyle style) {
  JsonWriter out;
  out.begin_object().member("items", report.items).key("distribution").begin_array();
  for (const auto& band : report.distribution) {
    out.begin_object().member("upToBytes", band.up_to_bytes).member("items", band.items).end_object();
  }
  out.end_array().member("nearLimit", report.near_limit).key("largest").begin_array();
  for (const auto& item : report.largest) {
    out.begin_object().key("key").raw(items::to_json(item.key, style)).member("bytes", item.bytes);
    out.member("largestAttribute", item.largest_attribute.name).end_object();
  }
  out.end_array().key("problems").begin_array();
  for (const auto& problem : report.problems) {
    out.begin_object().key("key").raw(items::to_json(problem.key, style)).member("attribute", problem.attribute);
    out.member("kind", item_problem_names.at(std::to_underlying(problem.kind)));
    out.member("detail", to_valid_utf8(problem.detail)).end_object();
  }
  out.end_array();
  for (const auto& [name, cost] : {std::pair("now", report.now), std::pair("compressed", report.compressed)}) {
    out.key(name).begin_object().member("bytes", cost.bytes).member("writeUnits", cost.write_units);
    out.member("readUnits", cost.read_units).end_object();
  }
  return out.end_object().take();
}

std::string audit_text(const AuditReport& report, items::JsonStyle style) {
  constexpr uint64_t bar_width = 40;
  std::string text = fmt::format("Items, with each chunk as one: {}\n", report.items);
  for (const auto& band : report.distribution) {
    const uint64_t bar = band.items == 0 ? 0 : 1 + band.items * (bar_width - 1) / report.items;
    text += fmt::format("  up to {:>3} KB {:>12} {}\n", band.up_to_bytes / 1024, band.items, std::string(bar, '#'));
  }
  text += fmt::format("\n{} near the limit\n", report.near_limit);
  for (const auto& item : report.largest) {
    text += fmt::format("  {} bytes, {} of them in '{}': {}\n", item.bytes, item.largest_attribute.bytes,
                        printable(item.largest_attribute.name), printable(items::to_json(item.key, style)));
  }
  text += fmt::format("\n{} damaged, at risk or unchecked\n", report.problems.size());
  for (const auto& problem : report.problems | std::views::take(item_problems_shown)) {
    const std::string attribute = problem.attribute.empty() ? "" : fmt::format(", '{}'", problem.attribute);
    text += printable(fmt::format("  {}{}: {}", items::to_json(problem.key, style), attribute, problem.detail)) + "\n";
  }
  if (report.problems.size() > item_problems_shown) text += "  --json lists them all\n";
  text += fmt::format("\n{:<16} {:>15} {:>12} {:>12}", "Every item once", "bytes", "write units", "read units");
  for (const auto& [name, cost] : {std::pair("now", report.now), std::pair("compressed", report.compressed)}) {
    text += fmt::format("\n  {:<14} {:>15} {:>12} {:>12}", name, cost.bytes, cost.write_units, cost.read_units);
  }
  return text;
}

}  // namespace tailrace::cli
