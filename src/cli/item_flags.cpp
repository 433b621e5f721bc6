#include "cli/item_flags.hpp"

#include "tailrace/item_report.hpp"

namespace tailrace::cli {

void StoreFlags::declare_bucket(Command& command) {
  command.option("--bucket", "NAME", options.bucket, "The S3 bucket for values too large for the table")
      .option("--prefix", "PATH", options.object_prefix, "Begins each object's key; by default tailrace/");
}

void StoreFlags::declare_sizing(Command& command) {
  command.choice("--compression", {"gzip", "zstd"}, compression, "By default gzip")
      .option("--form", "NAME=FORM", forms, "Fix an attribute as inline, compressed, partitioned or offloaded")
      .option("--warn-percent", "N", warning_percent, "What counts as near the item limit; by default 80");
}

void StoreFlags::declare_target(Command& command) {
  command.option("--target-bytes", "N", target_bytes, "Make items above this size smaller, if possible");
}

void StoreFlags::declare_write_rate(Command& command) {
  command.option("--write-rate", "UNITS", write_rate, "Write units a second for one key's chunks; by default 900");
}

bool StoreFlags::any_given() const {
  return !options.bucket.empty() || options.object_prefix != ItemStoreOptions().object_prefix || !compression.empty() ||
         !forms.empty() || target_bytes || warning_percent;
}

ItemStoreOptions StoreFlags::read() const {
  ItemStoreOptions result = options;
  result.compression = compression == "zstd" ? Compression::zstd : Compression::gzip;
  for (const std::string& rule : forms) {
    const auto [name, form] = split_assignment(rule, "NAME=FORM");
    result.forms[name] = parse_item_form(form);
  }
  if (target_bytes) result.target_bytes = static_cast<size_t>(*target_bytes);
  if (warning_percent) result.warning_share = *warning_percent / 100;
  if (write_rate) result.partition_write_units_per_second = *write_rate;
  return result;
}

}  // namespace tailrace::cli
