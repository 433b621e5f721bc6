#include <cstdint>

#include "consumer/multilang/config.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  try {
    std::vector<Property> properties = parse_properties({reinterpret_cast<const char*>(data), size});
    properties.insert(properties.begin(),
                      {{"executableName", "x", 1}, {"applicationName", "a", 1}, {"streamName", "s", 1}});
    multilang::describe(multilang::read_config(properties, "file").kinesis.providers);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
