#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {

int64_t arrival_millis(const RecordGroup& group, const Record& record) {
  return epoch_millis(record.arrival_time() == Timestamp{} ? group.submitted_at : record.arrival_time());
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
