// Scans a DynamoDB table, and says whether its keys would take 5,000 writes a second.
#include <iostream>

#include <tailrace/keys_table.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: analyze_table TABLE");

  tailrace::keys::LiveTable table(argv[1]);
  tailrace::keys::Advisor advisor(table.target(), {.writes_per_second = 5000});
  table.scan(advisor, {.read_units_per_second = 200});
  std::cout << advisor.finish().verdict << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
