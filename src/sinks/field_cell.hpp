#pragma once

#include "cql/type.hpp"
#include "cql/wire.hpp"
#include "partitions/row.hpp"

namespace tailrace::sinks {

/// A JSON value in a column's encoding. Throws `Errc::invalid_argument` if it does not fit the type.
cql::Cell to_cell(const cql::Type& type, const keys::Field& field);

/// The same for a scalar without its quotes, or any other value as JSON.
std::string to_cell(const cql::Type& type, std::string_view text);

}  // namespace tailrace::sinks
