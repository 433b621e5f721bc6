// Samples the last five minutes of a stream, and prints how its keys load its shards.
#include <iostream>

#include <tailrace/keys_stream.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: analyze_stream STREAM");

  tailrace::keys::LiveStream stream(argv[1]);
  tailrace::keys::Advisor advisor(stream.target());
  stream.sample(advisor);
  std::cout << to_text(advisor.finish());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
