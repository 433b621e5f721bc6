#pragma once

#include <span>
#include <string>

#include "kinesis/shard.hpp"

namespace tailrace::kinesis {

/// Packs entries in the KPL's format, for a record whose partition key is `outer_key`.
///
/// Java KCL drops an aggregate if any record in it belongs to another shard. So an entry with another key is given the
/// outer key's hash as its explicit hash key, and then belongs wherever that key is sent, even after a split.
std::string pack_aggregate(std::span<const Entry* const> entries, std::string_view outer_key);

}  // namespace tailrace::kinesis
