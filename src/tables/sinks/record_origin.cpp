#include "tables/sinks/record_origin.hpp"

#include <fmt/format.h>

namespace tailrace::sinks {

int64_t arrival_millis(const RecordGroup& group, const Record& record) {
  return epoch_millis(record.arrival_time() == Timestamp{} ? group.submitted_at : record.arrival_time());
}

std::string position_text(const ShardInfo& shard, const Record& record) {
  // The length comes first, because sequence numbers are too long for a Number and text does not sort as they do.
  return fmt::format("{:03}-{}-{:07}-{}-{}", record.sequence_number().size(), record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, stream_identity(shard));
}

Item origin_of(const RecordGroup& group, const Record& record) {
  return {{"stream", group.shard.stream},
          {"shardId", group.shard.shard_id},
          {"sequenceNumber", std::string(record.sequence_number())},
          {"subSequenceNumber", record.sub_sequence_number()},
          {"partitionKey", std::string(record.partition_key())},
          {"approximateArrivalTimestamp", arrival_millis(group, record)}};
}

}  // namespace tailrace::sinks
