#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <ranges>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/item_flags.hpp"
#include "items/format.hpp"
#include "items/plain_json.hpp"
#include "support/json.hpp"
#include "support/text.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::cli {
namespace {

using items::JsonStyle;

constexpr size_t largest_attributes_shown = 3;

struct Arguments {
  StoreFlags store;
  std::string file;
  bool typed = false;
  bool json = false;
  bool yes = false;
  bool check = false;
  std::string key;
  std::vector<std::string> attributes;
  std::string raw;
  std::string attach;
  std::optional<double> read_rate;
  std::string condition;
  std::string values;
  std::string grace;

  JsonStyle style() const { return typed ? JsonStyle::typed : JsonStyle::plain; }
};

std::string last_failure() { return std::generic_category().message(errno); }

void print(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0) {
    throw Error(Errc::io, "cannot write the output: " + last_failure());
  }
}

void print_line(std::string line) { print(line += '\n'); }

bool is_standard_input(const std::string& path) { return path.empty() || path == "-"; }

std::unique_ptr<std::istream> open_input(const std::string& path) {
  if (is_standard_input(path)) {
    std::ios::sync_with_stdio(false);  // Or it is read a byte at a time.
    return std::make_unique<std::istream>(std::cin.rdbuf());
  }
  auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*file) throw Error(Errc::invalid_argument, fmt::format("cannot read '{}': {}", path, last_failure()));
  if (std::filesystem::is_directory(path)) throw Error(Errc::invalid_argument, fmt::format("'{}' is a folder", path));
  return file;
}

void for_each_item(const Arguments& arguments, const std::function<void(Item, size_t line)>& on_item) {
  const auto input = open_input(arguments.file);
  bool any = false;
  items::read_items(*input, arguments.style(), [&](Item item, size_t line) {
    any = true;
    on_item(std::move(item), line);
  });
  if (!any) throw Error(Errc::invalid_argument, "the input holds no item", R"(give JSON objects such as {"id": "a"})");
}

Item only_item(const Arguments& arguments) {
  std::optional<Item> only;
  for_each_item(arguments, [&only](Item item, size_t) {
    if (only) throw Error(Errc::invalid_argument, "this command takes only one item");
    only = std::move(item);
  });
  return std::move(*only);
}

Item parse_flag(std::string_view flag, const std::string& json, const Arguments& arguments) {
  try {
    return items::parse_item(json, arguments.style());
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", flag, error.cause()), error.remedy());
  }
}

ItemCondition condition_of(const Arguments& arguments) {
  return {.expression = arguments.condition,
          .values = arguments.values.empty() ? Item() : parse_flag("--values", arguments.values, arguments)};
}

std::string describe_size(const ItemSize& size) {
  std::string text =
      fmt::format("{} bytes, {} write units, {} read units", size.bytes, size.write_units, size.read_units);
  if (size.bytes > ItemSize::limit) text += fmt::format(", {} bytes over the limit", size.bytes - ItemSize::limit);
  const char* separator = "; largest:";
  for (const auto& [name, bytes] : size.attributes | std::views::take(largest_attributes_shown)) {
    text += fmt::format("{} {} ({})", std::exchange(separator, ","), printable(name), bytes);
  }
  return text;
}

ExitCode run_size(const Arguments& arguments) {
  bool all_fit = true;
  for_each_item(arguments, [&](const Item& item, size_t) {
    const ItemSize size = measure_item(item);
    all_fit &= size.bytes <= ItemSize::limit;
    if (!arguments.json) return print_line(describe_size(size));
    JsonWriter out;
    out.begin_object().member("bytes", size.bytes).member("writeUnits", size.write_units);
    out.member("readUnits", size.read_units).member("fits", size.bytes <= ItemSize::limit).key("largest").begin_array();
    for (const auto& [name, bytes] : size.attributes | std::views::take(largest_attributes_shown)) {
      out.begin_object().member("name", name).member("bytes", bytes).end_object();
    }
    print_line(out.end_array().end_object().take());
  });
  return arguments.check && !all_fit ? ExitCode::problem_found : ExitCode::done;
}

