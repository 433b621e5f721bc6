// Gives AwsOptions to one of the library's objects, and uses it once. An error is printed with its code.
//
//     use_aws_options consume|follow|store|dynamodb-sink|keyspaces-sink NAME [OPTION=VALUE]...
//
// `keys` is `ACCESS,SECRET[,TOKEN[,SECONDS_OF_LIFE]]`. `callback` names a file that is read at each call, and holds the
// same, or `hang`, or `throw KIND MESSAGE`.
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <syncstream>
#include <thread>

#include <tailrace/consumer.hpp>
#include <tailrace/dynamodb_sink.hpp>
#include <tailrace/item_store.hpp>
#include <tailrace/keyspaces.hpp>

namespace {

using namespace std::chrono_literals;
using tailrace::AwsCredentials;
using tailrace::Errc;

// Programs written for 0.1.0 give these three by position.
static_assert(requires { tailrace::AwsOptions{"region", "profile", "url"}; });

void say(std::string_view line) { std::osyncstream(std::cout) << line << '\n' << std::flush; }

AwsCredentials keys_in(const std::string& text) {
  AwsCredentials keys;
  std::istringstream parts(text);
  for (std::string* part : {&keys.access_key, &keys.secret_key, &keys.session_token}) std::getline(parts, *part, ',');
  if (int seconds = 0; parts >> seconds)
    keys.expires = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + (seconds * 1s);
  return keys;
}

AwsCredentials obey(const std::string& path) {
  const auto read = [&path] { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); };
  std::string order = read();
  say("callback: " + order.substr(0, order.find_first_of(", ")));
  for (; order == "hang"; order = read()) std::this_thread::sleep_for(20ms);
  if (order == "throw int") throw 7;
  if (order.starts_with("throw unavailable ")) throw tailrace::Error(Errc::unavailable, order);
  if (order.starts_with("throw ")) throw std::runtime_error(order);
  return keys_in(order);
}

tailrace::AwsOptions options_from(std::map<std::string, std::string> given) {
  tailrace::AwsOptions aws{.region = "us-east-1",
                           .profile = given["profile"],
                           .endpoint_url = given["endpoint_url"],
                           .endpoints = {.kinesis = given["kinesis"],
                                         .dynamodb = given["dynamodb"],
                                         .s3 = given["s3"],
                                         .cloudwatch = given["cloudwatch"],
                                         .sts = given["sts"],
                                         .sso = given["sso"]}};
  if (given.contains("keys")) aws.credentials = keys_in(given["keys"]);
  if (given.contains("callback")) aws.credentials_callback = [path = given["callback"]] { return obey(path); };
  if (given.contains("role")) aws.role = {given["role"], given["session_name"], given["external_id"]};
  if (given.contains("duration")) aws.role->duration = std::stoi(given["duration"]) * 1s;
  return aws;
}

void store_one_record(const tailrace::Sink& sink) {
  const tailrace::Record record({.data = R"({"id":"a"})", .sequence_number = "1"});
  sink.submit({.stream = "stream", .shard_id = "shard"}, {&record, 1}).get();
}

void use(const std::string& object, const std::string& name, const tailrace::AwsOptions& aws) {
  if (object == "store") {
    tailrace::ItemStore store(
        {.table = name, .bucket = name, .forms = {{"notes", tailrace::ItemForm::offloaded}}, .aws = aws});
    store.put({{"id", "a"}, {"notes", std::string(5000, 'x')}});
  } else if (object == "dynamodb-sink") {
    store_one_record(tailrace::DynamoDbSink({.store = {.table = name, .aws = aws}}));
  } else if (object == "keyspaces-sink") {
    tailrace::KeyspacesTable table = tailrace::KeyspacesTable::from_url(name);
    table.aws = aws;
    store_one_record(tailrace::KeyspacesSink({.table = table}));
  } else {
    const bool follows = object == "follow";
    tailrace::Consumer consumer({.stream = name,
                                 .application = follows ? "" : name,
                                 .start = tailrace::Start::oldest(),
                                 .aws = aws,
                                 .settings = {{"stopWhenCaughtUp", follows ? "false" : "true"},
                                              {"idleTimeBetweenReadsInMillis", "200"},
                                              {"metricsLevel", "SUMMARY"},
                                              {"logLevel", "debug"}}});
    consumer.run([](const tailrace::Batch& batch) {
      for (const tailrace::Record& record : batch) say(record.data());
    });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::map<std::string, std::string> given;
  for (const std::string& word : std::span(words).subspan(2))
    given[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  use(words[0], words[1], options_from(given));
} catch (const tailrace::Error& error) {
  const std::map<Errc, std::string> names{{Errc::invalid_argument, "invalid_argument"},
                                          {Errc::no_credentials, "no_credentials"}};
  std::cerr << (names.contains(error.code()) ? names.at(error.code()) : "other") << ": " << error.what() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
