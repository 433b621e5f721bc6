#include "simulation/fleet/ledger.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace tailrace::simulation {
namespace {

std::string protobuf_field(int number, std::string_view bytes) {
  std::string field(1, static_cast<char>((number << 3) | 2));
  size_t length = bytes.size();
  for (; length >= 0x80; length >>= 7) field += static_cast<char>(length | 0x80);
  return field.append(1, static_cast<char>(length)).append(bytes);
}

/// Every inner record has the one explicit hash key.
std::string aggregate(const std::vector<std::string>& payloads, HashKey hash) {
  std::string message = protobuf_field(1, "key") + protobuf_field(2, fmt::to_string(hash));
  for (const std::string& payload : payloads) {
    message += protobuf_field(3, std::string("\x08\x00\x10\x00", 4) + protobuf_field(3, payload));
  }
  const Md5 digest = md5(message);
  return "\xf3\x89\x9a\xc2" + message + std::string(digest.begin(), digest.end());
}

std::string label(size_t shard, size_t index) { return fmt::format("{}/{};", shard, index); }

std::string checkpoint_of(const Attribute& lease) {
  return fmt::format("{}+{}", lease.text_of("checkpoint"), lease.text_of("checkpointSubSequenceNumber"));
}

}  // namespace

std::optional<size_t> shard_number(std::string_view key) {
  return key.starts_with("shardId-") ? parse_number<size_t>(key.substr(key.find('-') + 1)) : std::nullopt;
}

std::string_view holder_of(const Attribute& lease) {
  return lease.text_of(lease.find("checkpointOwner") != nullptr ? "checkpointOwner" : "leaseOwner");
}

void Ledger::violated(std::string what) {
  world_.after({}, [message = std::move(what)] { throw Violation(message); });
}

Ledger::Book& Ledger::book(size_t shard) {
  if (shard >= books_.size()) books_.resize(shard + 1);
  return books_[shard];
}

void Ledger::advance(Book& shard_book) {
  const auto pending = std::find_if(
      shard_book.entries.begin() + static_cast<ptrdiff_t>(shard_book.first_unfinished), shard_book.entries.end(),
      [](const Entry& entry) { return entry.required && !entry.finished && !entry.skipped; });
  shard_book.first_unfinished = static_cast<size_t>(pending - shard_book.entries.begin());
}

void Ledger::produce(size_t shard, size_t count, size_t bytes_each) {
  std::vector<Entry>& entries = book(shard).entries;
  std::vector<std::string> payloads;
  for (size_t sub = 0; sub < count; ++sub) {
    std::string& payload = payloads.emplace_back(label(shard, entries.size() + sub));
    payload.resize(std::max(payload.size(), bytes_each), '.');
  }
  Shard& target = stream_.shards[shard];
  // An AUTO stream takes records without a key, and puts aggregates in shards that their keys do not belong to.
  const bool by_key = !stream_.auto_distribution;
  std::string data =
      count == 1 ? std::move(payloads[0]) : aggregate(payloads, by_key ? target.first_hash : target.last_hash + 1);
  const Sequence sequence = stream_.put(target, by_key ? "key" : "", std::move(data), world_.wall_time());
  for (size_t sub = 0; sub < count; ++sub)
    entries.push_back({sequence.ordinal, sub, world_.wall_time(), !optional_records});
  records_ += count;
  advance(book(shard));
}

Ledger::Reading Ledger::begin_reading(const std::string& worker, size_t shard) {
  const auto seen = book(shard).seen_by.find(worker);
  if (seen == book(shard).seen_by.end()) {
    violated(fmt::format("{} began shard {} without having renewed its lease", worker, shard));
    return {worker, shard};
  }
  Reading reading = seen->second;
  if (reading.deletions == book(shard).deletions) reading.number = ++book(shard).readings;
  return reading;
}

std::set<size_t> Ledger::with_ancestors(size_t shard) const {
  std::set<size_t> lineage{shard};
  // Parents have lower numbers, so going down visits each once, however many paths lead to it.
  for (auto each = lineage.end(); each != lineage.begin();) {
    const std::vector<size_t>& parents = stream_.shards[*--each].parents;
    lineage.insert(parents.begin(), parents.end());
  }
  return lineage;
}

void Ledger::check_ancestors(size_t shard) {
  for (const size_t ancestor : with_ancestors(shard)) {
    if (ancestor != shard && unfinished(ancestor) > 0)
      violated(fmt::format("shard {} was read before its ancestor {} was done", shard, ancestor));
  }
}

Ledger::Span Ledger::delivered(Reading& reading, std::span<const Record> records) {
  const size_t shard = reading.shard;
  const Book& shard_book = book(shard);
  check_orders(reading);
  if (records.empty()) return {shard};
  const std::string_view first = records[0].data().substr(records[0].data().find('/') + 1);
  const size_t begin = parse_number<size_t>(first.substr(0, first.find(';'))).value_or(0);
  const auto fail = [&](std::string_view what) {
    violated(fmt::format("{} was given shard {} from record {}, {}", reading.worker, shard, begin, what));
  };

  if (!leases_are_stolen && reading.number != shard_book.readings && reading.deletions == shard_book.deletions)
    fail("after a later holder had begun");
  if (reading.next) {
    const bool rewound = reading.may_rewind && begin <= shard_book.first_unfinished;
    if (!are_skipped(shard, *reading.next, begin) && !rewound) fail(fmt::format("but {} was next", *reading.next));
  } else {
    if (reading.was_finished) fail("though the shard was finished");
    if (begin < reading.covered) fail("which its checkpoint covered");
    if (reading.covered > 0 && begin > reading.covered && !are_skipped(shard, reading.covered, begin))
      fail(fmt::format("but its checkpoint ends before {}", reading.covered));
    if (begin > shard_book.first_unfinished) fail(fmt::format("skipping {}", shard_book.first_unfinished));
    check_ancestors(shard);
  }
  for (size_t index = begin; const Record& record : records) {
    const Entry* entry = index < shard_book.entries.size() ? &shard_book.entries[index] : nullptr;
    if (entry == nullptr || !record.data().starts_with(label(shard, index++)) ||
        record.sequence_number() != Sequence{shard, entry->ordinal}.text() ||
        std::cmp_not_equal(record.sub_sequence_number(), entry->sub_sequence)) {
      fail("in a batch that is not as produced");
      return {shard};
    }
  }
  reading.next = begin + records.size();
  return {shard, begin, *reading.next, shard_book.resets};
}

