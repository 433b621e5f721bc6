#include "coordination/sole_reader.hpp"

#include <algorithm>

#include "coordination/context.hpp"
#include "coordination/lineage.hpp"

namespace tailrace::coordination {

class SoleReader::LocalTenure final : public Tenure {
 public:
  LocalTenure(Runtime& runtime, metadata::Lease lease) : Tenure(runtime), lease_(std::move(lease)) {}

  const metadata::Lease& lease() const override { return lease_; }
  State state() const override { return state_; }
  void count_delivered(size_t /*bytes*/) override {}
  void advance(const Position& position) override { lease_.checkpoint = std::max(lease_.checkpoint, position); }
  Task<> checkpoint(Position position) override { co_return advance(position); }
  Task<> prepare(PreparedCheckpoint /*prepared*/) override { co_return; }
  Task<> finish(std::vector<kinesis::Shard> /*children*/) override { return checkpoint(Position::shard_end()); }

  void ask_to_leave() {
    state_ = State::leaving;
    changed().notify();
  }

 private:
  metadata::Lease lease_;
  State state_ = State::held;
};

SoleReader::SoleReader(kinesis::Stream& stream, const Logger& log, Start start, ReadShard read_shard,
                       TaskGroup::FailureHandler on_failure)
    : stream_(stream),
      runtime_(stream.client().runtime()),
      log_(log),
      start_(start),
      read_shard_(std::move(read_shard)),
      changed_(runtime_),
      tasks_(runtime_, std::move(on_failure)) {}

SoleReader::~SoleReader() = default;

Task<> SoleReader::join() {
  const Instant launch = runtime_.now();
  if (start_.kind == Start::Kind::time) start_at_ = start_.time;
  if (start_.kind == Start::Kind::latest) {
    co_await stream_.list_shards();  // Its reply sets the service's clock.
    start_at_ = stream_.client().service_time() - std::chrono::ceil<std::chrono::milliseconds>(runtime_.now() - launch);
  }
  co_await begin_ready_shards();
}

Task<> SoleReader::begin_ready_shards() {
  const size_t finished = finished_;
  const std::vector<kinesis::Shard> listing = co_await stream_.list_shards(start_at_);
  metadata::TableContents table;
  for (const auto& [key, tenure] : tenures_) table.leases.push_back(tenure->lease());
  for (const kinesis::Shard& shard : shards_needing_leases(listing, table)) {
    metadata::Lease lease = new_lease(shard);
    lease.start_at = start_at_;
    tasks_.spawn(read(*(tenures_[shard.id] = std::make_unique<LocalTenure>(runtime_, std::move(lease)))));
  }
  followed_ = finished;
}

Task<> SoleReader::read(LocalTenure& tenure) {
  co_await read_shard_(tenure);
  ++finished_;
  changed_.notify();
}

Task<> SoleReader::run() {
  for (;;) {
    co_await changed_.until([this] { return followed_ != finished_; });
    if (!co_await try_step(log_, "list the shards", begin_ready_shards())) co_await runtime_.sleep(1s);
  }
}

Task<> SoleReader::leave(Duration grace) {
  for (const auto& [key, tenure] : tenures_) tenure->ask_to_leave();
  co_await race(runtime_, tasks_.join(), runtime_.sleep(grace));
  tasks_.cancel();
}

Task<bool> SoleReader::has_nothing_but(std::set<std::string> shards) {
  const auto finished =
      std::ranges::count_if(tenures_, [](const auto& entry) { return entry.second->lease().finished(); });
  co_return std::cmp_equal(finished, followed_) && std::ranges::all_of(tenures_, [&](const auto& entry) {
    return entry.second->lease().finished() || shards.contains(entry.first);
  });
}

}  // namespace tailrace::coordination
