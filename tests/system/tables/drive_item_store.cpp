// Uses one ItemStore from several threads, through the public headers, for test_item_threads.py.
// usage: drive_item_store SCENARIO TABLE, where the table has the keys pk and sk and a bucket of the same name.
#include <atomic>
#include <filesystem>
#include <future>
#include <iostream>
#include <latch>
#include <random>
#include <sstream>
#include <thread>

#include <tailrace/item_json.hpp>
#include <tailrace/item_store.hpp>

namespace {

using namespace tailrace;
using namespace std::chrono_literals;

constexpr int callers = 16;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected that " + what);
}

Item key(int number) { return {{"pk", "a"}, {"sk", std::to_string(number)}}; }

Item with_value(int number, AttributeValue value) {
  Item item = key(number);
  item.emplace("v", std::move(value));
  return item;
}

std::string noise(size_t size) {
  std::mt19937 generator(static_cast<uint32_t>(size));
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(generator());
  return bytes;
}

auto count_threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::future<void>> running;
  running.reserve(static_cast<size_t>(count));
  for (int number = 0; number < count; ++number) running.push_back(std::async(std::launch::async, work, number));
  for (std::future<void>& each : running) each.get();
}

/// The test's proxy answers no put or get until every thread's has arrived.
void side_by_side(ItemStore& store) {
  const auto threads_before = count_threads();
  std::latch all_done(callers);
  std::latch counted(1);
  on_threads(callers, [&](int number) {
    const Item item = with_value(number, number);
    store.put(item);
    const bool is_same = store.get(key(number)) == item;
    all_done.arrive_and_wait();
    if (number == 0) {
      std::cout << "threads " << count_threads() - threads_before - callers << '\n';
      counted.count_down();
    }
    counted.wait();
    require(is_same, "each thread reads what it wrote");
  });
  const ItemStoreUsage usage = store.usage();
  std::cout << "requests " << usage.dynamodb_requests << '\n';
}

/// Four threads each write two chunks under one partition key.
void one_partition(ItemStore& store) {
  const AttributeValue value = AttributeValue::Binary{noise(500'000)};
  on_threads(4, [&](int number) { store.put(with_value(number, value)); });
  on_threads(4, [&](int number) { require(store.get(key(number)) == with_value(number, value), "values are whole"); });
}

void callbacks(ItemStore& store) {
  const std::string bytes = noise(size_t{17} << 20);
  const auto caller = std::this_thread::get_id();
  // If a callback held up the store, this other thread's call could not end while it waits.
  const auto check_callback = [&] {
    require(std::this_thread::get_id() == caller, "a callback runs on the calling thread");
    auto other = std::async(std::launch::async, [&] { return store.get(key(99)); });
    require(other.wait_for(20s) == std::future_status::ready, "other calls go on during a callback");
    store.usage();  // A callback may call the store too.
  };

  std::string_view rest = bytes;
  store.put_stream(key(1), "v", [&](std::span<char> buffer) {
    if (rest.size() == bytes.size() || rest.empty()) check_callback();
    const size_t count = rest.copy(buffer.data(), buffer.size());
    rest.remove_prefix(count);
    return count;
  });
  std::string received;
  store.get_stream(key(1), "v", [&](std::string_view piece) {
    check_callback();
    received += piece;
  });
  require(received == bytes, "the stream comes back the same");

  uint64_t audited = 0;
  store.audit({.progress = [&](uint64_t items) {
    check_callback();
    audited = items;
  }});
  require(audited == 1, "the audit reports its progress");

  try {
    store.get_stream(key(1), "v", [](std::string_view) { throw std::range_error("from the sink"); });
    require(false, "what a sink throws comes out of its call");
  } catch (const std::range_error&) {
    require(store.remove(key(1)), "the store works after that");
  }
}

void destruction(ItemStore& store) {
  auto owned = std::make_unique<ItemStore>(std::move(store));
  std::latch begun(1);
  std::atomic<bool> source_ended = false;
  auto writing = std::async(std::launch::async, [&, &target = *owned] {
    return target.put_stream(key(1), "v", [&](std::span<char>) {
      begun.count_down();
      std::this_thread::sleep_for(300ms);
      source_ended = true;
      return size_t{0};
    });
  });
  begun.wait();
  owned.reset();
  require(source_ended, "the destructor waits for a running call");
  writing.get();
}

/// An item that was read has no sizes yet, and must get them to be planned again.
void packed_copy(ItemStore& store) {
  std::string numbers = "0";
  for (int number = 1; number < 150'000; ++number) numbers += "," + std::to_string(number);
  std::istringstream input(R"({"pk": "a", "sk": "1", "v": [)" + numbers + "]}");
  read_items(input, JsonStyle::plain, SIZE_MAX, [&](PackedItem item) { store.put_packed(std::move(item)); });

  size_t left = size_t{9} << 20;
  const ByteSource zeros = [&left](std::span<char> buffer) {
    const size_t count = std::min(left, buffer.size());
    std::ranges::fill(buffer, 0);
    left -= count;
    return count;
  };
  require(store.put_packed_stream(store.get_packed(key(1)).value(), "zeros", zeros).placements.size() == 2,
          "the list leaves the item again");
  store.update_packed(key(1), PackedItem(Item{{"w", true}}));
  std::string printed;
  write_json(store.get_packed(key(1), {"v", "w"}).value(), JsonStyle::plain,
             [&](std::string_view piece) { printed += piece; });
  require(printed == R"({"v":[)" + numbers + R"(],"w":true})", "the JSON comes back the same");
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 3, "there are two arguments");
  const std::map<std::string, void (*)(ItemStore&)> scenarios{{"side_by_side", side_by_side},
                                                              {"one_partition", one_partition},
                                                              {"callbacks", callbacks},
                                                              {"destruction", destruction},
                                                              {"packed_copy", packed_copy}};
  const std::string scenario = argv[1];
  ItemStore store({.table = argv[2], .bucket = scenario == "one_partition" ? "" : argv[2]});
  scenarios.at(scenario)(store);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