/// Makes the write, and says what it did.
void report_write(const Arguments& arguments, const ItemStore& store, const std::function<WriteReport()>& write) {
  const double units_before = store.usage().write_units;
  const WriteReport report = write();
  if (!arguments.json) {
    for (const Placement& each : report.placements) {
      fmt::println(stderr, "'{}' is {} ({} bytes stored as {}): {}", printable(each.attribute),
                   items::form_name(each.form), each.bytes, each.stored_bytes, each.reason);
    }
    return;
  }
  JsonWriter out;
  out.begin_object().member("itemBytes", report.item_bytes);
  out.member("writeUnits", store.usage().write_units - units_before).key("placements").begin_array();
  for (const Placement& each : report.placements) {
    out.begin_object().member("attribute", each.attribute).member("form", items::form_name(each.form));
    out.member("bytes", each.bytes).member("storedBytes", each.stored_bytes).member("reason", each.reason).end_object();
  }
  print_line(out.end_array().end_object().take());
}

ExitCode run_put(const Arguments& arguments) {
  ItemStore store(arguments.store.read());
  const ItemCondition condition = condition_of(arguments);
  if (arguments.attach.empty()) {
    for_each_item(arguments, [&](Item item, size_t) {
      report_write(arguments, store, [&] { return store.put(std::move(item), condition); });
    });
    return ExitCode::done;
  }
  std::string name;
  std::string path;
  std::tie(name, path) = split_assignment(arguments.attach, "NAME=PATH");
  if (is_standard_input(path) && is_standard_input(arguments.file)) {
    throw Error(Errc::invalid_argument, "the item and the attachment cannot both come from standard input");
  }
  const auto input = open_input(path);
  const ByteSource source = [&](std::span<char> buffer) {
    input->read(buffer.data(), std::ssize(buffer));
    if (input->bad()) throw Error(Errc::io, fmt::format("cannot read '{}': {}", path, last_failure()));
    return static_cast<size_t>(input->gcount());
  };
  report_write(arguments, store, [&] { return store.put_stream(only_item(arguments), name, source, condition); });
  return ExitCode::done;
}

ExitCode run_update(const Arguments& arguments) {
  const Item key = parse_flag("--key", arguments.key, arguments);
  Item change = only_item(arguments);
  if (change.size() != 1) throw Error(Errc::invalid_argument, "an update takes an object with exactly one attribute");
  ItemStore store(arguments.store.read());
  report_write(arguments, store, [&] {
    return store.update(key, change.begin()->first, std::move(change.begin()->second), condition_of(arguments));
  });
  return ExitCode::done;
}

ExitCode run_get(const Arguments& arguments) {
  const Item key = parse_flag("--key", arguments.key, arguments);
  ItemStore store(arguments.store.read());
  if (arguments.raw.empty()) {
    if (const std::optional<Item> item = store.get(key, arguments.attributes)) {
      print_line(items::to_json(*item, arguments.style()));
      return ExitCode::done;
    }
  } else if (store.get_stream(key, arguments.raw, print)) {
    return ExitCode::done;
  }
  throw Error(Errc::not_found,
              fmt::format("table '{}' has no item with the key {}{}", arguments.store.options.table, arguments.key,
                          arguments.raw.empty() ? "" : " and the attribute " + arguments.raw));
}

ExitCode run_delete(const Arguments& arguments) {
  const Item key = parse_flag("--key", arguments.key, arguments);
  ItemStore store(arguments.store.read());
  const std::string what =
      printable(fmt::format("item {} in table '{}'", arguments.key, arguments.store.options.table));
  const auto names = std::views::keys(key) | std::ranges::to<std::vector>();
  if (!(arguments.yes ? store.remove(key, condition_of(arguments)) : store.get(key, names).has_value())) {
    print_line(fmt::format("There is no {}.", what));
  } else if (arguments.yes) {
    print_line(fmt::format("Deleted the {}.", what));
  } else {
    print_line(fmt::format("Would delete the {}, with its chunks and objects. Add --yes to do so.", what));
  }
  return ExitCode::done;
}

