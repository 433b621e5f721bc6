#include <algorithm>
#include <cerrno>
#include <charconv>
#include <iostream>
#include <ranges>
#include <system_error>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/input_file.hpp"
#include "cli/item_flags.hpp"
#include "cli/item_report.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/item_json.hpp"
#include "tailrace/item_report.hpp"
#include "tailrace/item_store.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

struct ItemArguments {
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
  std::vector<std::string> ignored;

  JsonStyle style() const { return typed ? JsonStyle::typed : JsonStyle::plain; }
};

void write_stdout_line(std::string line) { write_stdout(line += '\n'); }

std::unique_ptr<std::istream> open_file_or_stdin(const std::string& path) {
  if (is_standard_input(path)) {
    std::ios::sync_with_stdio(false);  // Or it is read a byte at a time.
    return std::make_unique<std::istream>(std::cin.rdbuf());
  }
  return std::make_unique<std::ifstream>(open_input(path));
}

/// Nothing for a pipe or a device.
std::optional<uint64_t> size_if_file(const std::string& path) {
  struct stat status{};
  const bool is_stdin = is_standard_input(path);
  if ((is_stdin ? ::fstat(STDIN_FILENO, &status) : ::stat(path.c_str(), &status)) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  return status.st_size - (is_stdin ? std::clamp<off_t>(::lseek(STDIN_FILENO, 0, SEEK_CUR), 0, status.st_size) : 0);
}

Error no_item() {
  return {Errc::invalid_argument, "the input holds no item", R"(give JSON objects such as {"id": "a"})"};
}

void for_each_item(const ItemArguments& arguments, const std::function<void(PackedItem)>& on_item) {
  const auto input = open_file_or_stdin(arguments.file);
  bool any = false;
  read_items(*input, arguments.style(), arguments.store.options.max_bytes, [&](PackedItem item) {
    any = true;
    on_item(std::move(item));
  });
  if (!any) throw no_item();
}

PackedItem only_item(const ItemArguments& arguments) {
  std::optional<PackedItem> only;
  for_each_item(arguments, [&only](PackedItem item) {
    refuse_if(only.has_value(), "this command takes only one item");
    only = std::move(item);
  });
  return std::move(*only);
}

Item parse_item_flag(std::string_view flag, const std::string& json, const ItemArguments& arguments) {
  try {
    return parse_item(json, arguments.style());
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", flag, error.cause()), error.remedy());
  }
}

ItemCondition condition_of(const ItemArguments& arguments) {
  return {.expression = arguments.condition,
          .values = arguments.values.empty() ? Item() : parse_item_flag("--values", arguments.values, arguments)};
}

ExitCode run_item_size(const ItemArguments& arguments) {
  bool all_fit = true;
  bool any = false;
  measure_items(*open_file_or_stdin(arguments.file), arguments.style(), [&](const ItemSize& size) {
    any = true;
    all_fit &= size.bytes <= ItemSize::limit;
    write_stdout_line(arguments.json ? to_json(size) : item_size_text(size));
  });
  if (!any) throw no_item();
  return arguments.check && !all_fit ? ExitCode::problem_found : ExitCode::done;
}

/// Makes the write, and says what it did.
void report_write(const ItemArguments& arguments, const ItemStore& store, const std::function<WriteReport()>& write) {
  const double units_before = store.usage().write_units;
  const WriteReport report = write();
  if (arguments.json) return write_stdout_line(to_json(report, store.usage().write_units - units_before));
  for (const Placement& each : report.placements) fmt::println(stderr, "{}", placement_text(each));
}

ExitCode run_item_put(const ItemArguments& arguments) {
  ItemStore store(arguments.store.read());
  const ItemCondition condition = condition_of(arguments);
  if (arguments.attach.empty()) {
    for_each_item(arguments, [&](PackedItem item) {
      report_write(arguments, store, [&] { return store.put_packed(std::move(item), condition); });
    });
    return ExitCode::done;
  }
  const std::pair<std::string, std::string> attachment = split_assignment(arguments.attach, "NAME=PATH");
  const std::string& path = attachment.second;
  refuse_if(is_standard_input(path) && is_standard_input(arguments.file),
            "the item and the attachment cannot both come from standard input");
  const auto input = open_file_or_stdin(path);
  const ByteSource source = [&](std::span<char> buffer) {
    input->read(buffer.data(), std::ssize(buffer));
    if (input->bad())
      throw Error(Errc::io, fmt::format("cannot read '{}': {}", path, std::generic_category().message(errno)));
    return static_cast<size_t>(input->gcount());
  };
  report_write(arguments, store, [&] {
    return store.put_packed_stream(only_item(arguments), attachment.first, source, condition, size_if_file(path));
  });
  return ExitCode::done;
}

ExitCode run_item_update(const ItemArguments& arguments) {
  const Item key = parse_item_flag("--key", arguments.key, arguments);
  PackedItem change = only_item(arguments);
  ItemStore store(arguments.store.read());
  report_write(arguments, store, [&] { return store.update_packed(key, std::move(change), condition_of(arguments)); });
  return ExitCode::done;
}

ExitCode run_item_get(const ItemArguments& arguments) {
  const Item key = parse_item_flag("--key", arguments.key, arguments);
  ItemStore store(arguments.store.read());
  if (arguments.raw.empty()) {
    if (const std::optional<PackedItem> item = store.get_packed(key, arguments.attributes)) {
      write_json(*item, arguments.style(), write_stdout);
      write_stdout("\n");
      return ExitCode::done;
    }
  } else if (store.get_stream(key, arguments.raw, write_stdout)) {
    return ExitCode::done;
  }
  throw Error(Errc::not_found,
              fmt::format("table '{}' has no item with the key {}{}", arguments.store.options.table, arguments.key,
                          arguments.raw.empty() ? "" : " and the attribute " + arguments.raw));
}

ExitCode run_item_delete(const ItemArguments& arguments) {
  const Item key = parse_item_flag("--key", arguments.key, arguments);
  ItemStore store(arguments.store.read());
  const std::string what =
      printable(fmt::format("item {} in table '{}'", arguments.key, arguments.store.options.table));
  const auto names = std::views::keys(key) | std::ranges::to<std::vector>();
  if (!(arguments.yes ? store.remove(key, condition_of(arguments)) : store.get(key, names).has_value())) {
    write_stdout_line(fmt::format("There is no {}.", what));
  } else if (arguments.yes) {
    write_stdout_line(
        fmt::format("Deleted the {}. Any objects that it has in S3 stay until 'item gc' removes them.", what));
  } else {
    write_stdout_line(fmt::format("Would delete the {}. Add --yes to do so.", what));
  }
  return ExitCode::done;
}

std::chrono::seconds parse_grace(std::string_view text) {
  uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error == std::errc() && end == text.end()) return std::chrono::seconds(seconds);
  throw Error(Errc::invalid_argument, "--grace takes a whole number of seconds, such as 3600");
}

