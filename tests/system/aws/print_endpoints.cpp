// Makes the library's own calls in a simulated network, and prints where each would go. Nothing is really sent.
// Each line of stdin is a case in JSON, and gets a line with the URL and the signature's scope, or with an error.
#include <iostream>

#include "aws/dynamodb/table.hpp"
#include "aws/dynamodb/transaction.hpp"
#include "aws/kinesis/stream.hpp"
#include "aws/s3/bucket.hpp"
#include "simulation/world/process.hpp"

namespace tailrace {
namespace {

struct NoEvents : BodySink {
  bool has_room() const override { return true; }
  void take(std::string_view /*bytes*/) override {}
};

aws::Access access_for(Json given, const aws::Service& service) {
  const std::map<std::string_view, aws::S3Addressing> styles{{"auto", aws::S3Addressing::automatic},
                                                             {"path", aws::S3Addressing::path},
                                                             {"virtual", aws::S3Addressing::virtual_host}};
  const std::map<std::string_view, aws::AccountEndpoints> modes{{"preferred", aws::AccountEndpoints::preferred},
                                                                {"disabled", aws::AccountEndpoints::disabled},
                                                                {"required", aws::AccountEndpoints::required}};
  const aws::Credentials keys{
      .access_key = "key", .secret_key = "secret", .account_id = std::string(given["account"].text_or(""))};
  aws::Access access{.region = std::string(given["region"].text()),
                     .credentials = [keys] { return aws::Credentials(keys); },
                     .fips = given["fips"].boolean(),
                     .dual_stack = given["dual_stack"].boolean(),
                     .s3_addressing = styles.at(given["addressing"].text()),
                     .account_endpoints = modes.at(given["mode"].text())};
  if (given["endpoint"]) access.endpoints[std::string(service.id)] = given["endpoint"].text();
  return access;
}

Task<> call_kinesis(aws::Client& client, std::string operation, std::string resource) {
  kinesis::Stream stream(client, resource.substr(0, resource.find("/consumer/")));
  NoEvents events;
  if (operation == "create_stream") co_await stream.create(1);
  if (operation == "list_shards") co_await stream.list_shards(std::nullopt, [](Json) {});
  if (operation == "get_shard_iterator") co_await stream.shard_iterator("shard", {});
  if (operation == "get_records") co_await stream.get_records("iterator", 1);
  if (operation == "register_stream_consumer") co_await stream.register_consumer("consumer");
  if (operation == "subscribe_to_shard")
    co_await stream.subscribe(resource, "shard", {}, kinesis::Encoding::json, events);
}

Task<> call_dynamodb(aws::Client& client, std::string operation, std::string resource) {
  dynamodb::Table table(client, resource);
  const Item key{{"id", "a"}};
  if (operation == "get_item") co_await table.get(key);
  dynamodb::Transaction transaction(client);
  transaction.remove(table, key, {});
  if (operation == "transact_write_items") co_await transaction.commit();
}

Task<> call_s3(aws::Client& client, std::string operation, std::string resource) {
  s3::Bucket bucket(client, resource);
  if (operation == "put_object") co_await bucket.put("a b/größe+1", "");
  if (operation == "list_objects_v2") co_await bucket.list("a/");
}

Task<> call_other(aws::Client& client, std::string operation, std::string /*resource*/) {
  aws::Call call{.operation = operation};
  co_await client.send(std::move(call));
}

std::string run_case(Json given) {
  using Caller = Task<> (*)(aws::Client&, std::string, std::string);
  const std::map<std::string_view, std::pair<aws::Service, Caller>> services{
      {"kinesis", {aws::kinesis, call_kinesis}},
      {"dynamodb", {aws::dynamodb, call_dynamodb}},
      {"s3", {aws::s3, call_s3}},
      {"sts", {aws::sts, call_other}},
      {"cloudwatch", {aws::cloudwatch, call_other}},
      {"backup", {aws::backup, call_other}},
      {"sso", {aws::sso, call_other}},
      {"sso-oidc", {aws::sso_oidc, call_other}},
      {"signin", {aws::signin, call_other}}};
  const auto& [service, caller] = services.at(given["service"].text());

  simulation::World world(1);
  simulation::Network network(world);
  std::optional<HttpRequest> sent;
  network.other_hosts = [&sent](const HttpRequest& request) {
    sent = request;
    return HttpResponse{.status = 418};
  };
  simulation::Process process(world, network, "client");
  aws::Client client(process, access_for(given, service), service);
  const Result<> result = process.run(
      attempt(caller(client, std::string(given["operation"].text()), std::string(given["resource"].text_or("")))));

  JsonWriter out;
  out.begin_object();
  if (sent && sent->signing) {
    out.member("url", sent->url).member("region", sent->signing->region).member("name", sent->signing->service);
  } else {
    out.member("error", result ? "no call was made" : result.error().what());
  }
  return out.end_object().take();
}

}  // namespace
}  // namespace tailrace

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << tailrace::run_case(tailrace::JsonDocument(line).root()) << '\n';
  }
}
