#include <cstdint>
#include <cstdlib>

#include "advisor/schemas/definition.hpp"
#include "tailrace/error.hpp"

// A table that is accepted has a partition key, and a refusal has one of the two codes for bad input.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  try {
    const keys::TableDefinition definition = keys::read_schema({reinterpret_cast<const char*>(data), size});
    const auto* dynamodb = std::get_if<keys::DynamoDbDefinition>(&definition.table);
    if (dynamodb != nullptr ? dynamodb->table.partition_key.size() != 1
                            : std::get<cql::Table>(definition.table).partition_key.empty())
      std::abort();
  } catch (const Error& error) {
    if (error.code() != Errc::invalid_argument && error.code() != Errc::limit_exceeded) std::abort();
  }
  return 0;
}
