#pragma once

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
  struct Aggregate {
    std::vector<std::string> payloads;
    size_t bytes = 0;
  };

  void enqueue(const std::string& partition_key, Aggregate& aggregate);
  Task<> send(std::vector<Entry> entries);

  Stream& stream_;
  bool aggregate_;
  std::map<std::string, Aggregate> open_aggregates_;
  std::vector<Entry> queue_;
  size_t gathered_bytes_ = 0;
};

}  // namespace tailrace::kinesis
