#include <algorithm>
#include <cerrno>
#include <iostream>
#include <ranges>
#include <set>
#include <system_error>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/input_file.hpp"
#include "cli/item_command.hpp"
#include "cli/item_report.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/item_json.hpp"
#include "tailrace/item_report.hpp"
#include "tailrace/item_store.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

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

std::string only_file(const ItemArguments& arguments) {
  refuse_if(arguments.files.size() > 1, "this takes only one file");
  return arguments.files.empty() ? arguments.file : arguments.files.front();
}

PackedItem only_item(const ItemArguments& arguments) {
  std::optional<PackedItem> only;
  const auto input = open_file_or_stdin(only_file(arguments));
  read_items(*input, arguments.style(), arguments.store.options.max_bytes, [&only](PackedItem item) {
    refuse_if(only.has_value(), "this command takes only one item");
    only = std::move(item);
  });
  if (!only) throw no_item();
  return std::move(*only);
}

ItemCondition condition_of(const ItemArguments& arguments) {
  return {arguments.condition, arguments.expression_names(), arguments.parse("--values", arguments.values)};
}

std::vector<Item> keys_of(const ItemArguments& arguments) {
  std::vector<Item> keys;
  for (const std::string& text : arguments.keys) {
    refuse_if(text.empty(), "--key is empty");
    keys.push_back(arguments.parse("--key", text));
  }
  return keys;
}

Item only_key(const ItemArguments& arguments, std::string_view taker) {
  refuse_if(arguments.keys.size() != 1, fmt::format("{} takes only one --key", taker));
  return keys_of(arguments).front();
}

