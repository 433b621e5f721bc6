// Prints a stream's fan-out consumers, and removes those that crashed readers have left.
#include <iostream>

#include <tailrace/fan_out_consumers.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fan_out_consumers STREAM");

  tailrace::FanOutConsumers consumers(argv[1]);
  for (const tailrace::FanOutConsumer& each : consumers.list()) std::cout << to_json(each) << '\n';
  std::cout << consumers.remove_leftovers() << " removed\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
