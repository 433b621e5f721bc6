// Reads a stream with nothing from the environment or a profile. The keys come from a file that an agent rewrites, and
// are used to assume a role. Kinesis and STS are at endpoints of their own, as in a VPC.
#include <fstream>
#include <iostream>
#include <syncstream>

#include <tailrace/consumer.hpp>

namespace {

/// The library calls this again every few minutes, and at once if the keys are refused.
tailrace::AwsCredentials read_keys(const std::string& path) {
  tailrace::AwsCredentials keys;
  std::ifstream file(path);
  if (!(file >> keys.access_key >> keys.secret_key)) throw std::runtime_error("there are no keys in " + path);
  return keys;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: credentials_from_code STREAM KEY_FILE ROLE KINESIS_URL STS_URL");
  const std::string path = argv[2];
  const std::string role_arn = argv[3];
  const std::string kinesis_url = argv[4];
  const std::string sts_url = argv[5];

  tailrace::AwsOptions aws{.region = "us-east-1"};
  aws.credentials_callback = [path] { return read_keys(path); };
  aws.role = {.arn = role_arn, .session_name = "billing"};
  aws.endpoints = {.kinesis = kinesis_url, .sts = sts_url};

  tailrace::Consumer consumer(
      {.stream = argv[1], .start = tailrace::Start::oldest(), .aws = aws, .settings = {{"stopWhenCaughtUp", "true"}}});
  consumer.run([](const tailrace::Batch& batch) {
    for (const tailrace::Record& record : batch) std::osyncstream(std::cout) << record.data() << '\n';
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