void print_if_any(const std::optional<Item>& item, const ItemArguments& arguments) {
  if (item) write_stdout_line(to_json(*item, arguments.style()));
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

/// Says what each write did.
class WriteReporter {
 public:
  WriteReporter(const ItemArguments& arguments, const ItemStore& store) : arguments_(arguments), store_(store) {
    refuse_if(arguments.json && !arguments.returns.empty(), "--json and --return cannot be combined");
  }

  void operator()(const WriteReport& report) {
    if (arguments_.json) {
      const double before = std::exchange(write_units_, store_.usage().write_units);
      return write_stdout_line(to_json(report, write_units_ - before));
    }
    for (const Placement& each : report.placements) fmt::println(stderr, "{}", placement_text(each));
  }

 private:
  const ItemArguments& arguments_;
  const ItemStore& store_;
  double write_units_ = 0;
};

void put_files(ItemStore& store, const ItemArguments& arguments, WriteReporter& report) {
  refuse_if(arguments.batch && arguments.json, "--batch has no report for each item, and so no --json");
  const ProgressLine progress;
  ImportOptions options{.style = arguments.style(), .condition = condition_of(arguments), .batch = arguments.batch};
  if (arguments.batch) {
    options.progress = [&progress](uint64_t count) { progress.show(fmt::format("{} items", count)); };
  } else {
    options.on_put = std::ref(report);
  }
  if (store.import_files(arguments.files.empty() ? std::vector<std::string>{"-"} : arguments.files, options) == 0)
    throw no_item();
}

ExitCode run_item_put(const ItemArguments& arguments) {
  ItemStore store(arguments.store.read());
  const ItemCondition condition = condition_of(arguments);
  WriteReporter report(arguments, store);
  const bool attaches = !arguments.attach.empty();
  const bool returns = !arguments.returns.empty();
  refuse_if((attaches && returns) || (arguments.batch && (attaches || returns)),
            "--attach, --batch and --return cannot be combined");
  if (!attaches) {
    returns ? print_if_any(store.put_returning_old(only_item(arguments).unpack(), condition), arguments)
            : put_files(store, arguments, report);
    return ExitCode::done;
  }
  const std::pair<std::string, std::string> attachment = split_assignment(arguments.attach, "NAME=PATH");
  const std::string& path = attachment.second;
  refuse_if(is_standard_input(path) && is_standard_input(only_file(arguments)),
            "the item and the attachment cannot both come from standard input");
  const auto input = open_file_or_stdin(path);
  const ByteSource source = [&](std::span<char> buffer) {
    input->read(buffer.data(), std::ssize(buffer));
    if (input->bad())
      throw Error(Errc::io, fmt::format("cannot read '{}': {}", path, std::generic_category().message(errno)));
    return static_cast<size_t>(input->gcount());
  };
  report(store.put_packed_stream(only_item(arguments), attachment.first, source, condition, size_if_file(path)));
  return ExitCode::done;
}

ExitCode run_item_update(const ItemArguments& arguments) {
  const Item key = only_key(arguments, "an update");
  ItemStore store(arguments.store.read());
  WriteReporter report(arguments, store);
  ItemCondition condition = condition_of(arguments);
  if (arguments.expression.empty()) {
    refuse_if(!arguments.returns.empty(), "--return needs an --expression");
    report(store.update_packed(key, only_item(arguments), condition));
    return ExitCode::done;
  }

  refuse_if(!arguments.file.empty(), "an update takes a file or an --expression, and not both");
  const ItemUpdate update{
      .expression = arguments.expression,
      .condition = std::move(condition.expression),
      .names = std::move(condition.names),
      .values = std::move(condition.values),
      .returns = arguments.returns.empty() ? ReturnValues::none : parse_return_values(arguments.returns)};
  const WriteReport written = store.update(key, update);
  report(written);
  if (update.returns != ReturnValues::none) print_if_any(written.returned, arguments);
  return ExitCode::done;
}

Error no_such_item(const ItemArguments& arguments, std::string_view key) {
  return {Errc::not_found, fmt::format("table '{}' has no item with the key {}{}", arguments.store.options.table, key,
                                       arguments.raw.empty() ? "" : " and the attribute " + arguments.raw)};
}

ItemProjection projection_of(const ItemArguments& arguments) {
  ItemProjection projection{arguments.projection, arguments.expression_names()};
  for (const std::string& name : std::set(arguments.attributes.begin(), arguments.attributes.end())) {
    const std::string placeholder = fmt::format("#attribute_{}", projection.names.size());
    projection.names.emplace(placeholder, name);
    projection.expression += (projection.expression.empty() ? "" : ",") + placeholder;
  }
  return projection;
}

ExitCode run_item_get(const ItemArguments& arguments) {
  const std::vector<Item> keys = keys_of(arguments);
  ItemStore store(arguments.store.read());
  if (!arguments.raw.empty()) {
    refuse_if(!arguments.projection.empty(), "--raw and --projection cannot be combined");
    if (!store.get_stream(only_key(arguments, "--raw"), arguments.raw, write_stdout))
      throw no_such_item(arguments, arguments.keys.front());
  } else if (keys.size() == 1 && arguments.projection.empty()) {
    const std::optional<PackedItem> item = store.get_packed(keys.front(), arguments.attributes);
    if (!item) throw no_such_item(arguments, arguments.keys.front());
    write_json(*item, arguments.style(), write_stdout);
    write_stdout("\n");
  } else {
    const ItemProjection projection = projection_of(arguments);
    const std::vector<std::optional<Item>> items = keys.size() == 1
                                                       ? std::vector{store.get_projected(keys.front(), projection)}
                                                       : store.get_batch(keys, projection);
    for (const std::optional<Item>& item : items) print_if_any(item, arguments);
    if (const auto missing = std::ranges::find(items, std::optional<Item>()); missing != items.end())
      throw no_such_item(arguments, arguments.keys.at(static_cast<size_t>(missing - items.begin())));
  }
  return ExitCode::done;
}

ExitCode delete_several(const ItemArguments& arguments) {
  refuse_if(!arguments.condition.empty() || !arguments.returns.empty(), "--condition and --return take only one --key");
  std::vector<ItemWrite> removals;
  for (Item& key : keys_of(arguments)) removals.push_back({.item = std::move(key), .remove = true});
  const std::string what = printable(
      fmt::format("the items with those {} keys in table '{}'", removals.size(), arguments.store.options.table));
  if (arguments.yes) ItemStore(arguments.store.read()).write_batch(std::move(removals));
  write_stdout_line(arguments.yes ? fmt::format("Deleted {}. Their parts stay until 'item gc' removes them.", what)
                                  : fmt::format("Would delete {}. Add --yes to do so.", what));
  return ExitCode::done;
}

ExitCode run_item_delete(const ItemArguments& arguments) {
  if (arguments.keys.size() > 1) return delete_several(arguments);
  const Item key = keys_of(arguments).front();
  ItemStore store(arguments.store.read());
  const std::string what =
      printable(fmt::format("item {} in table '{}'", arguments.keys.front(), arguments.store.options.table));
  const auto names = std::views::keys(key) | std::ranges::to<std::vector>();
  if (arguments.yes && !arguments.returns.empty()) {
    print_if_any(store.remove_returning_old(key, condition_of(arguments)), arguments);
  } else if (!(arguments.yes ? store.remove(key, condition_of(arguments)) : store.get(key, names).has_value())) {
    write_stdout_line(fmt::format("There is no {}.", what));
  } else if (arguments.yes) {
    write_stdout_line(
        fmt::format("Deleted the {}. Any objects that it has in S3 stay until 'item gc' removes them.", what));
  } else {
    write_stdout_line(fmt::format("Would delete the {}. Add --yes to do so.", what));
  }
  return ExitCode::done;
}

}  // namespace

