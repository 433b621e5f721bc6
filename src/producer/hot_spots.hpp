#pragma once

#include "producer/queues.hpp"
#include "tailrace/producer_snapshot.hpp"

namespace tailrace::producer {

/// Fills in `shards` and `hot_keys`.
void describe_queues(const Queues& queues, Instant now, ProducerSnapshot& snapshot);

/// A line for the log that names what is hot and says what helps. Empty if nothing is.
std::string describe_hot_spots(const ProducerSnapshot& snapshot);

}  // namespace tailrace::producer
