// Uses a DynamoDbSink as a program on the library would.
//
//     drive_sink TABLE submit CALL...         each CALL is lines of `SHARD|SEQUENCE_NUMBER|DATA`
//     drive_sink TABLE run SETTING=VALUE...   consumer.run(sink), on the stream that is named as the table
#include <iostream>
#include <ranges>

#include <tailrace/consumer.hpp>
#include <tailrace/dynamodb_sink.hpp>

namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

void submit(const tailrace::Sink& sink, std::string_view lines) try {
  tailrace::ShardInfo shard{.stream = "lines", .shard_id = ""};
  std::vector<tailrace::Record> records;
  while (!lines.empty()) {
    shard.shard_id = take_until(lines, '|');
    const std::string_view number = take_until(lines, '|');
    records.emplace_back(tailrace::Record::Fields{.data = take_until(lines, '\n'), .sequence_number = number});
  }
  sink.submit(shard, records).get();
  std::cout << "stored\n";
} catch (const tailrace::Error& error) {
  std::cout << error.what() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string& table = words.at(0);
  const tailrace::DynamoDbSink sink({.store = {.table = table}, .pacing = {.partition_write_units_per_second = 10}});
  if (words.at(1) == "submit") {
    for (const std::string& call : words | std::views::drop(2)) submit(sink, call);
    return 0;
  }
  tailrace::ConsumerOptions options{.stream = table, .start = tailrace::Start::oldest()};
  for (std::string_view setting : words | std::views::drop(2)) {
    const std::string name(take_until(setting, '='));
    options.settings[name] = setting;
  }
  tailrace::Consumer(options).run(sink);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