ExitCode run_gc(const Arguments& arguments) {
  GarbageOptions options{.remove = arguments.yes};
  if (arguments.read_rate) options.read_units_per_second = *arguments.read_rate;
  if (!arguments.grace.empty()) {
    const std::optional<uint32_t> seconds = parse_number<uint32_t>(arguments.grace);
    if (!seconds) throw Error(Errc::invalid_argument, "--grace takes a whole number of seconds, such as 3600");
    options.grace = std::chrono::seconds(*seconds);
  }
  const GarbageReport report = ItemStore(arguments.store.read()).collect_garbage(options);
  if (arguments.json) {
    JsonWriter out;
    out.begin_object()
        .member("removed", arguments.yes)
        .member("chunks", report.chunks)
        .member("objects", report.objects);
    out.member("uploads", report.uploads).member("unfinishedWrites", report.unfinished_writes);
    print_line(out.end_object().take());
  } else {
    print_line(fmt::format("{} {} chunks, {} objects, {} uploads and {} unfinished writes, with a grace of {} s.{}",
                           arguments.yes ? "Removed" : "Would remove", report.chunks, report.objects, report.uploads,
                           report.unfinished_writes, options.grace.count(),
                           arguments.yes ? "" : " Add --yes to do so."));
  }
  if (arguments.store.options.bucket.empty())
    fmt::println(stderr, "S3 was not looked at, because there is no --bucket.");
  return ExitCode::done;
}

std::string audit_json(const AuditReport& report, JsonStyle style) {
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
  out.end_array();
  for (const auto& [name, cost] : {std::pair("now", report.now), std::pair("compressed", report.compressed)}) {
    out.key(name).begin_object().member("bytes", cost.bytes).member("writeUnits", cost.write_units);
    out.member("readUnits", cost.read_units).end_object();
  }
  return out.end_object().take();
}

std::string audit_text(const AuditReport& report, JsonStyle style) {
  constexpr uint64_t bar_width = 40;
  std::string text = fmt::format("{} items\n", report.items);
  for (const auto& band : report.distribution) {
    const uint64_t bar = band.items == 0 ? 0 : 1 + band.items * (bar_width - 1) / report.items;
    text += fmt::format("  up to {:>3} KB {:>12} {}\n", band.up_to_bytes / 1024, band.items, std::string(bar, '#'));
  }
  text += fmt::format("\n{} near the limit\n", report.near_limit);
  for (const auto& item : report.largest) {
    text += fmt::format("  {} bytes, {} of them in '{}': {}\n", item.bytes, item.largest_attribute.bytes,
                        printable(item.largest_attribute.name), printable(items::to_json(item.key, style)));
  }
  text += fmt::format("\n{:<16} {:>15} {:>12} {:>12}", "Every item once", "bytes", "write units", "read units");
  for (const auto& [name, cost] : {std::pair("now", report.now), std::pair("compressed", report.compressed)}) {
    text += fmt::format("\n  {:<14} {:>15} {:>12} {:>12}", name, cost.bytes, cost.write_units, cost.read_units);
  }
  return text;
}

ExitCode run_audit(const Arguments& arguments) {
  AuditOptions options;
  if (arguments.read_rate) options.read_units_per_second = *arguments.read_rate;
  if (isatty(STDERR_FILENO) != 0) options.progress = [](uint64_t count) { fmt::print(stderr, "{} items\r", count); };
  const AuditReport report = ItemStore(arguments.store.read()).audit(options);
  print_line((arguments.json ? audit_json : audit_text)(report, arguments.style()));
  return arguments.check && report.near_limit > 0 ? ExitCode::problem_found : ExitCode::done;
}

/// Declares the flags that several commands share.
struct Declarer {
  Command command;
  std::shared_ptr<Arguments> arguments = std::make_shared<Arguments>();

