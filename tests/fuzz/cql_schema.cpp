#include <cstdint>
#include <cstdlib>

#include "aws/cql/schema.hpp"
#include "tailrace/error.hpp"

// Whatever is accepted must be written as CQL that reads back with the same columns and key.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  cql::Table table;
  try {
    table = cql::parse_table({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  std::string types;
  for (const cql::Column& column : table.columns) {
    const auto declare = [&](const auto& self, const cql::Type& type) -> void {
      if (type.kind == cql::Kind::user_defined) types += "CREATE TYPE " + type.detail + " (a int);";
      for (const cql::Type& argument : type.arguments) self(self, argument);
    };
    declare(declare, column.type);
  }
  const cql::Table again = cql::parse_table(types + cql::to_cql(table));
  if (again.columns != table.columns || again.partition_key != table.partition_key ||
      again.clustering != table.clustering)
    std::abort();
  return 0;
}
