// How a change reaches the table: the claim, the parts, the head, and the clearing up.
#include <algorithm>

#include <fmt/format.h>

#include "tables/items/condition.hpp"
#include "tables/items/store.hpp"

namespace tailrace::items {

Error Store::contended() const {
  return {Errc::conflict, fmt::format("other writers keep changing an item in table '{}'", table_.name())};
}

Task<WriteOutcome> Store::write_head(Write write, bool return_old, std::optional<Item> claim) {
  const auto send = [&](Write each) {
    return claim ? table_.commit(std::move(each), *claim) : table_.write(std::move(each), return_old);
  };
  // An update has checked the head that it requires.
  const Names tested = write.kind == Write::Kind::update ? Names() : tested_attributes(write.expressions);
  if (tested.empty()) co_return co_await send(std::move(write));

  std::string cleared;
  for (int attempts = 0; attempts < max_attempts; ++attempts) {
    Write guarded = write;
    require_inline(guarded.expressions, tested, cleared);
    WriteOutcome outcome = co_await send(std::move(guarded));
    if (outcome.applied || outcome.maybe_applied || outcome.claim_was_gone) co_return outcome;

    const TableShape shape = co_await table_.shape();
    const Item key = shape.key_of(write.item);
    const std::optional<Item> item = co_await table_.get(key);
    if (!item) co_return outcome;
    const Head head{*item, read_manifest(*item)};
    const bool took_bundle = co_await check_testable(head, key, tested);
    if (!took_bundle || cleared == head.manifest->id) co_return outcome;
    cleared = head.manifest->id;
  }
  throw contended();
}

Task<bool> Store::apply(Change& change) {
  const bool is_put = change.updated.empty();
  if (!change.has_parts()) {
    change.manifest.id = new_generation(table_.runtime(), table_.service_time());
    WriteOutcome outcome = co_await write_head(change.head_write(), is_put && !options_.keep_replaced_parts);
    if (!outcome.applied && outcome.maybe_applied) {
      if (co_await head_refers_to(change)) co_return true;
      throw unknown_outcome(table_.name());
    }
    co_await release(std::move(outcome.old));
    co_return outcome.applied;
  }

  // A transaction does not return what it replaced. Whatever is written in between is left to the collector.
  std::optional<Item> old;
  if (is_put && !options_.keep_replaced_parts) old = co_await table_.get(change.key, only_manifest());
  change.manifest.id = co_await claim_generation(change);
  const Result<WriteOutcome> outcome = co_await attempt(write_claimed(change));
  if (!outcome || !outcome->applied) {
    if (!co_await settle(change, outcome)) co_return false;
  }
  if (old) old->insert(change.key.begin(), change.key.end());
  co_await release(std::move(old));
  co_return true;
}

Task<std::string> Store::claim_generation(const Change& change) {
  for (int attempts = 0; attempts < max_attempts; ++attempts) {
    std::string generation = new_generation(table_.runtime(), table_.service_time());
    Write claim{.item = claim_key(change.key, change.shape.last_key(), generation)};
    claim.item.emplace(claim_attribute, generation);
    claim.item.emplace(region_attribute, table_.client().region());
    // An attempt that is still on its way could bring the claim back after the collector has deleted it.
    const WriteOutcome outcome = co_await table_.write(std::move(claim));
    if (!outcome.maybe_applied) co_return generation;
  }
  throw Error(Errc::unavailable, fmt::format("replies from table '{}' keep getting lost", table_.name()));
}

Task<WriteOutcome> Store::write_claimed(Change& change) {
  int number = 0;
  for (auto& [name, entry] : change.plan.entries) {
    if (entry.form == ItemForm::compressed) continue;
    parts_.locate(entry, fmt::format("{}-{}", change.manifest.id, number++), change.shape, change.key);
    if (name == change.streamed) {
      co_await parts_.upload(entry, change.source, change.key);
    } else {
      co_await parts_.write(entry, change.plan.payloads.at(name), change.shape, change.key, change.chunk_extras);
    }
  }
  co_return co_await write_head(change.head_write(), false, change.claim());
}

Task<bool> Store::head_refers_to(const Change& change) {
  const Result<std::optional<Item>> head = co_await attempt(table_.get(change.key, only_manifest()));
  if (!head) throw unknown_outcome(table_.name());
  const std::optional<Manifest> manifest = *head ? read_manifest(**head) : std::nullopt;
  const auto is_ours = [&change](const auto& each) { return generation_of(each.second.part) == change.manifest.id; };
  co_return manifest && (manifest->id == change.manifest.id || std::ranges::any_of(manifest->entries, is_ours));
}

// After a commit that did not report success: finds out whether it happened all the same, and if not, cleans up.
// While that is unknown, nothing is deleted. A head that does not refer to the parts proves nothing by itself: ours may
// have been replaced since, and be in a backup or a change stream.
Task<bool> Store::settle(const Change& change, const Result<WriteOutcome>& outcome) {
  Write fence{Write::Kind::remove, change.claim()};
  const Result<WriteOutcome> fenced = co_await attempt(table_.write(std::move(fence), true));
  const bool never_committed = fenced && fenced->old;
  if (fenced && !never_committed && co_await head_refers_to(change)) co_return true;
  if (never_committed || (fenced && outcome && !outcome->maybe_applied)) {
    for (const auto& [name, entry] : change.plan.entries) {
      if (entry.part.empty()) continue;
      if (const Result<> discarded = co_await attempt(parts_.discard(entry, change.shape, change.key)); !discarded)
        log_.warning("a value that was not stored is left for 'item gc': {}", discarded.error().what());
    }
  }
  if (!outcome) throw Error(outcome.error());
  if (outcome->maybe_applied && !never_committed) throw unknown_outcome(table_.name());
  if (outcome->claim_was_gone) {
    throw Error(Errc::conflict, fmt::format("a write to table '{}' took so long that it was collected", table_.name()),
                "write it again, and give the collector a longer grace period");
  }
  co_return false;
}

Task<> Store::release(std::optional<Item> old_head, std::optional<std::string> only_attribute) {
  if (options_.keep_replaced_parts || !old_head || !old_head->contains(manifest_attribute)) co_return;
  if (const Result<> removed = co_await attempt(remove_chunks(*old_head, only_attribute)); !removed) {
    log_.warning("the chunks of a replaced value are left for 'item gc': {}", removed.error().what());
  }
}

Task<> Store::remove_chunks(const Item& head, const std::optional<std::string>& only_attribute) {
  Manifest replaced = *read_manifest(head);
  std::erase_if(replaced.entries, [&only_attribute](const auto& each) {
    return each.second.form != ItemForm::partitioned || each.first != only_attribute.value_or(each.first);
  });
  if (replaced.entries.empty()) co_return;
  const TableShape shape = co_await table_.shape();
  // An update in another region, of any attribute, may yet win over ours, and bring the old manifest back with it.
  if (shape.history.global || head.contains(replication_attribute)) co_return;

  // So that no one reply, which may be a proxy's, is all that says that the head has changed.
  const Item key = shape.key_of(head);
  const std::optional<Item> current = co_await table_.get(key, only_manifest());
  for (const auto& [name, entry] : replaced.entries) {
    if (!current || !refers_to(*current, entry.part)) co_await parts_.remove_chunks(entry, shape, key);
  }
}

}  // namespace tailrace::items
