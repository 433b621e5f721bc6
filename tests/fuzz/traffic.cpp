#include <cstdint>
#include <cstdlib>
#include <sstream>

#include "base/json.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

// Takes CSV or JSON lines through the whole advisor. The first byte chooses the target, and whether a header is given.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  static const std::vector targets = {
      keys::Target::keyspaces("CREATE TABLE t (k text, c int, a map<text, int>, b blob STATIC, PRIMARY KEY (k, c))"),
      keys::Target::keyspaces("CREATE TABLE t (k decimal, c date, a inet, b uuid, PRIMARY KEY ((k, c), a))"),
      keys::Target::dynamodb({"t", "k", "c"}, {{"i", "a", "b"}}), keys::Target::stream(3, "k")};
  if (size == 0) return 0;
  const std::string header = (data[0] & 4) != 0 ? "time,k,c,a,b,op\n" : "";
  std::istringstream traffic(header + std::string(data + 1, data + size));
  keys::Advisor advisor(targets[data[0] & 3], {.time_unit = std::chrono::milliseconds(1),
                                               .write_ceiling = 2,
                                               .read_ceiling = 2,
                                               .skip_bad_rows = (data[0] & 8) != 0});
  keys::Report report;
  try {
    advisor.read(traffic);
    report = advisor.finish();
  } catch (const Error&) {
    return 0;
  }
  if (JsonDocument(keys::to_json(report))["rows"].integer() != static_cast<int64_t>(report.rows)) std::abort();
  if (keys::to_html(report).contains("<script") || keys::to_text(report).contains('\x1b')) std::abort();
  return 0;
}
