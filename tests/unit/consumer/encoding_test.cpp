// Records are asked for in CBOR where that is known to work, and no record is lost where it turns out not to.

#include "unit/consumer/one_stream.hpp"

namespace tailrace::consumer {
namespace {

using simulation::Fault;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Encodings : public OneStream {
 protected:
  Encodings() {
    cloud.network.choose_fault = [this](const simulation::Call& call) {
      if (call.operation != "GetRecords" && call.operation != "SubscribeToShard") return Fault::none;
      reads_in_cbor.push_back(call.in_cbor);
      return call.in_cbor ? fault_in_cbor : Fault::none;
    };
  }

  void use_endpoint(std::string url) { config.source_access.endpoints["KINESIS"] = std::move(url); }
  void expect_to_read_in(bool cbor) {
    put("\xff\xfe");
    start();
    wait(30s);
    EXPECT_THAT(delivered["key"], ElementsAre("\xff\xfe"));
    EXPECT_THAT(reads_in_cbor, Each(cbor));
  }
  auto warnings_of_fallback() const {
    return std::ranges::count_if(log, [](const std::string& line) { return line.contains("in JSON from now on"); });
  }

  std::vector<bool> reads_in_cbor;
  Fault fault_in_cbor = Fault::none;
};

TEST_P(Encodings, AreCborAtAws) { expect_to_read_in(true); }

TEST_P(Encodings, AreCborAtAVpcEndpoint) {
  use_endpoint("https://vpce-1.kinesis.us-east-1.vpce.amazonaws.com");
  expect_to_read_in(true);
}

TEST_P(Encodings, AreJsonAtAnyOtherEndpoint) {
  use_endpoint("http://127.0.0.1:4566");
  expect_to_read_in(false);
}

TEST_P(Encodings, AreCborThereIfAskedFor) {
  use_endpoint("http://127.0.0.1:4566");
  config.settings.set("kinesisEncoding", "cbor");
  expect_to_read_in(true);
}

TEST_P(Encodings, AreJsonAtAwsIfAskedFor) {
  config.settings.set("kinesisEncoding", "JSON");
  expect_to_read_in(false);
}

TEST_P(Encodings, TurnToJsonAfterAReplyThatCannotBeRead) {
  put("first");
  start();
  wait(30s);
  cloud.network.cbor_style.data_as_base64 = true;
  put("second");
  wait(30s);
  put("third");
  wait(30s);
  EXPECT_THAT(delivered["key"], ElementsAre("first", "second", "third"));
  EXPECT_FALSE(reads_in_cbor.back());
  EXPECT_EQ(warnings_of_fallback(), 1);
}

TEST_P(Encodings, TurnToJsonIfTheServerFailsAtCbor) {
  fault_in_cbor = Fault::server_error;
  put("first");
  start();
  wait(30s);
  EXPECT_THAT(delivered["key"], ElementsAre("first"));
  EXPECT_EQ(std::ranges::count(reads_in_cbor, true), 1);
  EXPECT_EQ(warnings_of_fallback(), 1);
}

TEST_P(Encodings, StayCborThroughThrottlingAndOutages) {
  start();
  for (const Fault fault : {Fault::throttled, Fault::unreachable, Fault::none, Fault::server_error, Fault::none}) {
    fault_in_cbor = fault;
    wait(6min);
  }
  put("first");
  wait(30s);
  EXPECT_THAT(delivered["key"], ElementsAre("first"));
  EXPECT_THAT(reads_in_cbor, Each(true));
  EXPECT_THAT(log, Contains(HasSubstr("InternalFailureException: Internal server error")));
  EXPECT_THAT(log, Not(Contains(HasSubstr("in JSON from now on"))));
}

INSTANTIATE_TEST_SUITE_P(By, Encodings, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out), mode_name);

}  // namespace
}  // namespace tailrace::consumer
