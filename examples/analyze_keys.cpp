// Replays traffic against a table at ten times its speed, and prints the report if anything would be throttled.
#include <fstream>
#include <iostream>

#include <tailrace/keys.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: analyze_keys 'CREATE TABLE ...' TRAFFIC");
  const std::string cql = argv[1];
  std::ifstream traffic(argv[2]);
  if (!traffic) throw std::invalid_argument("cannot read the traffic");

  tailrace::keys::Advisor advisor(tailrace::keys::Target::keyspaces(cql), {.speedup = 10});
  advisor.read(traffic);
  const tailrace::keys::Report report = advisor.finish();
  if (report.has_problem()) std::cout << to_text(report);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
