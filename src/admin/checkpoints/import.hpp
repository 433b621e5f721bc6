#pragma once

#include "admin/checkpoints/edits.hpp"
#include "admin/checkpoints/file.hpp"
#include "admin/status/streams.hpp"

namespace tailrace::admin {

/// The streams that the file has leases of, or only those that `wanted` means.
/// Throws `Errc::invalid_argument` if the table is for another stream, or in the other format.
std::vector<StreamRef> streams_to_import(const CheckpointFile& file, const fleet::TableContents& table,
                                         const std::string& wanted, const source::Catalog& catalog);

/// The edits after which the file's leases, and no others, cover their hash keys. It has the service confirm each
/// checkpoint if the stream is known, and only reads.
Task<std::vector<Edit>> edits_for_import(Runtime& runtime, source::Catalog& catalog, const fleet::TableContents& table,
                                         const CheckpointFile& file, std::span<const StreamRef> streams);

}  // namespace tailrace::admin
