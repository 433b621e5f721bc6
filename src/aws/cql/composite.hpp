#pragma once

#include <compare>
#include <vector>

#include "aws/cql/type.hpp"
#include "aws/cql/wire.hpp"

namespace tailrace {
class JsonWriter;
}

/// Values of any type, those that hold other values included. Malformed bytes throw `Errc::corrupt_data`.
namespace tailrace::cql {

/// The type of the value at `position` within another. A map's keys and values alternate.
const Type& part_type(const Type& outer, size_t position);

/// Encodes a value from its parts. It sorts a set or a map, and of equal members or keys keeps the last.
std::string pack(const Type& type, std::vector<Cell> parts);
std::vector<CellView> unpack(const Type& type, std::string_view bytes);

/// The order in which Cassandra keeps clustering columns. Null comes first.
std::strong_ordering compare(const Type& type, CellView left, CellView right);

/// Numbers are JSON numbers, and a map is an object, whose keys are JSON text unless they are scalars.
void write_json(JsonWriter& out, const Type& type, CellView cell);
/// A scalar as `decode` spells it, and any other value as JSON.
std::string spell(const Type& type, CellView cell);

}  // namespace tailrace::cql
