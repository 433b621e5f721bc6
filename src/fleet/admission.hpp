#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// Throws `Errc::invalid_argument` for an id that would overwrite another item of the table.
void check_worker_id(const std::string& id, const std::string& stream_name);

/// Throws `Errc::conflict` if the table is in the other format, or is stamped for another or an earlier stream. Without
/// `single_stream`, only the format is checked.
void check_table_is_for(const std::string& table_name, const TableContents& table, bool many_streams,
                        const std::optional<source::StreamDescription>& single_stream);

/// Creates the table if need be, and makes sure that this worker can share it without harm. The streams must have
/// been identified.
/// Throws `Errc::conflict` if it belongs to another stream, or is in a format that we would damage.
Task<ClientVersion> enter_table(const Context& context);

/// What `enter_table` stores to name a single stream.
std::string stamp_of(const source::StreamDescription& stream);
/// The ARN that `enter_table` stored, or an empty string.
std::string stream_arn_in(const TableContents& table);

}  // namespace tailrace::fleet
