#pragma once

#include <string>
#include <vector>

#include "base/logger.hpp"
#include "fleet/store/tables.hpp"
#include "source/dead_letters/place.hpp"
#include "source/source.hpp"
#include "tailrace/admin.hpp"

namespace tailrace::admin {

/// One `checkpoints skip`. Planning reads the records from the stream. The order then names exactly those, so a worker
/// passes over none that was not saved.
class RecordSkipper {
 public:
  RecordSkipper(fleet::Tables& tables, source::Catalog& catalog, const Settings& settings, Logger log)
      : tables_(tables), catalog_(catalog), settings_(settings), log_(std::move(log)) {}

  Task<> plan(SkipOptions options);

  const std::string& lease_key() const { return shard_.lease.key; }
  const std::vector<SkippedRecord>& records() const { return records_; }

  Task<> apply(source::DeadLetterPlace& place);

 private:
  struct Target {
    fleet::Lease lease;
    ShardInfo info;
  };

  Task<> read_records(source::Stream& stream, Position after, Position through);
  void add(const Record& record);

  fleet::Tables& tables_;
  source::Catalog& catalog_;
  const Settings& settings_;
  Logger log_;
  Target shard_;
  std::vector<SkippedRecord> records_;
  std::vector<source::DeadLetter> letters_;
  size_t bytes_ = 0;
};

}  // namespace tailrace::admin
