// `item query` and `item scan`.
#include <charconv>

#include <fmt/format.h>

#include "cli/item_command.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

struct SearchArguments {
  ItemSearch search;
  std::string after;
  std::string segment;
  std::optional<int64_t> segments;
  std::optional<int64_t> limit;
  std::optional<int64_t> page;
  bool count = false;
  bool all_attributes = false;
};

ItemSearch search_of(const ItemArguments& arguments, const SearchArguments& given) {
  refuse_if(given.limit && given.page, "--limit and --page cannot be combined");
  refuse_if(given.count && given.all_attributes, "--count and --all-attributes cannot be combined");
  ItemSearch search = given.search;
  search.projection = arguments.projection;
  search.names = arguments.expression_names();
  search.values = arguments.parse("--values", arguments.values);
  search.after = arguments.parse("--after", given.after);
  search.limit = (given.page ? given.page : given.limit).transform(clamp_to_int);
  search.total_segments = given.segments.transform(clamp_to_int);
  if (given.count) search.select = ItemSearch::Select::count;
  if (given.all_attributes) search.select = ItemSearch::Select::all_attributes;
  if (!given.segment.empty()) {
    const char* end = given.segment.data() + given.segment.size();
    const auto read = std::from_chars(given.segment.data(), end, search.segment.emplace());
    refuse_if(read.ec != std::errc() || read.ptr != end, "--segment takes a whole number, from 0");
  }
  return search;
}

uint64_t print_page(ItemStore& store, const ItemSearch& search, JsonStyle style) {
  const ItemPage page = search.key_condition.empty() ? store.scan(search) : store.query(search);
  for (const Item& item : page.items) write_stdout_line(to_json(item, style));
  flush_stdout();
  if (page.last_key.empty()) return page.count;
  // Plain JSON would give a Binary key back as a String.
  const bool needs_types = parse_item(to_json(page.last_key, style), style) != page.last_key;
  fmt::println(stderr, "There may be more {}--after {}", needs_types ? "with --dynamodb-json " : "",
               printable(to_json(page.last_key, needs_types ? JsonStyle::typed : style)));
  return page.count;
}

ExitCode run_item_search(const ItemArguments& arguments, const SearchArguments& given) {
  const ItemSearch search = search_of(arguments, given);
  ItemStore store(arguments.store.read());
  const auto print_item = [&arguments](const PackedItem& item) {
    write_json(item, arguments.style(), write_stdout);
    write_stdout("\n");
  };
  print_while_read([&] {
    const uint64_t count =
        given.page ? print_page(store, search, arguments.style()) : store.for_each(search, print_item);
    if (given.count) write_stdout_line(std::to_string(count));
  });
  return ExitCode::done;
}

void declare_search(ItemCommand& item, const std::shared_ptr<SearchArguments>& given) {
  item.command.option("--index", "NAME", given->search.index, "Read this index, and not the table")
      .option("--filter", "EXPRESSION", given->search.filter, "Only the items for which this holds");
  item.projecting().placeholders();
  item.command.option("--limit", "N", given->limit, "Stop after this many items")
      .option("--page", "N", given->page, "Look at only this many items, and give the key to go on from")
      .option("--after", "JSON", given->after, "Go on from this key")
      .flag("--count", given->count, "Print only how many items there are")
      .flag("--all-attributes", given->all_attributes, "Have a local index fetch what it does not hold")
      .flag("--consistent", given->search.consistent, "Read with strong consistency, at twice the price");
}

}  // namespace

void declare_item_searches(Command& item) {
  ItemCommand query{item.subcommand("query", "Print the items of one partition key, whole",
                                    R"(tailrace item query orders --where 'id = :id' --values '{":id": "a"}')")};
  const auto querying = std::make_shared<SearchArguments>();
  query.table().command.option("--where", "EXPRESSION", querying->search.key_condition, "The key condition").required();
  declare_search(query, querying);
  query.command.flag("--descending", querying->search.descending, "Begin at the highest sort key");
  query.runs([querying](const ItemArguments& arguments) {
    refuse_if(querying->search.key_condition.empty(), "--where is empty");
    return run_item_search(arguments, *querying);
  });

  ItemCommand scan{item.subcommand("scan", "Print the items of a table or an index, whole",
                                   R"(tailrace item scan orders --filter 'paid = :no' --values '{":no": false}')")};
  const auto scanning = std::make_shared<SearchArguments>();
  declare_search(scan.table(), scanning);
  scan.command.option("--segments", "N", scanning->segments, "Scan this many parts of the table side by side")
      .option("--segment", "NUMBER", scanning->segment, "Only this one of them, counted from 0");
  scan.runs([scanning](const ItemArguments& arguments) { return run_item_search(arguments, *scanning); });
}

}  // namespace tailrace::cli
