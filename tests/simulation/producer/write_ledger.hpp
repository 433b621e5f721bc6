#pragma once

#include <deque>

#include "simulation/producer/simulated_producer.hpp"

namespace tailrace::simulation {

/// Sends numbered records through a producer, and afterwards holds the stream against what the producer said of them.
class WriteLedger {
 public:
  explicit WriteLedger(SimulatedProducer& producer) : producer_(producer) {}

  /// False if the producer has no room, or the key is stopped.
  bool send(const std::string& key, size_t bytes = 0);
  void resume_all();

  struct Audit {
    /// The first guarantee that does not hold, or empty.
    std::string failure;
    size_t stored = 0;
    size_t failed = 0;
    /// Records that Java KCL would deliver more than once.
    size_t repeated = 0;
  };
  enum class Order { checked, not_promised };
  /// For when every record has its outcome. Records that it did not send are passed over.
  Audit audit(const Stream& stream, Order order = Order::checked) const;

 private:
  struct Sent {
    std::string key;
    std::string data;
    /// How often the keys had been resumed when it was sent.
    size_t resumptions;
    Delivery delivery;
  };
  /// One appearance of a record in the stream.
  struct Copy {
    Sequence entry;
    int64_t place_in_aggregate;
    bool is_dropped_by_java;
  };
  using Copies = std::vector<std::vector<Copy>>;

  Copies find_copies(const Stream& stream) const;
  std::string check_outcome(size_t number, const std::vector<Copy>& copies) const;
  std::string check_reading_order(const Stream& stream, const Copies& copies) const;
  std::string check_order_of_outcomes() const;

  SimulatedProducer& producer_;
  std::deque<Sent> sent_;
  size_t resumptions_ = 0;
  /// The records' numbers, in the order of their callbacks. One can come after the ledger has gone.
  std::shared_ptr<std::vector<size_t>> callbacks_ = std::make_shared<std::vector<size_t>>();
};

}  // namespace tailrace::simulation
