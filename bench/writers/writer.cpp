// The benchmark's producer on our library. Takes STREAM STOP_FILE plain|aggregated, and writes until that file exists.
#include <filesystem>
#include <iostream>
#include <vector>

#include <tailrace/producer.hpp>

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::filesystem::path stop_file = arguments.at(1);
  tailrace::Producer producer({.stream = arguments.at(0), .aggregate = arguments.at(2) == "aggregated"});
  std::string data(100, 'x');
  uint64_t sent = 0;
  for (; sent % 500 != 0 || !std::filesystem::exists(stop_file); ++sent) {
    for (size_t byte = 0; byte < 8; ++byte) data[7 - byte] = static_cast<char>(sent >> (8 * byte));
    producer.send(data, "customer-" + std::to_string(sent % 100'000));
  }
  producer.close();
  std::cout << "sent " << sent << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
