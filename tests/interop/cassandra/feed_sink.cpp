// Feeds the lines of stdin straight to a KeyspacesSink at a steady rate, and prints its totals once all are stored.
#include <algorithm>
#include <deque>
#include <iostream>
#include <thread>

#include <tailrace/keyspaces.hpp>

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: feed_sink URL LINES_A_SECOND KEY_RATE SHARDS SHARD_BY");
  const std::chrono::duration<double> interval(1 / std::stod(argv[2]));
  const tailrace::KeyspacesSink sink({.table = tailrace::KeyspacesTable::from_url(argv[1]),
                                      .sharding = {static_cast<uint32_t>(std::stoul(argv[4])), argv[5]},
                                      .pacing = {.partition_write_units_per_second = std::stod(argv[3])}});
  const tailrace::ShardInfo shard{"lines", "stdin"};
  sink.submit(shard, {}).get();  // Connects.

  std::deque<std::string> text;
  std::vector<tailrace::Record> records;
  for (std::string line; std::getline(std::cin, line);) {
    const std::string& number = text.emplace_back(std::to_string(records.size()));
    records.emplace_back(tailrace::Record::Fields{.data = text.emplace_back(line), .sequence_number = number});
  }

  std::vector<std::future<void>> outcomes;
  const auto start = std::chrono::steady_clock::now();
  for (size_t sent = 0; sent < records.size();) {
    std::this_thread::sleep_until(start + (sent * interval));
    // All that are due go together, so that a busy machine does not lower the rate.
    const auto due = static_cast<size_t>((std::chrono::steady_clock::now() - start) / interval) + 1;
    const size_t end = std::clamp(due, sent + 1, records.size());
    outcomes.push_back(sink.submit(shard, std::span(records).subspan(sent, end - sent)));
    sent = end;
  }
  const uint64_t waiting = sink.stats().records_waiting;
  for (std::future<void>& outcome : outcomes) outcome.get();
  const tailrace::SinkStats stats = sink.stats();
  std::cout << R"({"waiting":)" << waiting << R"(,"written":)" << stats.records_written << R"(,"throttled":)"
            << stats.requests_throttled << R"(,"units":)" << stats.write_units << "}\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
