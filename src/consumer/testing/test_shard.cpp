// A test double for applications: one shard in memory, under the real Progress.
#include "base/require.hpp"
#include "base/runtime/loop_thread.hpp"
#include "base/text.hpp"
#include "consumer/delivery/pooled_handler.hpp"
#include "consumer/testing/tenure_in_memory.hpp"
#include "tailrace/testing.hpp"

namespace tailrace {
namespace {

using consumer::Progress;

/// The records of one batch, and the text that they are views of.
struct Storage {
  Storage(std::vector<TestRecord> given, int64_t last_number) : inputs(std::move(given)) {
    numbers.reserve(inputs.size());
    for (const TestRecord& input : inputs) {
      records.emplace_back(Record::Fields{.data = input.data,
                                          .partition_key = input.partition_key,
                                          .sequence_number = numbers.emplace_back(std::to_string(++last_number)),
                                          .arrival_time = input.arrival_time});
    }
  }

  std::vector<TestRecord> inputs;
  std::vector<std::string> numbers;
  std::vector<Record> records;
};

}  // namespace

/// Checkpointers block until a control thread has answered, so this has one.
class TestShard::State {
 public:
  State(std::shared_ptr<Processor> processor, const TestShardOptions& options)
      : processor_(std::move(processor)),
        tenure_(loop_, options.shard),
        progress_(std::in_place, loop_, tenure_,
                  options.explicit_checkpoints ? CheckpointMode::on_request : CheckpointMode::automatic,
                  options.shard.stream),
        link_(progress_->link()),
        delivered_(options.shard.checkpoint) {
    on_control_thread([] {});  // The first call starts the thread.
    processor_->initialize(link_->shard);
  }

  Position deliver(std::vector<TestRecord> records) {
    const std::optional<int64_t> last_number =
        delivered_.is_sentinel() ? 0 : parse_number<int64_t>(delivered_.sequence_number());
    require_valid(!has_ended_, "no batch can follow an ending");
    require_valid(last_number.has_value(), "the checkpoint has too many digits");
    const auto storage = std::make_shared<Storage>(std::move(records), *last_number);
    const auto delivery = on_control_thread([&] { return progress_->begin(storage->records, storage, {}); });
    const uint64_t id = delivery->id;
    try {
      processor_->process(Batch(delivery));
    } catch (...) {
      on_control_thread([&] { progress_->withdraw(id); });
      throw;
    }
    if (delivery->stage.exchange(detail::Delivery::Stage::returned) == detail::Delivery::Stage::in_handler)
      on_control_thread([&] { progress_->acknowledge(id); });
    if (!storage->records.empty()) delivered_ = storage->records.back().position();
    return delivered_;
  }

  void request_shutdown() {
    has_ended_ = true;
    processor_->shutdown_requested({link_, Progress::every_batch});
  }

  void end_shard() {
    has_ended_ = true;
    processor_->shard_ended({link_, Progress::every_batch});
    on_control_thread([this] {
      if (progress_) progress_->check_end_is_asked_for();
    });
    shard_ended_ = true;
  }

  void lose_lease() {
    has_ended_ = true;
    on_control_thread([this] {
      *tenure_.held_until() = Instant::min();
      progress_.reset();
    });
    processor_->lease_lost();
  }

  fleet::Lease lease() {
    return on_control_thread([this] {
      if (shard_ended_ && progress_ && progress_->all_acknowledged()) tenure_.advance(Position::shard_end());
      return tenure_.lease();
    });
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> on_control_thread(Work work) {
    return control_.call([&]() -> Task<std::invoke_result_t<Work>> { co_return work(); });
  }

  std::shared_ptr<Processor> processor_;
  EventLoop loop_;
  TenureInMemory tenure_;
  std::optional<Progress> progress_;
  std::shared_ptr<detail::ProgressLink> link_;
  Position delivered_;
  bool has_ended_ = false;
  bool shard_ended_ = false;
  LoopThread control_{loop_};
};

TestShard::TestShard(Processor& processor, const TestShardOptions& options)
    : state_(std::make_unique<State>(std::shared_ptr<Processor>(&processor, [](Processor*) {}), options)) {}
TestShard::TestShard(BatchHandler handler, const TestShardOptions& options)
    : state_(std::make_unique<State>(consumer::processors_calling(std::move(handler))(), options)) {}
TestShard::TestShard(TestShard&&) noexcept = default;
TestShard& TestShard::operator=(TestShard&&) noexcept = default;
TestShard::~TestShard() = default;

Position TestShard::deliver(std::vector<TestRecord> records) { return state_->deliver(std::move(records)); }
void TestShard::end_shard() { state_->end_shard(); }
void TestShard::request_shutdown() { state_->request_shutdown(); }
void TestShard::lose_lease() { state_->lose_lease(); }
Position TestShard::checkpoint() const { return state_->lease().checkpoint; }
std::optional<PreparedCheckpoint> TestShard::prepared() const { return state_->lease().prepared; }

}  // namespace tailrace