ExitCode run_item_gc(const ItemArguments& arguments) {
  GarbageOptions options{.remove = arguments.yes};
  if (arguments.read_rate) options.read_units_per_second = *arguments.read_rate;
  if (!arguments.grace.empty()) options.grace = parse_grace(arguments.grace);
  for (const std::string& word : arguments.ignored) options.ignored.push_back(parse_spare_reason(word));
  const GarbageReport report = ItemStore(arguments.store.read()).collect_garbage(options);
  write_stdout_line(arguments.json ? to_json(report, options) : garbage_text(report, options));
  if (arguments.store.options.bucket.empty())
    fmt::println(stderr, "S3 was not looked at, because there is no --bucket.");
  return ExitCode::done;
}

AuditReport audit_with_progress(const ItemArguments& arguments) {
  const ProgressLine progress;
  AuditOptions options{.progress = [&progress](uint64_t count) { progress.show(fmt::format("{} items", count)); }};
  if (arguments.read_rate) options.read_units_per_second = *arguments.read_rate;
  return ItemStore(arguments.store.read()).audit(options);
}

ExitCode run_item_audit(const ItemArguments& arguments) {
  const AuditReport report = audit_with_progress(arguments);
  write_stdout_line(arguments.json ? to_json(report, arguments.style()) : audit_text(report, arguments.style()));
  const bool all_well = report.near_limit == 0 && report.problems.empty();
  return arguments.check && !all_well ? ExitCode::problem_found : ExitCode::done;
}

/// Declares the flags that several commands share.
struct ItemCommand {
  Command command;
  std::shared_ptr<ItemArguments> arguments = std::make_shared<ItemArguments>();

