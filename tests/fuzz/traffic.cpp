#include <array>
#include <cstdint>
#include <cstdlib>
#include <sstream>

#include "base/json.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

// Takes CSV or JSON through the whole advisor. The first byte chooses the target, the options, and how the input
// begins.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  static const std::vector targets = {
      keys::Target::keyspaces("CREATE TABLE t (k text, c int, a map<text, int>, b blob STATIC, PRIMARY KEY (k, c))"),
      keys::Target::keyspaces("CREATE TABLE t (k decimal, c date, a inet, b uuid, PRIMARY KEY ((k, c), a))"),
      keys::Target::dynamodb({"t", "k", "c"}, {{"i", "a", "b"}}), keys::Target::stream(3, "k")};
  if (size == 0) return 0;
  constexpr std::array beginnings = {
      "", R"({"dynamodb":{"ApproximateCreationDateTime":1e9,"OldImage":{"k":{"S":"a"}},"NewImage":{"k":{"S":"a"},)",
      R"({"Records":[{"eventTime":1e9,"eventName":"ExecuteTransaction","requestParameters":{"requestItems":[{"statement":")",
      R"({"Item":{"k":{"S":"a"},"c":{"N":"1"},"a":)"};
  const std::string header = (data[0] & 4) != 0 ? "time,k,c,a,b,op\n" : beginnings.at((data[0] >> 4) & 3);
  std::istringstream traffic(header + std::string(data + 1, data + size));
  keys::Options options{.time_unit = std::chrono::milliseconds(1),
                        .write_ceiling = 2,
                        .read_ceiling = 2,
                        .skip_bad_rows = (data[0] & 8) != 0};
  if ((data[0] & 64) != 0) options.via_sink = DynamoDbSinkOptions();
  if ((data[0] & 128) != 0) options.writes_per_second = options.reads_per_second = 3;
  keys::Report report;
  try {
    keys::Advisor advisor(targets[data[0] & 3], options);
    advisor.read(traffic);
    report = advisor.finish();
  } catch (const Error&) {
    return 0;
  }
  if (JsonDocument(keys::to_json(report))["rows"].integer() != static_cast<int64_t>(report.rows)) std::abort();
  if (keys::to_html(report).contains("<script") || keys::to_text(report).contains('\x1b')) std::abort();
  return 0;
}
