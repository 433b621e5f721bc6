// The item commands that go over a whole table.

#include <fmt/format.h>

#include "cli/input_file.hpp"
#include "cli/item_command.hpp"
#include "cli/item_report.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/item_report.hpp"

namespace tailrace::cli {
namespace {

std::chrono::seconds parse_grace(std::string_view text) {
  uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error == std::errc() && end == text.end()) return std::chrono::seconds(seconds);
  throw Error(Errc::invalid_argument, "--grace takes a whole number of seconds, such as 3600");
}

ExitCode run_item_gc(const ItemArguments& arguments) {
  GarbageOptions options{.remove = arguments.yes, .table_is_deleted = arguments.deleted};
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
  write_stdout_line(arguments.json ? to_json(report, arguments.style())
                                   : audit_text(report, arguments.store.options.table, arguments.style()));
  const bool all_well = report.near_limit == 0 && report.problems.empty();
  return arguments.check && !all_well ? ExitCode::problem_found : ExitCode::done;
}

/// What the commands that scan as a job have beside ItemArguments.
struct JobArguments {
  std::optional<int64_t> segments;
  std::optional<double> table_rate;
  std::string resume;
  std::vector<std::string> prices;
  bool to_inline = false;
  bool writers_are_local = false;
};

ScanOptions scan_options_of(const ItemArguments& arguments, const JobArguments& job, const ProgressLine& progress) {
  return {.read_units_per_second = arguments.read_rate,
          .write_units_per_second = job.table_rate,
          .segments = clamp_to_int(job.segments.value_or(1)),
          .progress = [&progress](uint64_t count) { progress.show(fmt::format("{} items", count)); }};
}

ItemPrices prices_of(const JobArguments& job) {
  ItemPrices prices;
  for (const auto& [name, price] : parse_prices(job.prices)) set_price(prices, name, price);
  return prices;
}

ExitCode run_item_rewrite(const ItemArguments& arguments, const JobArguments& job, RewriteOptions::Goal goal) {
  const ItemPrices prices = prices_of(job);
  RewriteOptions options{
      .goal = goal, .apply = arguments.yes, .writers_are_local = job.writers_are_local, .resume_file = job.resume};
  const RewriteReport report = [&] {
    const ProgressLine progress;
    RewriteOptions with_scan = options;
    with_scan.scan = scan_options_of(arguments, job, progress);
    return ItemStore(arguments.store.read()).rewrite(with_scan);
  }();
  write_stdout_line(arguments.json ? to_json(report, options, prices, arguments.style())
                                   : rewrite_text(report, options, prices, arguments.style()));
  return report.problems.empty() ? ExitCode::done : ExitCode::failed;
}

ExitCode run_item_verify(const ItemArguments& arguments, const JobArguments& job) {
  const VerifyReport report = [&] {
    const ProgressLine progress;
    return ItemStore(arguments.store.read()).verify(scan_options_of(arguments, job, progress));
  }();
  write_stdout_line(arguments.json ? to_json(report, arguments.style()) : verify_text(report, arguments.style()));
  return report.problems.empty() ? ExitCode::done : ExitCode::problem_found;
}

ExitCode run_item_export(const ItemArguments& arguments, const JobArguments& job) {
  const uint64_t count = [&] {
    const ProgressLine progress;
    const ScanOptions options = scan_options_of(arguments, job, progress);
    ItemStore store(arguments.store.read());
    return is_standard_input(arguments.file) ? store.export_items(write_stdout, options)
                                             : store.export_file(arguments.file, options);
  }();
  flush_stdout();
  fmt::println(stderr, "Items exported: {}.", count);
  return ExitCode::done;
}

std::shared_ptr<JobArguments> declare_scanning(ItemCommand& item) {
  auto job = std::make_shared<JobArguments>();
  item.command
      .option("--read-rate", "UNITS", item.arguments->read_rate,
              "Read units a second; by default 1000, or half of the table's limit")
      .option("--segments", "N", job->segments, "Scan this many parts of the table side by side; by default 1");
  return job;
}

std::shared_ptr<JobArguments> declare_rewriting(ItemCommand& item) {
  auto job = declare_scanning(item.json());
  item.command
      .option("--table-rate", "UNITS", job->table_rate,
              "Write units a second; by default 500, or half of the table's limit")
      .option("--resume", "FILE", job->resume, "Keep the place in this file, and go on from it if it exists")
      .option("--price", "NAME=PRICE", job->prices, "Change one of the prices that the plan lists; may be repeated")
      .flag("--writers-are-local", job->writers_are_local,
            "For a global table: no client writes in another region meanwhile")
      .yes_flag(item.arguments->yes);
  return job;
}

void declare_item_rewrites(Command& item) {
  using enum RewriteOptions::Goal;
  ItemCommand rewrite{item.subcommand("rewrite",
                                      "Give the items that are there other forms, while the application runs",
                                      "tailrace item rewrite orders --form body=compressed --yes")};
  rewrite.arguments->store.declare_target(rewrite.table().sizing().command);
  rewrite.replacing();
  const auto rewriting = declare_rewriting(rewrite);
  rewrite.command.flag("--inline", rewriting->to_inline, "Make each item that fits an ordinary one again");
  rewrite.runs([rewriting](const ItemArguments& arguments) {
    refuse_if(rewriting->to_inline && (!arguments.store.forms.empty() || arguments.store.target_bytes),
              "--inline cannot be combined with --form or --target-bytes");
    return run_item_rewrite(arguments, *rewriting, rewriting->to_inline ? inlined : forms);
  });

  ItemCommand adopt{item.subcommand("adopt", "Give a restored or copied table objects of its own",
                                    "tailrace item adopt orders-restored --bucket big-orders --yes")};
  const auto adopting = declare_rewriting(adopt.table());
  adopt.runs([adopting](const ItemArguments& arguments) { return run_item_rewrite(arguments, *adopting, adopted); });
}

}  // namespace

void declare_item_jobs(Command& item) {
  declare_item_rewrites(item);

  ItemCommand dump{item.subcommand("export", "Write every item, whole, in the form that put reads",
                                   "tailrace item export orders orders.jsonl")};
  dump.table().command.option("FILE", "", dump.arguments->file, "A new file; by default stdout");
  dump.command.action([job = declare_scanning(dump), kept = dump.arguments] { return run_item_export(*kept, *job); });

  ItemCommand verify{item.subcommand(
      "verify", "Read every value that is not inline, and check its digest; exit with 3 if one is damaged",
      "tailrace item verify orders")};
  const auto verifying = declare_scanning(verify.table().json());
  verify.runs([verifying](const ItemArguments& arguments) { return run_item_verify(arguments, *verifying); });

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
      .flag("--deleted", gc.arguments->deleted, "The table has been deleted, and has left objects in the bucket")
      .flag("--yes", gc.arguments->yes, "Remove them, instead of counting them");
}

}  // namespace tailrace::cli