void declare_item(Command& program) {
  Command item = program.subcommand("item", "Store, query, rewrite and check DynamoDB items, however large",
                                    "tailrace item put orders order.json --bucket big-orders");

  ItemCommand size{item.subcommand("size", "Print the exact size and cost of items", "tailrace item size order.json")};
  size.file().json().runs(run_item_size);
  size.command.flag("--check", size.arguments->check, "Exit with 3 if an item is over the limit");

  ItemCommand put{item.subcommand("put", "Store items, compressing, splitting or offloading what does not fit",
                                  "tailrace item put orders order.json --bucket big-orders --attach scan=scan.pdf")};
  put.table().command.option(
      "FILE", "", put.arguments->files,
      "JSON objects, an export or its folder, or the output of 'aws dynamodb scan'; by default stdin");
  put.writing({"all-old"}).runs(run_item_put);
  put.command.flag("--batch", put.arguments->batch, "Write many items to a request, which is much faster");
  put.command.option("--attach", "NAME=PATH", put.arguments->attach, "Stream a file into one more Binary attribute");

  ItemCommand get{
      item.subcommand("get", "Print items whole, by their keys", R"(tailrace item get orders --key '{"id": "a"}')")};
  get.table().key("The item's primary key; may be repeated").projecting().runs(run_item_get);
  get.command.option("--names", "JSON", get.arguments->names,
                     R"(The projection's names, such as {"#n": "first name"})");
  get.command.option("--attribute", "NAME", get.arguments->attributes, "Only this attribute; may be repeated")
      .option("--raw", "NAME", get.arguments->raw, "Stream the bytes of this String or Binary attribute instead");

  ItemCommand update{item.subcommand("update", "Apply an update expression, or set one attribute from a file",
                                     R"(echo '{"paid": true}' | tailrace item update orders --key '{"id": "a"}')")};
  update.table().file().key("The item's primary key");
  update.command.option("--expression", "EXPRESSION", update.arguments->expression,
                        "Such as 'SET paid = :yes REMOVE draft'; it creates the item if there is none");
  update.writing({"all-old", "updated-old", "all-new", "updated-new"}).runs(run_item_update);

  ItemCommand remove{item.subcommand("delete", "Delete an item with its chunks",
                                     R"(tailrace item delete orders --key '{"id": "a"}' --yes)")};
  remove.table().key("The item's primary key; may be repeated").changing({"all-old"}).runs(run_item_delete);
  remove.command.flag("--yes", remove.arguments->yes, "Delete it, instead of saying what would be deleted");

  declare_item_searches(item);
  declare_item_jobs(item);
}

}  // namespace tailrace::cli
