#include "tables/sinks/submissions.hpp"

#include <algorithm>
#include <unordered_set>

#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_fingerprints = 100'000;

size_t fingerprint_of(std::string_view position, const Record& record) {
  const std::hash<std::string_view> hash;
  return (hash(position) * 31) + hash(record.data());
}

Error number_does_not_rise(const ShardInfo& shard, const Record& record) {
  return {Errc::invalid_argument,
          fmt::format("the sequence number {:.130}/{} of {} is not above those that were submitted before it, so none "
                      "of this call's records was queued",
                      record.sequence_number(), record.sub_sequence_number(), shard.shard_id),
          "give each shard's records rising numbers, or leave them empty to have the sink number them"};
}

}  // namespace

// The time makes them rise from one run to the next, and the random digits keep two sinks' numbers apart.
std::string Submissions::next_sequence_number() {
  last_number_ = std::max(last_number_ + 1, epoch_millis(runtime_.wall_time()) * 1000);
  return fmt::format("{}{:09}", last_number_, runtime_.random() % 1'000'000'000);
}

std::shared_ptr<RecordGroup> Submissions::copy_into_group(ShardInfo shard, std::span<const Record> records) {
  const auto owner = std::make_shared<std::pair<std::deque<std::string>, std::vector<Record>>>();
  auto& [text, copies] = *owner;
  for (const Record& each : records) {
    const std::string_view number = each.sequence_number();
    copies.emplace_back(Record::Fields{
        .data = text.emplace_back(each.data()),
        .partition_key = text.emplace_back(each.partition_key()),
        .sequence_number = text.emplace_back(number.empty() ? next_sequence_number() : std::string(number)),
        .arrival_time = each.arrival_time(),
        .sub_sequence_number = static_cast<uint32_t>(each.sub_sequence_number())});
  }
  return std::make_shared<RecordGroup>(std::move(shard), copies, owner);
}

Result<> Submissions::admit(const RecordGroup& group, std::string& last) {
  std::unordered_set<size_t> known;
  std::vector<size_t> fresh;
  std::string previous;
  for (const Record& record : group.records) {
    std::string position = position_text(group.shard, record);
    const size_t fingerprint = fingerprint_of(position, record);
    const bool rises = position > last;
    if (!rises && known.empty()) known.insert(fingerprints_.begin(), fingerprints_.end());
    if (position <= previous || (!rises && !known.contains(fingerprint)))
      return std::unexpected(number_does_not_rise(group.shard, record));
    if (rises) fresh.push_back(fingerprint);
    previous = std::move(position);
  }
  last = std::max(last, previous);
  fingerprints_.insert(fingerprints_.end(), fresh.begin(), fresh.end());
  while (fingerprints_.size() > max_fingerprints) fingerprints_.pop_front();
  return {};
}

Result<> Submissions::conclude(const RecordGroup& group, const Result<>& outcome) {
  // The error's own remedy names a consumer's setting, which does not apply here.
  const auto wrong_set_up = [](const Error& error) {
    return std::unexpected(Error(error.code(), error.cause(), "mend that, and submit the records again"));
  };
  records_waiting_ -= group.records.size();
  if (group.cause == RecordGroup::Cause::nearly_every_record) return wrong_set_up(outcome.error());
  if (!outcome) return outcome;
  const consumer::BatchReport report = group.report->read();
  balance_.note(group.records.size() - report.set_aside, report.set_aside);
  if (report.set_aside > 0 && balance_.after(records_waiting_).overdrawn_by(consumer::FailureBalance::proof))
    return wrong_set_up(consumer::nearly_every_record_fails(group.shard.stream, report.failure.value()));
  return {};
}

Task<> Submissions::submit(ShardInfo shard, std::span<const Record> records, std::promise<void> promise) {
  const std::shared_ptr<RecordGroup> group = copy_into_group(std::move(shard), records);
  std::string& last = last_positions_[shard_name(group->shard)];
  std::string before = last;
  if (const Result<> admitted = admit(*group, last); !admitted)
    co_return promise.set_exception(std::make_exception_ptr(admitted.error()));

  group->submitted_at = runtime_.wall_time();
  group->balance = balance_.after(records_waiting_);
  records_waiting_ += group->records.size();
  auto finish = [this, &done = *group, &last, earlier = std::move(before),
                 answer = std::move(promise)](const Result<>& outcome) mutable {
    const Result<> result = conclude(done, outcome);
    if (result) return answer.set_value();
    // Their numbers are free again, for the same records or for mended ones.
    last = std::min(last, earlier);
    answer.set_exception(std::make_exception_ptr(result.error()));
  };
  const Result<> queued = co_await attempt(pipeline_.enqueue(group));
  if (queued && !group->outcome) {
    group->on_outcome = std::move(finish);
  } else {
    finish(queued);
  }
}

}  // namespace tailrace::sinks
