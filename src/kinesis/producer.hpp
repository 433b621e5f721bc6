#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "kinesis/stream.hpp"

namespace tailrace::kinesis {

/// Gathers records into PutRecords calls, one call at a time. What a call fails to store is sent again before anything
/// newer, so only records of the same call can change places.
class Producer {
 public:
  Producer(Stream& stream, bool aggregate) : stream_(stream), aggregate_(aggregate) {}

  /// An empty key spreads the records over the shards. May send what has gathered.
  Task<> add(std::string partition_key, std::string data);
  Task<> flush();

 private:
  /// What becomes one stored record: an aggregate, unless it holds a single entry.
  struct Parcel {
    std::vector<Entry> entries;
    size_t bytes = 0;
  };

  Task<> learn_shards();
  Parcel& parcel_for(const std::string& partition_key, size_t bytes);
  bool fits(const Parcel& parcel, const std::string& shard_id) const;
  /// Sends from the front of the queue and puts back what was not stored. Returns why, if nothing was.
  Task<std::string> send_one_call();

  Stream& stream_;
  bool aggregate_;
  std::map<std::string, HashRange> ranges_;
  /// By the last hash key of each.
  std::map<HashKey, std::string> open_shards_;
  /// For each shard, the place in the queue of the aggregate that is filling.
  std::map<std::string, size_t> filling_;
  std::deque<Parcel> queue_;
  size_t gathered_bytes_ = 0;
};

}  // namespace tailrace::kinesis