  ItemCommand& table() {
    command.option("TABLE", "", arguments->store.options.table, "The DynamoDB table").required();
    arguments->store.declare_bucket(command);
    command.aws_options(arguments->store.options.aws);
    return *this;
  }
  ItemCommand& file() {
    command.option("FILE", "", arguments->file, "JSON objects, one after another or in an array; by default stdin");
    return *this;
  }
  ItemCommand& key() {
    command.option("--key", "JSON", arguments->key, "The item's primary key").required();
    return *this;
  }
  ItemCommand& json() {
    command.flag("--json", arguments->json, "Report in JSON");
    return *this;
  }
  ItemCommand& sizing() {
    arguments->store.declare_sizing(command);
    return *this;
  }
  ItemCommand& changing() {
    command.option("--condition", "EXPRESSION", arguments->condition, "Only if this holds; #name is the attribute name")
        .option("--values", "JSON", arguments->values, R"(The condition's values, such as {":seen": 3})")
        .flag("--keep-replaced", arguments->store.options.keep_replaced_parts,
              "Leave the old value's chunks for 'item gc', as its objects always are");
    arguments->store.declare_write_rate(command);
    return *this;
  }
  ItemCommand& writing() {
    arguments->store.declare_target(command);
    return sizing().changing().json();
  }
  void runs(ExitCode (*run)(const ItemArguments&)) {
    command.flag("--dynamodb-json", arguments->typed, R"(Items and keys are typed, as in {"id": {"S": "a"}})");
    command.action([run, kept = arguments] { return run(*kept); });
  }
};

}  // namespace

void declare_item(Command& program) {
  Command item = program.subcommand("item", "Size, store and audit DynamoDB items, however large",
                                    "tailrace item put orders order.json --bucket big-orders");

  ItemCommand size{item.subcommand("size", "Print the exact size and cost of items", "tailrace item size order.json")};
  size.file().json().runs(run_item_size);
  size.command.flag("--check", size.arguments->check, "Exit with 3 if an item is over the limit");

  ItemCommand put{item.subcommand("put", "Store items, compressing, splitting or offloading what does not fit",
                                  "tailrace item put orders order.json --bucket big-orders --attach scan=scan.pdf")};
  put.table().file().writing().runs(run_item_put);
  put.command.option("--attach", "NAME=PATH", put.arguments->attach, "Stream a file into one more Binary attribute");

  ItemCommand get{item.subcommand("get", "Print an item whole", R"(tailrace item get orders --key '{"id": "a"}')")};
  get.table().key().runs(run_item_get);
  get.command.option("--attribute", "NAME", get.arguments->attributes, "Only this attribute; may be repeated")
      .option("--raw", "NAME", get.arguments->raw, "Stream the bytes of this String or Binary attribute instead");

  ItemCommand update{item.subcommand("update", "Set one attribute of an item",
                                     R"(echo '{"paid": true}' | tailrace item update orders --key '{"id": "a"}')")};
  update.table().file().key().writing().runs(run_item_update);

  ItemCommand remove{item.subcommand("delete", "Delete an item with its chunks",
                                     R"(tailrace item delete orders --key '{"id": "a"}' --yes)")};
  remove.table().key().changing().runs(run_item_delete);
  remove.command.flag("--yes", remove.arguments->yes, "Delete it, instead of saying what would be deleted");

  ItemCommand audit{item.subcommand("audit",
                                    "Show a table's item sizes, what compression would save, and damaged items",
                                    "tailrace item audit orders --read-rate 500")};
  audit.table().sizing().json().runs(run_item_audit);
  audit.command.option("--read-rate", "UNITS", audit.arguments->read_rate, "Read units a second; by default 100")
      .flag("--check", audit.arguments->check,
            "Exit with 3 if an item is near the limit, damaged, at risk or unchecked");

  ItemCommand gc{item.subcommand("gc",
                                 "Remove the chunks, objects and uploads that no item, backup, stream or copy needs",
                                 "tailrace item gc orders --bucket big-orders --yes")};
  gc.table().json().runs(run_item_gc);
  gc.arguments->store.declare_write_rate(gc.command);
  gc.command
      .option("--grace", "SECONDS", gc.arguments->grace,
              "How long writes may take and unused parts stay; by default 3600")
      .option("--ignore", "REASON", gc.arguments->ignored,
              "Spare nothing for this reason, such as backup; may be repeated")
      .option("--read-rate", "UNITS", gc.arguments->read_rate, "Read units a second; by default 1000")
      .flag("--yes", gc.arguments->yes, "Remove them, instead of counting them");
}

}  // namespace tailrace::cli
