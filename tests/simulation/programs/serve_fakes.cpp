// Answers calls to the fake services over stdin and stdout, so that the contract tests can reach them through boto3.
// A call is its X-Amz-Target and its body, and a reply is its status and its body, each on a line.

#include <iostream>

#include "simulation/cloud.hpp"

int main() {
  using namespace tailrace;
  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  std::string target;
  std::string body;
  while (std::getline(std::cin, target) && std::getline(std::cin, body)) {
    cloud.world.run_for(250ms);  // Keeps a caller within the quotas.
    const HttpResponse reply = process.run(process.fetch({.headers = {{"X-Amz-Target", target}}, .body = body}));
    std::cout << reply.status << '\n' << reply.body << '\n' << std::flush;
  }
}
