#include "sinks/table_sink.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <ranges>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "items/plain_json.hpp"
#include "runtime/task_group.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t requests_per_shard = 16;
constexpr std::string_view s3_scheme = "s3://";

ItemStoreOptions keeping_origin_inline(ItemStoreOptions options) {
  options.forms[origin_attribute] = ItemForm::inlined;
  return options;
}

/// Whether the record is at fault, so that trying again cannot help.
bool is_permanent(const Error& error) {
  return error.code() == Errc::invalid_argument || error.code() == Errc::limit_exceeded ||
         error.service_code() == "ValidationException";
}

struct S3Location {
  std::string bucket;
  std::string prefix;
};

S3Location split_s3_url(std::string_view url) {
  url.remove_prefix(s3_scheme.size());
  const size_t slash = std::min(url.find('/'), url.size());
  std::string prefix(url.substr(std::min(slash + 1, url.size())));
  if (!prefix.empty() && !prefix.ends_with('/')) prefix += '/';
  return {std::string(url.substr(0, slash)), prefix};
}

void append_line_durably(const std::string& path, const std::string& line) {
  static std::mutex one_line_at_a_time;
  const std::scoped_lock lock(one_line_at_a_time);
  const auto close = [](std::FILE* open) { std::ignore = std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "a+e"), close);
  // A full disk or a crash may have cut the last line short.
  const bool torn = file && std::fseek(file.get(), -1, SEEK_END) == 0 && std::fgetc(file.get()) != '\n';
  const std::string text = (torn ? "\n" : "") + line + "\n";
  if (!file || std::fseek(file.get(), 0, SEEK_END) != 0 ||
      std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0) {
    throw Error(Errc::io,
                fmt::format("cannot write a dead letter to '{}': {}", path, std::generic_category().message(errno)));
  }
}

class Handler final : public consumer::ShardHandler {
 public:
  explicit Handler(TableSink& sink) : sink_(sink) {}
  Task<> process(Batch batch) override { return sink_.write(std::move(batch)); }

 private:
  TableSink& sink_;
};

}  // namespace

TableSink::TableSink(Runtime& runtime, const aws::Access& access, DynamoDbSinkOptions options)
    : runtime_(runtime),
      options_(std::move(options)),
      log_(options_.store.log),
      dynamodb_(runtime, access, aws::dynamodb),
      s3_(runtime, access, aws::s3),
      store_(dynamodb_, s3_, keeping_origin_inline(options_.store)) {
  if (options_.dead_letters.starts_with(s3_scheme)) s3::check_bucket_name(split_s3_url(options_.dead_letters).bucket);
}

consumer::HandlerFactory TableSink::handlers() {
  return [this](consumer::Progress&) { return std::make_unique<Handler>(*this); };
}

Task<> TableSink::check() { check_key_sources(options_.keys, co_await store_.table().shape()); }

Task<> TableSink::write(Batch batch) { return write(batch.shard(), batch.records(), std::make_shared<Batch>(batch)); }

Task<> TableSink::write(ShardInfo shard, std::span<const Record> records, std::shared_ptr<const void> owner) {
  const items::TableShape shape = co_await store_.table().shape();
  check_key_sources(options_.keys, shape);
  auto convert = [shard, records, owner, shape, keys = options_.keys] {
    std::vector<Row> converted;
    for (const Record& record : records) {
      try {
        converted.push_back({&record, to_item(shard, record, keys, shape)});
      } catch (const Error& error) {
        converted.push_back({&record, std::unexpected(error)});
      }
    }
    return converted;
  };
  std::vector<Row> rows = co_await runtime_.offload(Pool::compute, std::move(convert));

  const auto keyless = [](const Row& row) { return !row.content; };
  const auto stopper = options_.dead_letters.empty() ? std::ranges::find_if(rows, keyless) : rows.end();
  const std::string stopped_at = stopper == rows.end() ? "" : position_text(shard, *stopper->record);
  // The batch comes back until someone steps in, and must not be paid for each time.
  if (!stoppers_.contains(stopped_at)) {
    const std::vector<Job> jobs = plan_jobs({rows.begin(), stopper}, shape);
    co_await for_each_concurrently(runtime_, jobs, requests_per_shard, [&](const Job& job) { return run(shard, job); });
  }
  if (!stopped_at.empty()) stoppers_.insert(stopped_at);
  for (const Row& row : rows | std::views::filter(keyless))
    co_await give_up_on(shard, *row.record, row.content.error());
}