void Ledger::finished(const Span& span) {
  Book& shard_book = book(span.shard);
  if (span.resets != shard_book.resets) return;
  for (size_t index = span.begin; index < span.end; ++index) {
    if (std::exchange(shard_book.entries[index].finished, true)) ++duplicates_;
  }
  advance(shard_book);
}

void Ledger::told_of_end(const Reading& reading) {
  if (!stream_.shards[reading.shard].closed ||
      (reading.next ? !are_skipped(reading.shard, *reading.next, produced(reading.shard))
                    : unfinished(reading.shard) > 0)) {
    violated(fmt::format("{} was told too soon that shard {} had ended", reading.worker, reading.shard));
  }
}

size_t Ledger::covered_by(size_t shard, const Attribute& lease) {
  const std::vector<Entry>& entries = book(shard).entries;
  if (lease.text_of("checkpoint") == "SHARD_END") return entries.size();
  const std::optional<Sequence> sequence = Sequence::parse(lease.text_of("checkpoint"));
  if (!sequence) return 0;
  if (sequence->shard != shard)
    violated(fmt::format("shard {} has a checkpoint from shard {}", shard, sequence->shard));
  const std::pair position(sequence->ordinal,
                           parse_number<size_t>(lease.text_of("checkpointSubSequenceNumber")).value_or(0));
  const auto place = [](const Entry& entry) { return std::pair(entry.ordinal, entry.sub_sequence); };
  return static_cast<size_t>(std::ranges::upper_bound(entries, position, {}, place) - entries.begin());
}

// Once the leases of a shard's ancestors are cleaned up, its own is all that shows that they were finished.
void Ledger::forget_progress(size_t shard) {
  for (const size_t each : with_ancestors(shard)) {
    book(each).covered = 0;
    book(each).ended = false;
  }
}

void Ledger::lease_changed(size_t shard, std::string_view writer, const Attribute* before, const Attribute* after) {
  // A reset's first attempt to create a lease can land after the shard has been read again and cleaned up. That is no
  // new edit, and has the rules of a worker's late creation: the shard stays finished, and nobody may be given its
  // records.
  const bool is_late_creation = before == nullptr && !reset_ && book(shard).ended;
  if (writer == command_name && !is_late_creation) return command_changed(shard, before, after);
  leases_seen_ += before == nullptr ? 1 : 0;
  Book& shard_book = book(shard);
  const auto fail = [&](std::string_view what) { violated(fmt::format("{} {} of shard {}", writer, what, shard)); };
  const bool was_ended = before != nullptr && before->text_of("checkpoint") == "SHARD_END";
  if (after == nullptr) {
    if (writer == "operator") {
      forget_progress(shard);
      ++shard_book.deletions;
    } else if (!was_ended && (!stream_.shards[shard].closed || unfinished(shard) > 0) &&
               !is_premature(shard, *before)) {
      fail("deleted the unfinished lease");
    }
    return;
  }

  const bool ended = after->text_of("checkpoint") == "SHARD_END";
  if (before == nullptr || checkpoint_of(*before) != checkpoint_of(*after)) {
    const size_t covered = covered_by(shard, *after);
    if (covered > shard_book.first_unfinished)
      fail(fmt::format("checkpointed past unfinished record {}", shard_book.first_unfinished));
    if (ended && !stream_.shards[shard].closed) fail("checkpointed the end, which has not come,");
    if (before != nullptr && (was_ended || covered < covered_by(shard, *before))) fail("moved back the checkpoint");
    if (before != nullptr && holder_of(*before) != writer) fail("wrote, without holding the lease, the checkpoint");
    shard_book.covered = std::max(shard_book.covered, covered);
    shard_book.ended |= ended;
    shard_book.has_checkpoint |= covered > 0;
  }
  if (holder_of(*after) != writer) return;
  shard_book.seen_by[std::string(writer)] = {.worker = std::string(writer),
                                             .shard = shard,
                                             .covered = shard_book.covered,
                                             .was_finished = shard_book.ended,
                                             .deletions = shard_book.deletions};
}

size_t Ledger::backlog() const {
  size_t total = 0;
  for (const Book& each : books_) total += each.entries.size() - each.first_unfinished;
  return total;
}

size_t Ledger::shards_to_end() {
  const auto is_to_end = [this](const Shard& shard) { return shard.closed && !book(shard.number).ended; };
  return static_cast<size_t>(std::ranges::count_if(stream_.shards, is_to_end));
}

bool Ledger::fully_checkpointed(size_t shard) {
  const Book& shard_book = book(shard);
  return shard_book.covered == shard_book.entries.size() || !shard_book.entries.back().required;
}

}  // namespace tailrace::simulation
