#include <gmock/gmock.h>

#include "simulation/cloud.hpp"

namespace tailrace::simulation {
namespace {

using enum HttpResponse::Outcome;
using testing::HasSubstr;

class SimulatedWorld : public testing::Test {
 protected:
  SimulatedWorld() {
    cloud.dynamodb.call("CreateTable", R"({"TableName":"things","BillingMode":"PAY_PER_REQUEST",
        "AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}],
        "KeySchema":[{"AttributeName":"id","KeyType":"HASH"}]})");
  }

  static HttpRequest put(const std::string& id) {
    return {.headers = {{"X-Amz-Target", "DynamoDB_20120810.PutItem"}},
            .body = R"({"TableName":"things","Item":{"id":{"S":")" + id + R"("}}})",
            .timeout = 2s};
  }
  bool stored(const std::string& id) const { return cloud.dynamodb.find("things", id) != nullptr; }
  Task<> send(HttpRequest request, bool& answered) {
    co_await process.fetch(std::move(request));
    answered = true;
  }

  Cloud cloud;
  Process process = cloud.process();
};

TEST_F(SimulatedWorld, EachFaultHasItsOutcomeAndItsEffect) {
  struct Case {
    Fault fault;
    HttpResponse::Outcome outcome;
    int status;
    bool stored_by_then;
    bool stored_in_the_end;
  };
  for (const Case& c : std::vector<Case>{{Fault::none, answered, 200, true, true},
                                         {Fault::unreachable, not_sent, 0, false, false},
                                         {Fault::request_lost, interrupted, 0, false, false},
                                         {Fault::reply_lost, interrupted, 0, true, true},
                                         {Fault::lands_late, interrupted, 0, false, true},
                                         {Fault::throttled, answered, 400, false, false},
                                         {Fault::server_error, answered, 500, false, false},
                                         {Fault::applied_then_error, answered, 500, true, true},
                                         {Fault::expired_credentials, answered, 400, false, false}}) {
    const std::string id = std::to_string(static_cast<int>(c.fault));
    SCOPED_TRACE(id);
    cloud.network.choose_fault = [&](const Call&) { return c.fault; };
    const HttpResponse response = process.run(process.fetch(put(id)), 2s);
    EXPECT_EQ(response.outcome, c.outcome);
    EXPECT_EQ(response.status, c.status);
    EXPECT_EQ(stored(id), c.stored_by_then);
    cloud.world.run_for(1min);
    EXPECT_EQ(stored(id), c.stored_in_the_end);
  }
}

TEST_F(SimulatedWorld, ACrashedProcessHearsNothingButItsRequestLands) {
  bool heard = false;
  process.spawn(send(put("a"), heard));
  cloud.world.run_for(1us);
  process.crash();
  cloud.world.run_for(1min);
  EXPECT_FALSE(heard);
  EXPECT_TRUE(stored("a"));
}

TEST_F(SimulatedWorld, APausedProcessWakesLate) {
  const Instant start = process.now();
  cloud.world.after(1s, [&] { process.pause(30s); });
  process.run(process.sleep(2s));
  EXPECT_EQ(process.now() - start, 31s);
}

TEST_F(SimulatedWorld, ASkewedSignatureIsRefusedWithTheServersTime) {
  process.clock_skew = -10min;
  HttpRequest request = put("a");
  request.signing = Signing{.time = process.wall_time()};
  const HttpResponse response = process.run(process.fetch(request));
  EXPECT_THAT(response.body, HasSubstr("InvalidSignatureException"));
  EXPECT_EQ(response.server_time, World::beginning);
}

TEST_F(SimulatedWorld, AReplyMustBeAdmittedAndIsPadded) {
  HttpRequest request = put("a");
  request.admit = [](size_t) { return false; };
  EXPECT_EQ(process.run(process.fetch(request)).refused_bytes, 2);
  request.admit = [](size_t) { return true; };
  EXPECT_GE(process.run(process.fetch(request)).body.capacity(), 2 + HttpResponse::body_padding);
}

TEST_F(SimulatedWorld, OffloadedWorkReturnsItsValue) {
  EXPECT_EQ(process.run(process.offload(Pool::compute, [] { return 7; })), 7);
}

/// A server that sends back what it gets.
struct SimulatedSocket : SimulatedWorld {
  SimulatedSocket() {
    cloud.network.sockets().listen("echo", 7, [this](const std::shared_ptr<Connection>& accepted) {
      connection = accepted;
      connection->on_receive = [this](std::string_view bytes) {
        received += bytes;
        connection->send(bytes);
      };
    });
    socket = process.run(process.connector({"echo", 7})());
  }

  std::shared_ptr<Connection> connection;
  std::string received;
  std::unique_ptr<Socket> socket;
};

TEST_F(SimulatedSocket, CarriesBytesInOrderAfterADelay) {
  std::string sent;
  for (int number = 0; number < 100; ++number) {
    sent += std::to_string(number);
    process.run(socket->write(std::to_string(number)));
  }
  EXPECT_EQ(received, "");
  std::string echoed;
  while (echoed.size() < sent.size()) echoed += process.run(socket->read());
  EXPECT_EQ(echoed, sent);
}

TEST_F(SimulatedSocket, IsRefusedWhereNobodyListens) {
  EXPECT_THROW(process.run(process.connector({"echo", 8})()), Error);
}

TEST_F(SimulatedSocket, ACutLosesWhatIsOnItsWayAndFailsAWaitingRead) {
  process.run(socket->write("lost"));
  cloud.world.after(1us, [this] { connection->cut(); });
  EXPECT_THROW(process.run(socket->read()), Error);
  EXPECT_THROW(process.run(socket->write("more")), Error);
  cloud.world.run_for(1s);
  EXPECT_EQ(received, "");
}

TEST_F(SimulatedSocket, SilenceTellsNeitherEnd) {
  connection->silence();
  process.run(socket->write("lost"));
  EXPECT_THAT([&] { process.run(socket->read(), 1h); },
              testing::ThrowsMessage<std::logic_error>(HasSubstr("did not end")));
  EXPECT_EQ(received, "");
  EXPECT_TRUE(connection->is_open());
}

TEST_F(SimulatedSocket, WhatACrashedProcessSentStillArrives) {
  process.run(socket->write("last words"));
  process.crash();
  cloud.world.run_for(1s);
  EXPECT_EQ(received, "last words");
  EXPECT_TRUE(cloud.network.sockets().open().empty());
}

}  // namespace
}  // namespace tailrace::simulation
