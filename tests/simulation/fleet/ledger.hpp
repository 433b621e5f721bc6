#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "simulation/cloud.hpp"
#include "tailrace/record.hpp"

namespace tailrace::simulation {

/// A guarantee that did not hold.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The number in a shard's id, or nothing for any other key of the lease table.
std::optional<size_t> shard_number(std::string_view key);
/// The worker that may write a lease's checkpoint.
std::string_view holder_of(const Attribute& lease);

/// Knows every record that was produced and what became of it, and checks what must be true at every moment.
/// It learns only from what handlers are given and from what reaches the table.
class Ledger {
 public:
  /// One handler's time with one shard.
  struct Reading {
    std::string worker;
    size_t shard = 0;
    /// Counts the shard's readings.
    size_t number = 0;
    /// The records that the stored checkpoint covered when the worker took the lease.
    size_t covered = 0;
    bool was_finished = false;
    /// How often the lease had been deleted by hand by then. A holder takes a renewal to notice the next time.
    size_t deletions = 0;
    /// The index of the record that must come next, once one has come.
    std::optional<size_t> next{};
    /// The handler has dropped an acknowledgement, so reading may go back.
    bool may_rewind = false;
  };
  /// Records of one shard, by index.
  struct Span {
    size_t shard = 0;
    size_t begin = 0;
    size_t end = 0;
    /// Work that is finished after a further reset of the shard does not count.
    size_t resets = 0;
  };
  /// The process of an operator's commands.
  static constexpr const char* command_name = "command";

  Ledger(World& world, Stream& stream) : world_(world), stream_(stream) {}

  /// Adds one stored record to an open shard: a KPL aggregate if `count` is above 1.
  void produce(size_t shard, size_t count, size_t bytes_each);
  /// Records produced until this is turned off need not be delivered, being from before the starting position.
  bool optional_records = false;
  /// As in KCL 2.x, where a holder learns only at its next write that another worker has begun.
  bool leases_are_stolen = false;

  Reading begin_reading(const std::string& worker, size_t shard);
  Span delivered(Reading& reading, std::span<const Record> records);
  void finished(const Span& span);
  void told_of_end(const Reading& reading);
  void lease_changed(size_t shard, std::string_view writer, const Attribute* before, const Attribute* after);

  /// Handlers fail at any batch with this record.
  void poison(size_t shard, size_t index);
  bool has_poison(const Span& span);
  /// Takes the data of a record that has been kept as a dead letter. Only those may be skipped.
  void saved(std::string_view data);
  /// Until `end_pause`, no handler may be given a batch of this shard, or of any.
  void expect_pause(std::optional<size_t> shard) { pause_ = {shard}; }
  void end_pause() { pause_.reset(); }
  /// Once the command has edited the leases and lets one go, exactly the records from this time on must be delivered:
  /// those of the shard and its descendants, or of all.
  void expect_reset(WallTime time, std::optional<size_t> shard) { reset_ = {time, shard}; }
  void end_reset();

  /// Throws a Violation from the world's loop, where no `catch` of the worker's can swallow it.
  void violated(std::string what);

  size_t produced(size_t shard) { return book(shard).entries.size(); }
  size_t unfinished(size_t shard) { return produced(shard) - book(shard).first_unfinished; }
  /// How many records a lease's checkpoint has behind it.
  size_t covered_by(size_t shard, const Attribute& lease);
  bool fully_checkpointed(size_t shard);
  Position position_of(size_t shard, size_t index);
  /// Whether the record is neither behind the checkpoint nor skipped.
  bool is_pending(size_t shard, const Position& record);
  /// Whether the shard has a checkpoint, and a record from before this time.
  bool was_read_before(size_t shard, WallTime time);
  size_t leases_seen() const { return leases_seen_; }
  size_t backlog() const;
  /// The skipped records that no checkpoint has passed.
  size_t skipped_ahead() const;
  /// The closed shards whose end has not been checkpointed.
  size_t shards_to_end();
  size_t records() const { return records_; }
  size_t duplicates() const { return duplicates_; }

 private:
  struct Entry {
    uint64_t ordinal;
    size_t sub_sequence;
    WallTime arrival;
    bool required;
    bool finished = false;
    bool poison = false;
    bool saved = false;
    bool skipped = false;
  };
  struct Book {
    std::vector<Entry> entries;
    size_t first_unfinished = 0;
    /// The furthest that any checkpoint has come. Deleting the lease by hand forgets both.
    size_t covered = 0;
    bool ended = false;
    /// A worker has stored one since the last reset.
    bool has_checkpoint = false;
    size_t resets = 0;
    size_t readings = 0;
    size_t deletions = 0;
    /// The reading that each worker's latest write to the lease entitles it to begin.
    std::map<std::string, Reading, std::less<>> seen_by;
  };

  struct Pause {
    std::optional<size_t> shard;
  };
  struct Reset {
    WallTime time;
    std::optional<size_t> shard;
    bool is_half_done = false;
  };

  Book& book(size_t shard);
  void advance(Book& shard_book);
  std::set<size_t> with_ancestors(size_t shard) const;
  void forget_progress(size_t shard);
  void check_ancestors(size_t shard);
  size_t index_of(size_t shard, std::string_view sequence_number, size_t sub_sequence);
  bool are_skipped(size_t shard, size_t begin, size_t end);
  void note_skips(size_t shard, std::string_view ranges);
  bool is_reset(size_t shard) const;
  /// Whether a lease has never been held, and a reset has reopened one of its shard's ancestors.
  bool is_premature(size_t shard, const Attribute& lease);
  void check_orders(const Reading& reading);
  void begin_anew();
  void command_changed(size_t shard, const Attribute* before, const Attribute* after);

  World& world_;
  Stream& stream_;
  std::deque<Book> books_;
  std::optional<Pause> pause_;
  std::optional<Reset> reset_;
  size_t leases_seen_ = 0;
  size_t records_ = 0;
  size_t duplicates_ = 0;
};

}  // namespace tailrace::simulation
