#include "advisor/advice/shard_python.hpp"

#include <set>

#include <fmt/ranges.h>

#include "aws/cql/value.hpp"
#include "tailrace/text.hpp"

namespace tailrace::keys {
namespace {

constexpr std::string_view token_function = R"(def token(data):
    # Cassandra's Murmur3, unsigned. Unlike the usual one, it takes the last bytes as signed.
    M, C = 2**64 - 1, (0x87C37B91114253D5, 0x4CF5AD432745937F)
    rotate = lambda x, n: ((x & M) << n | (x & M) >> 64 - n) & M
    mix = lambda k, i: rotate(k * C[i], 31 + 2 * i) * C[1 - i] & M
    h, tail, whole = [0, 0], [0, 0], len(data) // 16 * 16
    for at in range(0, whole, 8):
        i = at // 8 % 2
        h[i] ^= mix(int.from_bytes(data[at:at + 8], "little"), i)
        h[i] = (rotate(h[i], 27 + 4 * i) + h[1 - i]) * 5 + (0x52DCE729, 0x38495AB5)[i] & M
    for at, byte in enumerate(data[whole:]):
        tail[at // 8] ^= (byte - 256 * (byte > 127)) << at % 8 * 8
    a, b = (h[i] ^ mix(tail[i], i) ^ len(data) for i in (0, 1))
    h = [a + b & M, a + 2 * b & M]
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53, 1):
        h = [(x ^ x >> 33) * factor & M for x in h]
    return sum(h) & M if data else 2**63)";

/// How Python turns `value` into the bytes that are hashed.
struct PythonEncoding {
  std::string_view given_as;
  std::string expression;
  std::vector<std::string_view> modules{};
};

PythonEncoding big_endian(std::string_view given_as, size_t bytes) {
  return {given_as, fmt::format(R"((int(value)).to_bytes({}, "big", signed=True))", bytes)};
}

PythonEncoding cql_encoding(cql::Kind kind) {
  using enum cql::Kind;

  switch (kind) {
    case tinyint:
    case smallint:
    case int32:
    case bigint:
      return big_endian("an int", cql::fixed_size(kind).value_or(0));
    case timestamp:
      return big_endian("in milliseconds since 1970", 8);
    case time:
      return big_endian("in nanoseconds since midnight", 8);
    case boolean:
      return {"a bool", "bytes([value])"};
    case date:
      return {"a date, or its ISO text",
              R"((datetime.date.fromisoformat(str(value)).toordinal() - 719163 + 2**31).to_bytes(4, "big"))",
              {"datetime"}};
    case varint:
      return {"an int", R"(value.to_bytes((value + (value < 0)).bit_length() // 8 + 1, "big", signed=True))"};
    case uuid:
    case timeuuid:
      return {"a UUID, or its text", "uuid.UUID(str(value)).bytes", {"uuid"}};
    case inet:
      return {"an address, or its text", "ipaddress.ip_address(value).packed", {"ipaddress"}};
    case float32:
    case float64:
      return {"a float", fmt::format(R"(struct.pack(">{}", value))", kind == float32 ? 'f' : 'd'), {"struct"}};
    case text:
    case ascii:
      return {"a str", "str(value).encode()"};
    default:
      return {"as bytes, in CQL's encoding", "value"};
  }
}

PythonEncoding python_encoding(const TargetModel& model, const CandidateColumn& column) {
  if (model.service == Service::keyspaces) return cql_encoding(column.kind);
  if (model.is_number_key(column.slot)) {
    return {
        "a number", R"(f"{decimal.Decimal(str(value)).normalize(decimal.Context(prec=38)):f}".encode())", {"decimal"}};
  }
  if (column.slot < model.columns.size() && model.columns[column.slot].type.kind == cql::Kind::blob)
    return {"as bytes", "bytes(value)"};
  return {"as the item has it, with a number spelt as in the record",
          "(str(value).lower() if isinstance(value, bool) else str(value)).encode()"};
}

}  // namespace

std::string shard_python(const TargetModel& model, std::span<const KeyChange> changes) {
  std::set<std::string_view> modules;
  std::string functions;
  int count = 0;
  for (const KeyChange& change : changes) {
    if (change.kind != Candidate::Kind::calculated_shard) continue;
    const PythonEncoding encoding = python_encoding(model, *change.column);
    modules.insert_range(encoding.modules);
    // Names are other people's text. They stand only in a comment, and have no line break once they are printable.
    const std::string comment =
        printable(fmt::format("For {}: the value is {}, {}.", model.key_schemas[change.key_schema].name,
                              change.column->name, encoding.given_as));
    functions +=
        fmt::format("\n\ndef shard_of{}(value):\n    # {}\n    data = {}\n    return token(data) % {}",
                    ++count == 1 ? "" : fmt::format("_{}", count), comment, encoding.expression, change.shards);
  }
  if (functions.empty()) return {};
  const std::string imports = modules.empty() ? "" : fmt::format("import {}\n\n", fmt::join(modules, ", "));
  return fmt::format("{}{}{}", imports, token_function, functions);
}

}  // namespace tailrace::keys
