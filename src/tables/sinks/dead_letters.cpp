#include "tables/sinks/dead_letters.hpp"

#include <fmt/format.h>

#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {

std::string describe_refusal(const ShardInfo& shard, const Record& record, std::string_view table,
                             const Error& failure) {
  return fmt::format("record {}/{} of {} cannot be stored in table '{}': {}", record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, table, failure.what());
}

Task<> DeadLetters::take(RecordGroup& group, const Record& record, std::string table, Error failure) {
  const std::string what = describe_refusal(group.shard, record, table, failure);
  if (!has_place()) {
    group.cause = RecordGroup::Cause::record;
    throw Error(failure.code(), what, "the shard stops here until that is mended, or --dead-letters gives it a place");
  }
  const Record dated({.data = record.data(),
                      .partition_key = record.partition_key(),
                      .sequence_number = record.sequence_number(),
                      .arrival_time = from_epoch_millis(arrival_millis(group, record)),
                      .sub_sequence_number = static_cast<uint32_t>(record.sub_sequence_number())});
  const source::DeadLetter letter(group.shard, dated, failure.what());
  co_await place_.keep(letter);
  ++taken_;
  group.report->add({.set_aside = ++group.dead_letters, .failure = Error(Errc::invalid_argument, what)});
  log_.error("{}; it is now in {}", what, place_.address());
}

}  // namespace tailrace::sinks
