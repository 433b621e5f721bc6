#include "source/lines/file_source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "source/lines/record_file.hpp"
#include "source/page_builder.hpp"

namespace tailrace::source {
namespace {

using SharedFile = std::shared_ptr<const RecordFile>;

constexpr size_t most_page_bytes = size_t{1} << 20;
constexpr Duration pause_for_memory = 50ms;

Page page_of(const std::vector<RecordLine>& lines) {
  PageBuilder page;
  for (const RecordLine& line : lines) {
    page.add({.data = line.data,
              .partition_key = line.partition_key,
              .sequence_number = line.position->sequence_number(),
              .arrival_time = *line.arrival_time,
              .sub_sequence_number = static_cast<uint32_t>(line.position->sub_sequence_number()),
              .aggregated = line.position->sub_sequence_number() > 0});
  }
  return std::move(page).finish();
}

class FileReader final : public ShardReader {
 public:
  FileReader(Runtime& runtime, SharedFile file, ReadOptions options, size_t max_records)
      : runtime_(runtime), file_(std::move(file)), options_(std::move(options)), max_records_(max_records) {}

  Task<std::shared_ptr<Page>> next() override {
    while (options_.memory->room() < most_page_bytes && options_.memory->held() > 0) {
      options_.on_lack_of_memory();
      co_await runtime_.sleep(pause_for_memory);
    }
    auto read = [file = file_, from = place_, most = max_records_] { return file->read(from, most, most_page_bytes); };
    RecordFile::Stretch stretch = co_await runtime_.offload(Pool::blocking_io, std::move(read));
    place_ = stretch.next;
    std::erase_if(stretch.records, [this](const RecordLine& line) {
      return line.position <= options_.after || line.arrival_time < options_.start_at;
    });
    auto page = std::make_shared<Page>(page_of(stretch.records));
    page->memory = Reservation(options_.memory);
    page->memory.resize(page->footprint());
    page->ends_shard = stretch.is_last;
    co_return page;
  }

  void disconnect() override {}
  /// A file's times are in no order, so no page shows that all records of some time have come.
  Task<Continuity> check_continuity(const Page& /*page*/) override { co_return Continuity{}; }

 private:
  Runtime& runtime_;
  SharedFile file_;
  ReadOptions options_;
  size_t max_records_;
  RecordFile::Place place_;
};

class FileSource final : public Stream {
 public:
  FileSource(Runtime& runtime, std::string address, const Settings& settings)
      : runtime_(runtime), address_(std::move(address)), settings_(settings) {}

  const std::string& name() const override { return file_ ? file_->stream_name() : address_; }
  std::string_view service_name() const override { return "the file"; }

  Task<StreamDescription> describe() override {
    co_return StreamDescription{.arn = address_, .created = {}, .ready = true};
  }

  Task<std::vector<Shard>> list_shards(std::optional<WallTime> /*since*/) override {
    auto open = [path = address_.substr(file_scheme.size())] { return std::make_shared<const RecordFile>(path); };
    if (!file_) file_ = co_await runtime_.offload(Pool::blocking_io, std::move(open));
    co_return std::vector<Shard>(1, {.id = file_->shard_id()});
  }

  Task<bool> is_position_of(std::string /*shard_id*/, Position /*position*/) override { co_return true; }
  Task<Place> seek(Shard /*shard*/, Start /*target*/, WallTime /*horizon*/) override { throw only_for_consumers(); }
  Task<Position> last_record_before(std::string /*shard_id*/, WallTime /*time*/, WallTime /*horizon*/) override {
    throw only_for_consumers();
  }
  std::unique_ptr<ShardScanner> open_scanner(const ScanOptions& /*options*/) override { throw only_for_consumers(); }

  void expect(const StreamDescription& /*description*/) override {}
  void set_up_reading(const StreamOptions& /*options*/) override {}
  std::unique_ptr<ShardReader> open_reader(const ReadOptions& options) override {
    return std::make_unique<FileReader>(runtime_, file_, options, static_cast<size_t>(settings_.max_records));
  }
  Duration idle_time() const override { return {}; }
  Task<> tear_down_reading() override { co_return; }

 private:
  Error only_for_consumers() const {
    return {Errc::invalid_argument, fmt::format("{} can only be consumed", address_), "name a Kinesis stream"};
  }

  Runtime& runtime_;
  std::string address_;
  const Settings& settings_;
  /// Null until the first listing.
  SharedFile file_;
};

}  // namespace

std::unique_ptr<Stream> open_file_source(Runtime& runtime, std::string address, const Settings& settings) {
  return std::make_unique<FileSource>(runtime, std::move(address), settings);
}

}  // namespace tailrace::source
