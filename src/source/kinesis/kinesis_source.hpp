// Kinesis Data Streams as a source. A shard is read by the Poller (GetRecords) or the Subscriber (enhanced fan-out, as
// the consumer of a Registration). Both decode a RecordsReply, which unpacks the KPL's aggregates.
#pragma once

#include "base/logger.hpp"
#include "base/settings/settings.hpp"
#include "source/source.hpp"

namespace tailrace::kinesis {

/// The client, the settings and the logger must outlive the result.
std::unique_ptr<source::Stream> open_source(aws::Client& client, const std::string& name_or_arn,
                                            const Settings& settings, const Logger& log, std::string application);

/// The account must be known.
std::string arn_of(const source::StreamName& stream, std::string_view region);

}  // namespace tailrace::kinesis
