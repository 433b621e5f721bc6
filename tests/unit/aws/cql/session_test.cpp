#include "aws/cql/session.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "simulation/cloud.hpp"
#include "simulation/fakes/keyspaces.hpp"

namespace tailrace::cql {
namespace {

using simulation::FakeKeyspaces;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Opcode = FakeKeyspaces::Opcode;

struct Seen {
  size_t connection;
  Opcode opcode;
  Instant time;
};

struct CqlSession : testing::Test {
  CqlSession() {
    server.choose_fault = [this](const FakeKeyspaces::Request& request) {
      seen.push_back({request.connection_number, request.opcode, process.now()});
      return silent ? simulation::Fault::request_lost : simulation::Fault::none;
    };
    statement = process.run(session.prepare("INSERT INTO shop.orders (id) VALUES (?)"));
  }

  void write(size_t count) {
    std::vector<Values> rows(count, Values().add("a"));
    const auto write_one = [this](const Values& row) -> Task<> { co_await session.execute(statement, row, {}); };
    process.run(for_each_concurrently(process, rows, 50, write_one));
  }

  std::vector<Instant> times(size_t connection, Opcode opcode) const {
    std::vector<Instant> found;
    for (const Seen& each : seen) {
      if (each.connection == connection && each.opcode == opcode) found.push_back(each.time);
    }
    return found;
  }

  simulation::Cloud cloud;
  simulation::Process process = cloud.process("client");
  FakeKeyspaces server{cloud.world, cloud.network, "shop", "orders", {{.name = "id", .kind = "partition_key"}}};
  std::vector<Seen> seen;
  bool silent = false;
  Statement statement;
  Session session{process,
                  {.server = "db:9042",
                   .connect = process.connector({FakeKeyspaces::host, FakeKeyspaces::port}),
                   .authentication = password_authentication(FakeKeyspaces::username, FakeKeyspaces::password),
                   .max_connections = 3,
                   .connection_requests_per_second = 100}};
};

TEST_F(CqlSession, ThePoolGrowsToItsLimitAndNoConnectionPassesItsRate) {
  write(50);
  EXPECT_EQ(server.connections_accepted(), 1);
  write(1400);
  EXPECT_EQ(server.connections_accepted(), 3);
  EXPECT_LT(cloud.world.now(), 5s);
  for (size_t connection = 0; connection < 3; ++connection) {
    const std::vector<Instant> sent = times(connection, Opcode::execute);
    ASSERT_GT(sent.size(), 400);
    for (size_t i = 100; i < sent.size(); ++i) ASSERT_GE(sent[i] - sent[i - 100], 1s);
  }
}

TEST_F(CqlSession, AnIdleConnectionSendsHeartbeats) {
  write(1);
  cloud.world.run_for(90s);
  EXPECT_EQ(times(0, Opcode::options).size(), 3);
}

TEST_F(CqlSession, ASilentConnectionIsReplaced) {
  write(1);
  silent = true;
  EXPECT_THAT([&] { write(1); }, ThrowsMessage<Error>(HasSubstr("the connection to db:9042 failed: no reply")));
  silent = false;
  write(1);
  EXPECT_EQ(times(1, Opcode::execute).size(), 1);
}

TEST_F(CqlSession, AStatementThatTheServerHasForgottenIsPreparedAgain) {
  server.forget_prepared_statements();
  write(1);
  EXPECT_EQ(times(0, Opcode::prepare).size(), 2);
  EXPECT_EQ(server.row_count(), 1);
}

TEST(SigV4, GivesTheSignatureThatAwsPublishes) {
  const WallTime time = parse_time("2020-06-09T22:41:51Z");
  const std::string expected =
      "signature=7f3691c18a81b8ce7457699effbfae5b09b4e0714ab38c1292dbdf082c9ddd87,access_key=UserID-1,"
      "amzdate=2020-06-09T22:41:51.000Z";
  const std::string nonce = "nonce=91703fdc2ef562e19fbdab0f58e42fe5";
  EXPECT_EQ(sigv4_answer(nonce, {"UserID-1", "UserSecretKey-1"}, "us-west-2", time), expected);
  EXPECT_EQ(sigv4_answer(nonce + ",more=1", {"UserID-1", "UserSecretKey-1", "token"}, "us-west-2", time),
            expected + ",session_token=token");
}

TEST(FrameReader, RefusesWhatIsNotVersion4OrIsTooLargeFromTheHeaderAlone) {
  const auto read = [](std::string_view bytes) {
    return [bytes] {
      FrameReader reader;
      reader.add(bytes);
      reader.next();
    };
  };
  EXPECT_THAT(read("HTTP/1.1 400"), ThrowsMessage<Error>(HasSubstr("check the port")));
  EXPECT_THAT(read("\x15\x03"), ThrowsMessage<Error>(HasSubstr("turn TLS on")));
  EXPECT_THAT(read({"\x84\0\0\0\x08\x10\0\0\x01", 9}), ThrowsMessage<Error>(HasSubstr("more than 256 MiB")));
}

}  // namespace
}  // namespace tailrace::cql
