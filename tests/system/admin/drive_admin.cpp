// Uses the admin API in ways that the program does not, for test_admin_api.py. Takes SCENARIO APPLICATION ARGUMENT.
#include <chrono>
#include <future>
#include <iostream>
#include <map>
#include <thread>

#include <tailrace/admin.hpp>
#include <tailrace/doctor.hpp>

namespace {

using namespace std::chrono_literals;
using tailrace::Start;
using tailrace::admin::Application;

void print_outcome(const auto& action) {
  try {
    action();
    std::cout << "done\n";
  } catch (const tailrace::Error& error) {
    const bool is_conflict = error.code() == tailrace::Errc::conflict;
    const bool is_invalid = error.code() == tailrace::Errc::invalid_argument;
    std::cout << (is_conflict ? "conflict" : is_invalid ? "invalid" : "other") << ": " << error.cause() << '\n';
  }
}

void overtaken_reset(const std::string& name, const std::string& backups) {
  // Both plans outlive their Application.
  auto kept = Application({.name = name}).plan_reset({.to = Start::oldest()});
  auto other = Application({.name = name}).plan_reset({.to = Start::oldest()});
  print_outcome([&] { other.apply(backups); });
  print_outcome([&] { kept.apply(backups); });
}

void overtaken_import(const std::string& name, const std::string& copy_name) {
  const std::string text = "\xEF\xBB\xBF" + Application({.name = name}).export_checkpoints();
  const Application copy({.name = copy_name});
  auto kept = copy.plan_import(text);
  std::cout << kept.table() << (kept.creates_table() ? " is new\n" : " exists\n");
  print_outcome([&] { copy.plan_import(text).apply(); });
  print_outcome([&] { kept.apply(); });
}

void kept_migration_plans(const std::string& name, const std::string&) {
  const Application application({.name = name});
  auto still_right = application.plan_rollback();
  auto overtaken = application.plan_rollback();
  std::this_thread::sleep_for(1200ms);
  print_outcome([&] { still_right.apply([](const std::string& step) { std::cout << step << '\n'; }); });
  print_outcome([&] { overtaken.apply(); });
  std::cout << application.migration_status().client_version << '\n';
}

void monitor(const std::string& name, const std::string&) {
  auto monitor = Application({.name = name}).monitor();
  std::cout << to_json(monitor.next().value()) << '\n';
  // The second scan is not due for 1.8 s.
  std::stop_source stop;
  auto waiting = std::async(std::launch::async, [&] { return monitor.next(stop.get_token()); });
  std::this_thread::sleep_for(100ms);
  stop.request_stop();
  std::cout << (waiting.get() ? "scanned\n" : "stopped\n") << to_json(monitor.next().value()) << '\n';
}

void threads(const std::string& name, const std::string&) {
  const Application application({.name = name});
  std::vector<std::future<tailrace::admin::FleetStatus>> statuses(4);
  for (auto& status : statuses) status = std::async(std::launch::async, [&] { return application.status(); });
  for (auto& status : statuses) std::cout << status.get().shards.at(0).checkpoint.sequence_number() << '\n';
}

void doctor(const std::string& name, const std::string& stream) {
  const tailrace::doctor::JobOptions job{.streams = {stream}, .application = name};
  const tailrace::doctor::Report report = examine(job);
  std::cout << report.streams.at(0).open_shards << " shard, " << report.application.value().leases.value()
            << " lease\n";
  std::cout << least_policy(job).document;
}

void wrong_options(const std::string& name, const std::string& stream) {
  print_outcome([&] { return Application({.name = name, .settings = {{"tableNam", "x"}}}); });
  print_outcome([&] { return Application({.name = name}).plan_reset({}); });
  print_outcome([&] { return Application({.name = name}).plan_import(" \r\n"); });
  print_outcome(
      [&] { return Application({.name = name}).plan_import(std::string(tailrace::admin::max_import_bytes + 1, ' ')); });
  print_outcome([&] { return tailrace::doctor::examine({}); });
  tailrace::doctor::JobOptions two_sinks{.streams = {stream}};
  two_sinks.dynamodb_sink.emplace();
  two_sinks.keyspaces_sink.emplace();
  print_outcome([&] { return least_policy(two_sinks); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  const std::map<std::string, void (*)(const std::string&, const std::string&)> scenarios{
      {"overtaken_reset", overtaken_reset},
      {"overtaken_import", overtaken_import},
      {"kept_migration_plans", kept_migration_plans},
      {"monitor", monitor},
      {"threads", threads},
      {"doctor", doctor},
      {"wrong_options", wrong_options}};
  scenarios.at(argv[1])(argv[2], argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
