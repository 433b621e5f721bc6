#include "cli/item_report.hpp"

#include <algorithm>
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

/// Whole lines, each after a line break.
std::string problems_text(const std::vector<AuditReport::Problem>& problems, JsonStyle style) {
  std::string text;
  for (const auto& problem : problems | std::views::take(item_problems_shown)) {
    const std::string attribute = problem.attribute.empty() ? "" : fmt::format(", '{}'", problem.attribute);
    text += "\n" + printable(fmt::format("  {}{}: {}", to_json(problem.key, style), attribute, problem.detail));
  }
  return problems.size() > item_problems_shown ? text + "\n  --json lists them all" : text;
}

std::string savings_text(const RewriteReport& report, const ItemPrices& prices) {
  const ItemCosts& before = report.before;
  const ItemCosts& after = report.after;
  std::string text = fmt::format("\n\n{:<36} {:>15} {:>15} {:>15}", "Those items", "before", "after", "saved");
  const auto add_count = [&](std::string_view name, uint64_t ItemCosts::* count) {
    text += fmt::format("\n  {:<34} {:>15} {:>15} {:>15}", name, before.*count, after.*count,
                        static_cast<int64_t>(before.*count - after.*count));
  };
  const auto add_money = [&](std::string_view name, double (ItemCosts::*cost)(const ItemPrices&) const, double times) {
    const double old_cost = (before.*cost)(prices)*times;
    const double new_cost = (after.*cost)(prices)*times;
    text += fmt::format("\n  {:<34} {:>15.4f} {:>15.4f} {:>15.4f}", name, old_cost, new_cost, old_cost - new_cost);
  };
  add_count("bytes in the table", &ItemCosts::table_bytes);
  add_count("bytes in S3", &ItemCosts::object_bytes);
  add_count("write units, to write each once", &ItemCosts::write_units);
  add_count("read units, to read each once", &ItemCosts::read_units);
  const double rounds = 1e6 / static_cast<double>(report.changed);
  add_money("$ for a month of storage", &ItemCosts::storage_per_month, 1);
  add_money("$ for a million writes", &ItemCosts::writing_once, rounds);
  add_money("$ for a million reads", &ItemCosts::reading_once, rounds);

  text += fmt::format("\n\nThe change itself takes about {} write units, or ${:.4f}. Indexes are not counted.",
                      report.write_units, ItemCosts{.write_units = report.write_units}.writing_once(prices));
  text += "\nPrices, which --price changes:";
  for (const auto& [name, price] : list_prices(prices)) text += fmt::format(" {}={}", name, price);
  return text;
}

}  // namespace

std::string verify_text(const VerifyReport& report, JsonStyle style) {
  return fmt::format("Items: {}. Values that are not inline: {}, of {} bytes. Damaged or unchecked: {}.{}",
                     report.items, report.values, report.bytes, report.problems.size(),
                     problems_text(report.problems, style));
}

std::string rewrite_text(const RewriteReport& report, const RewriteOptions& options, const ItemPrices& prices,
                         JsonStyle style) {
  const bool adopts = options.goal == RewriteOptions::Goal::adopted;
  std::string text = fmt::format("{} {} of {} items{}.", options.apply ? "Changed" : "Would change", report.changed,
                                 report.items, report.resumed ? " that were left from the last run" : "");
  if (report.too_large > 0) text += fmt::format(" Items that cannot be inline: {}.", report.too_large);
  for (const RewriteReport::Move& move : report.moves) {
    text += fmt::format("\n  '{}' {} in {}", printable(move.attribute),
                        adopts ? "gets its own object" : fmt::format("becomes {}", name_of(move.form)), move.items);
  }
  if (report.changed > 0 && !adopts) text += savings_text(report, prices);
  if (!report.problems.empty())
    text += fmt::format("\n\nItems that are left as they are: {}{}", report.problems.size(),
                        problems_text(report.problems, style));
  if (options.apply || report.changed == 0) return text;

  const auto leaves = [](const RewriteReport::Move& move) { return move.form != ItemForm::inlined; };
  if (!adopts && std::ranges::any_of(report.moves, leaves)) {
    text +=
        "\n\nOnly Tailrace reads an attribute that is not inline, and no condition or filter can test it."
        "\nKeep any that your application reads by itself with --form NAME=inline.";
  }
  return text + "\nAdd --yes to do so.";
}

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
  if (options.table_is_deleted && !options.remove)
    text += "\nA replica or a copy in another region or account is not seen. Run 'item adopt' there first.";
  text += space_text(report.space, options.remove);
  for (const SparedParts& spared : report.spared) text += "\n" + spared_text(spared);
  return text;
}

std::string audit_text(const AuditReport& report, std::string_view table, JsonStyle style) {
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
  text += fmt::format("\n{} damaged, at risk or unchecked{}\n", report.problems.size(),
                      problems_text(report.problems, style));
  text += fmt::format("\n{:<16} {:>15} {:>12} {:>12}", "Every item once", "bytes", "write units", "read units");
  for (const auto& [name, cost] : {std::pair("now", report.now), std::pair("compressed", report.compressed)}) {
    text += fmt::format("\n  {:<14} {:>15} {:>12} {:>12}", name, cost.bytes, cost.write_units, cost.read_units);
  }
  if (report.compressed.write_units < report.now.write_units)
    text += "\n\nTo plan that: " + printable(compression_command(report, table));
  return text;
}

}  // namespace tailrace::cli
