#pragma once

#include <span>

#include "consumer/shard_handler.hpp"
#include "items/store.hpp"
#include "sinks/record_item.hpp"

namespace tailrace::sinks {

/// The procedures behind DynamoDbSink, for any number of shards on one runtime.
class TableSink {
 public:
  TableSink(Runtime& runtime, const aws::Access& access, DynamoDbSinkOptions options);

  /// Throws unless the table exists and suits the options.
  Task<> check();
  Task<> write(Batch batch);
  /// `owner` keeps the records valid, for work on another thread that outlives a cancelled call.
  Task<> write(ShardInfo shard, std::span<const Record> records, std::shared_ptr<const void> owner = {});

  /// The sink must outlive the handlers.
  consumer::HandlerFactory handlers();
  ItemStoreUsage usage() { return store_.table().usage(); }

 private:
  struct Row {
    const Record* record;
    Result<RecordItem> content;
  };
  /// Rows that go in one BatchWriteItem, or else the rows of one key, oldest first.
  struct Job {
    bool batched = false;
    std::vector<Row*> rows{};
  };

  std::vector<Job> plan_jobs(std::span<Row> rows, const items::TableShape& shape) const;
  Task<> run(const ShardInfo& shard, const Job& job);
  /// Returns false if the record went to the dead letters instead.
  Task<bool> put(const ShardInfo& shard, Row& row);
  Task<> give_up_on(const ShardInfo& shard, const Record& record, Error failure);

  Runtime& runtime_;
  DynamoDbSinkOptions options_;
  Logger log_;
  aws::Client dynamodb_;
  aws::Client s3_;
  items::Store store_;
  /// The records that have stopped a shard, all of whose predecessors are stored.
  std::set<std::string> stoppers_;
};

}  // namespace tailrace::sinks
