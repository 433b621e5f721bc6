#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "advisor/target_model.hpp"
#include "tables/sinks/value_source.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// Where a read in the traffic goes, in a table that a sink writes. Its keys come from the same sources as a record's,
/// but it need have only those of one partition.
class SinkReads {
 public:
  SinkReads(const TargetModel& model, const Options& options);

  /// Calls `take` once, or for every write shard if the row does not give what its shard is calculated from.
  void read(const Row& row, const Record& record, Time time, const std::function<void(const Operation&)>& take);

 private:
  std::optional<uint32_t> shard_of(const Field& value) const;

  const TargetModel& model_;
  WriteSharding sharding_;
  std::optional<size_t> sharded_column_;
  /// The model's columns, and then any other field that the shard is calculated from.
  std::vector<std::string> names_;
  size_t shard_source_ = 0;
  std::deque<sinks::ValueSource> sources_;
  FieldFinder finder_;
  std::vector<sinks::SourceReader> readers_;
  std::shared_ptr<sinks::RecordGroup> group_ = std::make_shared<sinks::RecordGroup>();
  Row key_;
};

}  // namespace tailrace::keys
