#include "aws/cql/session.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "simulation/cloud.hpp"

namespace tailrace::cql {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint8_t options_opcode = 0x05;
constexpr uint8_t execute_opcode = 0x0a;

struct Seen {
  size_t connection;
  uint8_t opcode;
  Instant time;
};

struct Server {
  size_t connections = 0;
  std::vector<Seen> seen;
  bool silent = false;
};

/// Answers READY to everything, a byte at a time.
class AgreeableSocket final : public Socket {
 public:
  AgreeableSocket(Runtime& runtime, Server& server)
      : runtime_(runtime), server_(server), number_(server.connections++), filled_(runtime) {}

  Task<std::string_view> read() override {
    co_await filled_.until([this] { return given_ < replies_.size(); });
    co_return std::string_view(replies_).substr(given_++, 1);
  }

  Task<> write(std::string bytes) override {
    for (WireReader in(bytes); in.left() > 0; in.cell()) {
      const std::string stream(in.take(4).substr(2));
      server_.seen.push_back({number_, in.integer<uint8_t>(), runtime_.now()});
      if (!server_.silent) replies_ += std::string("\x84\0", 2) + stream + std::string("\x02\0\0\0\0", 5);
    }
    filled_.notify();
    co_return;
  }

 private:
  Runtime& runtime_;
  Server& server_;
  size_t number_;
  std::string replies_;
  size_t given_ = 0;
  Signal filled_;
};

struct CqlSession : testing::Test {
  Task<std::unique_ptr<Socket>> connect() { co_return std::make_unique<AgreeableSocket>(process, server); }

  void write(size_t count) {
    std::vector<Values> rows(count);
    const auto write_one = [this](const Values& row) -> Task<> { co_await session.execute(statement, row, {}); };
    process.run(for_each_concurrently(process, rows, 50, write_one));
  }

  std::vector<Instant> times(size_t connection, uint8_t opcode) const {
    std::vector<Instant> found;
    for (const Seen& each : server.seen) {
      if (each.connection == connection && each.opcode == opcode) found.push_back(each.time);
    }
    return found;
  }

  simulation::Cloud cloud;
  simulation::Process process = cloud.process("client");
  Server server;
  Statement statement;
  Session session{process,
                  {.server = "db:9042",
                   .connect = [this] { return connect(); },
                   .max_connections = 3,
                   .connection_requests_per_second = 100}};
};

TEST_F(CqlSession, ThePoolGrowsToItsLimitAndNoConnectionPassesItsRate) {
  write(50);
  EXPECT_EQ(server.connections, 1);
  write(1400);
  EXPECT_EQ(server.connections, 3);
  EXPECT_LT(cloud.world.now(), 5s);
  for (size_t connection = 0; connection < 3; ++connection) {
    const std::vector<Instant> sent = times(connection, execute_opcode);
    ASSERT_GT(sent.size(), 400);
    for (size_t i = 100; i < sent.size(); ++i) ASSERT_GE(sent[i] - sent[i - 100], 1s);
  }
}

TEST_F(CqlSession, AnIdleConnectionSendsHeartbeats) {
  write(1);
  cloud.world.run_for(90s);
  EXPECT_EQ(times(0, options_opcode).size(), 3);
}

TEST_F(CqlSession, ASilentConnectionIsReplaced) {
  write(1);
  server.silent = true;
  EXPECT_THAT([&] { write(1); }, ThrowsMessage<Error>(HasSubstr("the connection to db:9042 failed: no reply")));
  server.silent = false;
  write(1);
  EXPECT_EQ(times(1, execute_opcode).size(), 1);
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