  Declarer& table() {
    command.option("TABLE", "", arguments->store.options.table, "The DynamoDB table").required();
    arguments->store.declare_bucket(command);
    command.aws_options(arguments->store.options.aws);
    return *this;
  }
  Declarer& file() {
    command.option("FILE", "", arguments->file, "JSON objects, one after another or in an array; by default stdin");
    return *this;
  }
  Declarer& key() {
    command.option("--key", "JSON", arguments->key, "The item's primary key").required();
    return *this;
  }
  Declarer& json() {
    command.flag("--json", arguments->json, "Report in JSON");
    return *this;
  }
  Declarer& sizing() {
    arguments->store.declare_sizing(command);
    return *this;
  }
  Declarer& changing() {
    command.option("--condition", "EXPRESSION", arguments->condition, "Only if this holds; #name is the attribute name")
        .option("--values", "JSON", arguments->values, R"(The condition's values, such as {":seen": 3})")
        .flag("--keep-replaced", arguments->store.options.keep_replaced_parts,
              "Leave the old value's parts for 'item gc'");
    arguments->store.declare_write_rate(command);
    return *this;
  }
  Declarer& writing() {
    arguments->store.declare_target(command);
    return sizing().changing().json();
  }
  void runs(ExitCode (*run)(const Arguments&)) {
    command.flag("--dynamodb-json", arguments->typed, R"(Items and keys are typed, as in {"id": {"S": "a"}})");
    command.action([run, kept = arguments] { return run(*kept); });
  }
};

}  // namespace

void declare_item(Command& program) {
  Command item = program.subcommand("item", "Size, store and audit DynamoDB items, however large",
                                    "tailrace item put orders order.json --bucket big-orders");

  Declarer size{item.subcommand("size", "Print the exact size and cost of items", "tailrace item size order.json")};
  size.file().json().runs(run_size);
  size.command.flag("--check", size.arguments->check, "Exit with 3 if an item is over the limit");

  Declarer put{item.subcommand("put", "Store items, compressing, splitting or offloading what does not fit",
                               "tailrace item put orders order.json --bucket big-orders --attach scan=scan.pdf")};
  put.table().file().writing().runs(run_put);
  put.command.option("--attach", "NAME=PATH", put.arguments->attach, "Stream a file into one more Binary attribute");

  Declarer get{item.subcommand("get", "Print an item whole", R"(tailrace item get orders --key '{"id": "a"}')")};
  get.table().key().runs(run_get);
  get.command.option("--attribute", "NAME", get.arguments->attributes, "Only this attribute; may be repeated")
      .option("--raw", "NAME", get.arguments->raw, "Stream the bytes of this String or Binary attribute instead");

  Declarer update{item.subcommand("update", "Set one attribute of an item",
                                  R"(echo '{"paid": true}' | tailrace item update orders --key '{"id": "a"}')")};
  update.table().file().key().writing().runs(run_update);

  Declarer remove{item.subcommand("delete", "Delete an item with its parts",
                                  R"(tailrace item delete orders --key '{"id": "a"}' --yes)")};
  remove.table().key().changing().runs(run_delete);
  remove.command.flag("--yes", remove.arguments->yes, "Delete it, instead of saying what would be deleted");

  Declarer audit{item.subcommand("audit", "Show a table's item sizes, and what compression would save",
                                 "tailrace item audit orders --read-rate 500")};
  audit.table().sizing().json().runs(run_audit);
  audit.command.option("--read-rate", "UNITS", audit.arguments->read_rate, "Read units a second; by default 100")
      .flag("--check", audit.arguments->check, "Exit with 3 if an item is near the limit");

  Declarer gc{item.subcommand("gc", "Remove the chunks, objects and uploads that no item refers to",
                              "tailrace item gc orders --bucket big-orders --yes")};
  gc.table().json().runs(run_gc);
  gc.arguments->store.declare_write_rate(gc.command);
  gc.command
      .option("--grace", "SECONDS", gc.arguments->grace,
              "How long writes may take and unused parts stay; by default 3600")
      .option("--read-rate", "UNITS", gc.arguments->read_rate, "Read units a second; by default 1000")
      .flag("--yes", gc.arguments->yes, "Remove them, instead of counting them");
}

}  // namespace tailrace::cli
