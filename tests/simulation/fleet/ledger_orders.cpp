// The ledger's rules for an operator's skips, pauses and resets.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "simulation/fleet/ledger.hpp"

namespace tailrace::simulation {

void Ledger::poison(size_t shard, size_t index) { book(shard).entries.at(index).poison = true; }

bool Ledger::has_poison(const Span& span) {
  const std::span entries(book(span.shard).entries);
  return std::ranges::any_of(entries.subspan(span.begin, span.end - span.begin), &Entry::poison);
}

Position Ledger::position_of(size_t shard, size_t index) {
  const Entry& entry = book(shard).entries.at(index);
  return Position(Sequence{shard, entry.ordinal}.text(), static_cast<int64_t>(entry.sub_sequence));
}

size_t Ledger::index_of(size_t shard, std::string_view sequence_number, size_t sub_sequence) {
  const uint64_t ordinal = Sequence::parse(sequence_number).value().ordinal;
  const std::vector<Entry>& entries = book(shard).entries;
  const auto is_it = [&](const Entry& entry) { return entry.ordinal == ordinal && entry.sub_sequence == sub_sequence; };
  return static_cast<size_t>(std::ranges::find_if(entries, is_it) - entries.begin());
}

bool Ledger::is_pending(size_t shard, const Position& record) {
  const size_t index = index_of(shard, record.sequence_number(), static_cast<size_t>(record.sub_sequence_number()));
  return index >= book(shard).covered && !book(shard).entries.at(index).skipped;
}

bool Ledger::was_read_before(size_t shard, WallTime time) {
  const Book& shard_book = book(shard);
  return shard_book.covered > 0 && shard_book.entries.front().arrival < time && shard_book.has_checkpoint;
}

bool Ledger::are_skipped(size_t shard, size_t begin, size_t end) {
  const std::span entries(book(shard).entries);
  return begin <= end && end <= entries.size() &&
         std::ranges::all_of(entries.subspan(begin, end - begin), &Entry::skipped);
}

size_t Ledger::skipped_ahead() const {
  ptrdiff_t count = 0;
  for (const Book& each : books_)
    count += std::ranges::count_if(std::span(each.entries).subspan(each.covered), &Entry::skipped);
  return static_cast<size_t>(count);
}

void Ledger::saved(std::string_view data) {
  const std::vector<std::string_view> numbers = split(data.substr(0, data.find(';')), '/');
  book(parse_number<size_t>(numbers.at(0)).value()).entries.at(parse_number<size_t>(numbers.at(1)).value()).saved =
      true;
}

void Ledger::note_skips(size_t shard, std::string_view ranges) {
  const auto index_in = [&](std::string_view position) {
    const std::vector<std::string_view> numbers = split(position, '/');
    return index_of(shard, numbers.at(0), parse_number<size_t>(numbers.at(1)).value());
  };
  if (ranges.empty()) return;
  for (const std::string_view range : split(ranges, ' ')) {
    const std::vector<std::string_view> ends = split(range, '-');
    for (size_t index = index_in(ends.at(0)); index <= index_in(ends.at(1)); ++index) {
      Entry& entry = book(shard).entries.at(index);
      if (!entry.saved) violated(fmt::format("record {} of shard {} is skipped, but was not saved", index, shard));
      entry.skipped = true;
    }
  }
  advance(book(shard));
}

bool Ledger::is_reset(size_t shard) const { return !reset_->shard || with_ancestors(shard).contains(*reset_->shard); }

bool Ledger::is_premature(size_t shard, const Attribute& lease) {
  const auto is_reopened = [&](size_t each) { return each != shard && book(each).resets > 0 && !book(each).ended; };
  return lease.text_of("leaseCounter") == "0" && std::ranges::any_of(with_ancestors(shard), is_reopened);
}

void Ledger::check_orders(const Reading& reading) {
  const auto fail = [&](std::string_view when) {
    violated(fmt::format("{} was given a batch of shard {} {}", reading.worker, reading.shard, when));
  };
  if (pause_ && pause_->shard.value_or(reading.shard) == reading.shard) fail("after the pause had returned");
  if (reset_ && reset_->is_half_done && is_reset(reading.shard)) fail("in the middle of a reset");
}

// What must be delivered follows from the records' times alone, and not from the checkpoints that were written.
void Ledger::begin_anew() {
  reset_->is_half_done = false;
  for (const Shard& shard : stream_.shards) {
    if (!is_reset(shard.number)) continue;
    Book& shard_book = book(shard.number);
    for (Entry& entry : shard_book.entries) {
      entry.required = entry.arrival >= reset_->time;
      entry.finished = entry.skipped = false;
    }
    shard_book.covered = static_cast<size_t>(std::ranges::count(shard_book.entries, false, &Entry::required));
    shard_book.ended = shard.closed && shard_book.covered == shard_book.entries.size();
    shard_book.has_checkpoint = false;
    shard_book.first_unfinished = 0;
    advance(shard_book);
    shard_book.seen_by.clear();
    ++shard_book.readings;
    ++shard_book.resets;
  }
}

void Ledger::end_reset() {
  if (reset_->is_half_done) violated("a reset has ended half done");
  reset_.reset();
}

void Ledger::command_changed(size_t shard, const Attribute* before, const Attribute* after) {
  const auto differs = [&](std::string_view member) { return before->text_of(member) != after->text_of(member); };
  const auto is_held = [](const Attribute* lease) { return lease->find("tailraceResetting") != nullptr; };
  const bool is_edit = before == nullptr || after == nullptr || differs("checkpoint") ||
                       differs("checkpointSubSequenceNumber") ||
                       (differs("tailraceSkips") && after->find("tailraceSkips") == nullptr);
  if (is_edit && reset_) {
    reset_->is_half_done = true;
  } else if (is_edit) {
    violated(fmt::format("the lease of shard {} was edited outside a reset", shard));
  } else if (differs("tailraceSkips")) {
    note_skips(shard, after->text_of("tailraceSkips"));
  } else if (reset_ && reset_->is_half_done && is_held(before) && !is_held(after)) {
    begin_anew();
  }
}

}  // namespace tailrace::simulation
