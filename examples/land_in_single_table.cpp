// Merges a stream of orders into a table of several kinds of item, and then reads one shop's orders from its shards.
#include <iostream>

#include <tailrace/consumer.hpp>
#include <tailrace/dynamodb_reader.hpp>
#include <tailrace/dynamodb_sink.hpp>
#include <tailrace/item_json.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: land_in_single_table STREAM TABLE SHOP");
  const tailrace::DynamoDbSink sink({.store = {.table = argv[2]},
                                     .keys = {{"PK", "SHOP#{shop}"}, {"SK", "ORDER#{id}"}},
                                     .attributes = {{"GSI1PK", "COUPON#{coupon?}"}, {"expires", "@arrivalTime+30d"}},
                                     .merge = true,
                                     .origin = tailrace::OriginForm::compact,
                                     .sharding = {.shards = 4, .calculated_from = "SK"}});
  tailrace::Consumer consumer(
      {.stream = argv[1], .start = tailrace::Start::oldest(), .settings = {{"stopWhenCaughtUp", "true"}}});
  consumer.run(sink);

  tailrace::DynamoDbReader reader({.table = argv[2]}, {.shards = 4});
  reader.read({.key = {{"PK", std::string("SHOP#") + argv[3]}}}, [](const tailrace::Item& order) {
    std::cout << to_json(order, tailrace::JsonStyle::plain) << '\n';
    return true;
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
