// Offers a Producer records that it must refuse, between two good ones, and leaves the flush to its destructor.
#include <iostream>
#include <string>

#include <tailrace/producer.hpp>

int main(int /*argc*/, char** argv) try {
  tailrace::Producer producer({.stream = argv[1]});
  const auto offer = [&](const std::string& data, const std::string& key) {
    try {
      producer.send(data, key);
    } catch (const tailrace::Error& error) {
      std::cout << error.cause() << '\n';
    }
  };
  offer("first", "key");
  offer(std::string((10 << 20) + 1, 'x'), "key");
  offer("long key", std::string(257, 'k'));
  offer("binary key", "\xff");
  offer("last", "key");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
