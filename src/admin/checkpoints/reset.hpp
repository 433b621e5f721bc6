#pragma once

#include "admin/checkpoints/edits.hpp"
#include "admin/status/streams.hpp"

namespace tailrace::admin {

/// The edits after which reading resumes at `options.to`. They cover the shards named, those ancestors that have
/// records from that time on, and whatever descends from either. It only reads.
Task<std::vector<Edit>> edits_for_reset(Runtime& runtime, source::Catalog& catalog, const fleet::TableContents& table,
                                        StreamRef stream, ResetOptions options);

}  // namespace tailrace::admin
