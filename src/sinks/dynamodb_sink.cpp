#include "tailrace/dynamodb_sink.hpp"

#include <list>
#include <mutex>

#include "runtime/event_loop.hpp"
#include "sinks/table_sink.hpp"

namespace tailrace {
namespace {

/// What one calling thread works with.
struct Lane {
  Lane(const aws::Access& access, const DynamoDbSinkOptions& options)
      : loop({.compute_threads = 1, .blocking_io_threads = 1, .ca_bundle = access.ca_bundle}),
        sink(loop, access, options) {}

  EventLoop loop;
  sinks::TableSink sink;
  bool busy = false;
  ItemStoreUsage usage;
};

}  // namespace

struct DynamoDbSink::State {
  Lane& take_lane() {
    const std::scoped_lock lock(mutex);
    const auto idle = std::ranges::find(lanes, false, &Lane::busy);
    Lane& lane = idle != lanes.end() ? *idle : lanes.emplace_back(access, options);
    lane.busy = true;
    return lane;
  }
  void give_back(Lane& lane) {
    const std::scoped_lock lock(mutex);
    lane.usage = lane.sink.usage();
    lane.busy = false;
  }

  aws::Access access;
  DynamoDbSinkOptions options;
  std::mutex mutex;
  std::list<Lane> lanes;
};

DynamoDbSink::DynamoDbSink(DynamoDbSinkOptions options) : state_(std::make_shared<State>()) {
  state_->access = aws::resolve_access(options.store.aws);
  state_->options = std::move(options);
  state_->give_back(state_->take_lane());  // Has the options checked now.
}

void DynamoDbSink::operator()(const Batch& batch) const {
  Lane& lane = state_->take_lane();
  const Pending on_exit([&] { state_->give_back(lane); });
  lane.loop.run(lane.sink.write(batch));
}

ItemStoreUsage DynamoDbSink::usage() const {
  const std::scoped_lock lock(state_->mutex);
  ItemStoreUsage total;
  for (const Lane& lane : state_->lanes) {
    total.dynamodb_requests += lane.usage.dynamodb_requests;
    total.read_units += lane.usage.read_units;
    total.write_units += lane.usage.write_units;
    total.items_near_limit += lane.usage.items_near_limit;
  }
  return total;
}

}  // namespace tailrace