std::vector<TableSink::Job> TableSink::plan_jobs(std::span<Row> rows, const items::TableShape& shape) const {
  const items::Room room = shape.room();
  std::vector<Job> jobs;
  std::map<std::string, Job> by_key;
  for (Row& row : rows) {
    if (!row.content) continue;
    const auto& [item, bytes, is_newer] = *row.content;
    if (!is_newer.expression.empty() || !store_.stays_inline(item, bytes, room)) {
      by_key[items::key_digest(shape.key_of(item))].rows.push_back(&row);
      continue;
    }
    if (jobs.empty() || jobs.back().rows.size() == items::MeteredTable::max_batch_items) jobs.push_back({true});
    jobs.back().rows.push_back(&row);
  }
  for (auto& [key, job] : by_key) jobs.push_back(std::move(job));
  return jobs;
}

Task<> TableSink::run(const ShardInfo& shard, const Job& job) {
  if (!job.batched) {
    // Only the newest needs writing, unless the table will not take it.
    for (Row* row : job.rows | std::views::reverse) {
      if (co_await put(shard, *row)) break;
    }
    co_return;
  }
  std::vector<Item> items;
  items.reserve(job.rows.size());
  for (const Row* row : job.rows) items.push_back(row->content->item);
  const Result<> written = co_await attempt(store_.table().put_batch(std::move(items)));
  if (!written && !is_permanent(written.error())) throw Error(written.error());
  for (Row* row : job.rows) {
    if (written) {
      store_.note_size(row->content->item, row->content->bytes);
    } else {
      co_await put(shard, *row);  // One bad item fails the whole call, which does not say which.
    }
  }
}

Task<bool> TableSink::put(const ShardInfo& shard, Row& row) {
  const Result<WriteReport> stored = co_await attempt(store_.put(std::move(row.content->item), row.content->is_newer));
  if (stored || stored.error().code() == Errc::condition_failed) co_return true;
  if (!is_permanent(stored.error())) throw Error(stored.error());
  co_await give_up_on(shard, *row.record, stored.error());
  co_return false;
}

Task<> TableSink::give_up_on(const ShardInfo& shard, const Record& record, Error failure) {
  const std::string what =
      fmt::format("record {}/{} of {} cannot be stored in table '{}': {}", record.sequence_number(),
                  record.sub_sequence_number(), shard.shard_id, options_.store.table, failure.what());
  if (options_.dead_letters.empty()) {
    throw Error(failure.code(), what, "the shard stops here until that is mended, or dead letters are given a place");
  }
  Item letter = origin_of(shard, record);
  letter.emplace("data", AttributeValue::Binary{std::string(record.data())});
  letter.emplace("failure", failure.what());
  std::string line = items::to_json(letter, items::JsonStyle::plain);
  if (options_.dead_letters.starts_with(s3_scheme)) {
    const S3Location location = split_s3_url(options_.dead_letters);
    const std::string key = fmt::format("{}{}.json", location.prefix, position_text(shard, record));
    s3::Bucket bucket(s3_, location.bucket);
    co_await bucket.put(key, std::move(line));
  } else {
    auto append = [path = options_.dead_letters, text = std::move(line)] { append_line_durably(path, text); };
    co_await runtime_.offload(Pool::blocking_io, std::move(append));
  }
  log_.error("{}; it is now in {}", what, options_.dead_letters);
}

}  // namespace tailrace::sinks
