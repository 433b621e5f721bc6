// Prints as JSON the region, the URLs and the credentials that Tailrace would use. It contacts only the source of the
// credentials. For each line on stdin it calls that source again, as a client does whose keys were refused.
//
//     show_access [--region REGION] [--profile NAME] [--endpoint-url URL]
#include <iostream>

#include "aws/client.hpp"
#include "aws/endpoint.hpp"
#include "base/json.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::aws {
namespace {

template <class Find>
void add_url(JsonWriter& json, std::string_view name, Find find) {
  try {
    json.member(name, find());
  } catch (const Error&) {
    json.member(name, "refused");
  }
}

std::string describe(Access access) {
  const Credentials keys = access.credentials();
  access.credentials = [&keys] { return Credentials(keys); };
  JsonWriter json;
  json.begin_object().member("region", access.region).member("ca_bundle", access.ca_bundle);
  json.member("access_key", keys.access_key).member("secret_key", keys.secret_key);
  json.member("token", keys.session_token).member("account_id", keys.account_id).member("origin", keys.origin);
  json.member("expires", keys.expires.transform(format_time));
  json.key("urls").begin_object();
  EventLoop loop;
  for (const Service& service : {kinesis, dynamodb, sts, cloudwatch, sso, sso_oidc, signin}) {
    add_url(json, service.id, [&] {
      Client client(loop, access, service);
      return loop.run(client.url());
    });
  }
  add_url(json, s3.id, [&] { return Endpoints(access, s3).resolve({"Bucket", "bucket"}, keys.account_id).url; });
  return json.end_object().end_object().take();
}

void print_error(const Error& error) {
  std::cout << JsonWriter().begin_object().member("error", error.what()).end_object().take() << '\n';
}

void show(const AwsOptions& options) {
  const Access access = resolve_access(options);
  std::string line;
  do {
    try {
      std::cout << describe(access) << '\n';
    } catch (const Error& error) {
      print_error(error);
    }
  } while (std::getline(std::cin, line));  // This flushes the output first.
}

}  // namespace
}  // namespace tailrace::aws

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::map<std::string, std::string> flags;
  for (size_t at = 0; at < words.size(); at += 2) flags[words[at]] = words.at(at + 1);
  tailrace::aws::show({flags["--region"], flags["--profile"], flags["--endpoint-url"]});
} catch (const tailrace::Error& error) {
  tailrace::aws::print_error(error);
}
