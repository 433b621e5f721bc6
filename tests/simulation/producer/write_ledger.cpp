#include "simulation/producer/write_ledger.hpp"

#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "source/kinesis/aggregate.hpp"

namespace tailrace::simulation {
namespace {

bool descends_from(const Stream& stream, size_t shard, size_t ancestor) {
  return std::ranges::any_of(stream.shards[shard].parents, [&](size_t parent) {
    return parent == ancestor || (parent > ancestor && descends_from(stream, parent, ancestor));
  });
}

}  // namespace

bool WriteLedger::send(const std::string& key, size_t bytes) {
  std::string data = fmt::format("{}:{}:", producer_.process.name(), sent_.size());
  data.resize(std::max(bytes, data.size()), '.');
  std::optional<Delivery> delivery;
  try {
    delivery = producer_.try_send(data, key);
  } catch (const Error& refusal) {
    if (!refusal.cause().contains("is stopped")) throw;
  }
  if (!delivery) return false;
  delivery->when_ready(
      [callbacks = callbacks_, number = sent_.size()](const Delivery&) { callbacks->push_back(number); });
  sent_.emplace_back(key, std::move(data), resumptions_, *delivery);
  return true;
}

void WriteLedger::resume_all() {
  ++resumptions_;
  producer_.outbox->resume_all();
}

WriteLedger::Copies WriteLedger::find_copies(const Stream& stream) const {
  Copies copies(sent_.size());
  for (const Shard& shard : stream.shards) {
    kinesis::Deaggregator deaggregator({shard.first_hash, shard.last_hash});
    for (const StoredRecord& stored : shard.records) {
      const Record outer({.data = stored.data, .partition_key = stored.partition_key});
      std::vector<Record> inner;
      bool is_dropped = false;
      if (kinesis::find_aggregates({&outer, 1}).front()) {
        is_dropped = deaggregator.unpack(outer, inner) != kinesis::Deaggregator::Verdict::sound;
      } else {
        inner.push_back(outer);
      }
      for (const Record& record : inner) {
        const std::vector<std::string_view> parts = split(record.data(), ':');
        if (parts[0] != producer_.process.name()) continue;
        const size_t number = parse_number<size_t>(parts.at(1)).value();
        const Sent& sent = sent_.at(number);
        if (record.data() != sent.data || (!sent.key.empty() && record.partition_key() != sent.key))
          throw std::logic_error(fmt::format("record {} was changed on its way", number));
        copies[number].emplace_back(Sequence{shard.number, stored.ordinal}, record.sub_sequence_number(), is_dropped);
      }
    }
  }
  return copies;
}

std::string WriteLedger::check_outcome(size_t number, const std::vector<Copy>& copies) const {
  const Delivery& delivery = sent_[number].delivery;
  if (!delivery.ready()) return fmt::format("record {} has no outcome", number);
  if (const std::optional<Error> failure = delivery.error()) {
    if (copies.empty() || failure->code() == Errc::unavailable) return {};
    return fmt::format("record {} is stored, but its failure rules that out: {}", number, failure->what());
  }
  const Receipt receipt = delivery.get();
  const bool is_there = std::ranges::any_of(copies, [&](const Copy& copy) {
    return !copy.is_dropped_by_java && shard_id(copy.entry.shard) == receipt.shard_id &&
           copy.entry.text() == receipt.sequence_number && copy.place_in_aggregate == receipt.sub_sequence_number;
  });
  return is_there ? "" : fmt::format("record {} is not where its receipt says, or Java would drop it there", number);
}

// Shards that are open together are read side by side. So for its first copy to come in order however they interleave,
// every copy of a record needs a copy of the one before it earlier in its shard, or in an ancestor. That must hold both
// for Java KCL, which drops a misrouted aggregate, and for readers that deliver it.
std::string WriteLedger::check_reading_order(const Stream& stream, const Copies& copies) const {
  const auto is_read_before = [&](const Copy& earlier, const Copy& later) {
    if (earlier.is_dropped_by_java && !later.is_dropped_by_java) return false;
    if (earlier.entry.shard != later.entry.shard) return descends_from(stream, later.entry.shard, earlier.entry.shard);
    return std::pair(earlier.entry.ordinal, earlier.place_in_aggregate) <
           std::pair(later.entry.ordinal, later.place_in_aggregate);
  };
  std::map<std::string, size_t> last_stored;
  for (size_t number = 0; number < sent_.size(); ++number) {
    const Sent& sent = sent_[number];
    if (sent.key.empty()) continue;
    const auto before = last_stored.find(sent.key);
    for (const Copy& copy : copies[number]) {
      const auto comes_first = [&](const Copy& earlier) { return is_read_before(earlier, copy); };
      if (before != last_stored.end() && std::ranges::none_of(copies[before->second], comes_first))
        return fmt::format("record {} of key {} can be read before record {}", number, sent.key, before->second);
    }
    if (!sent.delivery.error()) last_stored[sent.key] = number;
  }
  return {};
}

std::string WriteLedger::check_order_of_outcomes() const {
  std::map<std::string, size_t> last_called_back;
  std::map<std::string, size_t> last_failed;
  for (const size_t number : *callbacks_) {
    const Sent& sent = sent_.at(number);
    if (sent.key.empty()) continue;
    if (const size_t before = std::exchange(last_called_back[sent.key], number); before > number)
      return fmt::format("the callback of record {} came before that of record {}", before, number);
    const auto failed = last_failed.find(sent.key);
    if (sent.delivery.error()) {
      last_failed[sent.key] = number;
    } else if (failed != last_failed.end() && sent_[failed->second].resumptions == sent.resumptions) {
      return fmt::format("record {} of key {} overtook record {}, which failed", number, sent.key, failed->second);
    }
  }
  return {};
}

WriteLedger::Audit WriteLedger::audit(const Stream& stream, Order order) const {
  const Copies copies = find_copies(stream);
  Audit audit;
  for (size_t number = 0; number < sent_.size() && audit.failure.empty(); ++number) {
    audit.failure = check_outcome(number, copies[number]);
    if (!audit.failure.empty()) return audit;
    ++(sent_[number].delivery.error() ? audit.failed : audit.stored);
    if (std::ranges::count(copies[number], false, &Copy::is_dropped_by_java) > 1) ++audit.repeated;
  }
  const ProducerSnapshot snapshot = producer_.outbox->snapshot();
  const ProducerStats& stats = snapshot.stats;
  if (callbacks_->size() != sent_.size()) {
    audit.failure = fmt::format("{} callbacks came for {} records", callbacks_->size(), sent_.size());
  } else if (stats.records_stored != audit.stored || stats.records_failed != audit.failed ||
             snapshot.memory_bytes > 0) {
    audit.failure = "the snapshot disagrees with the outcomes";
  } else if (audit.repeated > stats.records_repeated) {
    audit.failure = fmt::format("{} records are repeated, but only {} had an unknown outcome", audit.repeated,
                                stats.records_repeated);
  } else if (order == Order::checked) {
    audit.failure = check_reading_order(stream, copies);
    if (audit.failure.empty()) audit.failure = check_order_of_outcomes();
  }
  return audit;
}

}  // namespace tailrace::simulation
