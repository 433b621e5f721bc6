#include "fleet/store/lease_store.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tailrace::fleet {
namespace {

using dynamodb::Expressions;
using Value = AttributeValue;

constexpr aws::RetryPolicy two_quick_attempts{.attempts = 2, .attempt_timeout = 2s};

/// Gathers the attributes that an update sets and removes.
struct Changes {
  Item set;
  std::vector<std::string> remove;

  void set_or_remove(const std::string& attribute, bool is_wanted, Value value) {
    if (is_wanted) {
      set[attribute] = std::move(value);
    } else {
      remove.push_back(attribute);
    }
  }

  void set_position(const std::string& attribute, const Position& position) {
    set[attribute] = position.sequence_number();
    set[attribute + "SubSequenceNumber"] = position.sub_sequence_number();
  }

  /// `start_at` is the time that a sentinel stands for.
  void set_checkpoint(const Position& checkpoint, std::optional<WallTime> start_at) {
    const bool is_fixed_latest = checkpoint == Position::latest() && start_at;
    const Position stored = is_fixed_latest ? Position::trim_horizon() : checkpoint;
    set_position("checkpoint", stored);
    if (start_at) set[start_attribute(stored)] = epoch_millis(*start_at);
    if (is_fixed_latest) set[latest_attribute] = true;
    for (const char* name : {"tailraceStartAt", "tailraceSkipTo", latest_attribute}) {
      if (!set.contains(name)) remove.emplace_back(name);
    }
  }

  void set_prepared(const std::optional<PreparedCheckpoint>& prepared) {
    if (prepared) {
      set_position("pendingCheckpoint", prepared->position);
    } else {
      remove.insert(remove.end(), {"pendingCheckpoint", "pendingCheckpointSubSequenceNumber"});
    }
    const std::string state = prepared ? prepared->state : "";
    set_or_remove("pendingCheckpointState", !state.empty(), Value::Binary{state});
  }

  void set_orders(const Orders& orders) {
    for (const auto& [name, value] : attributes_of(orders))
      set_or_remove(name, value.has_value(), value.value_or(Value()));
  }

  /// `condition` may use `:counter`, `:owner`, `:checkpoint_owner`, `:tenure` and `:order`, which are as `seen`.
  Expressions on(const Lease& seen, std::string condition) const {
    Expressions expressions{.condition = std::move(condition),
                            .values = {{":counter", seen.counter},
                                       {":owner", seen.owner},
                                       {":checkpoint_owner", seen.checkpoint_owner},
                                       {":tenure", seen.tenure},
                                       {":order", seen.orders.id},
                                       {":one", 1}}};
    for (const auto& [name, value] : set) {
      expressions.update += fmt::format("{}#{} = :new_{}", expressions.update.empty() ? "SET " : ", ", name, name);
      expressions.values[":new_" + name] = value;
    }
    if (!remove.empty())
      expressions.update += fmt::format("{}REMOVE #{}", set.empty() ? "" : " ", fmt::join(remove, ", #"));
    return expressions;
  }
};

std::vector<std::string> shard_ids_in(std::vector<std::string> keys) {
  for (std::string& key : keys) key = shard_id_in(key);
  return keys;
}

std::string owners_as_seen(const Lease& seen) {
  return fmt::format(
      "attribute_exists(#leaseKey) AND {} AND {}",
      seen.owner.empty() ? "attribute_not_exists(#leaseOwner)" : "#leaseOwner = :owner",
      seen.in_handoff() ? "#checkpointOwner = :checkpoint_owner" : "attribute_not_exists(#checkpointOwner)");
}

std::string counter_and_owners_as_seen(const Lease& seen) {
  return "#leaseCounter = :counter AND " + owners_as_seen(seen);
}

std::string orders_as_seen(const Lease& seen) {
  return seen.orders.id.empty() ? fmt::format("attribute_not_exists(#{})", order_id_attribute)
                                : fmt::format("#{} = :order", order_id_attribute);
}

std::string all_as_seen(const Lease& seen) { return counter_and_owners_as_seen(seen) + " AND " + orders_as_seen(seen); }

/// If they stayed, they would skip their records again after someone has rewound the lease by hand.
bool has_only_spent_skips(const Lease& lease) {
  const auto is_spent = [&](const PositionRange& skip) { return skip.last <= lease.checkpoint; };
  return !lease.orders.skips.empty() && std::ranges::all_of(lease.orders.skips, is_spent);
}

Changes changes_for(const Lease& seen, const Renewal& renewal) {
  Changes changes{.set = {{"leaseCounter", seen.counter + 1}}};
  if (renewal.checkpoint) {
    changes.set_checkpoint(*renewal.checkpoint, std::nullopt);
    changes.set["ownerSwitchesSinceCheckpoint"] = 0;
  } else if (renewal.start_at) {
    changes.set_checkpoint(seen.checkpoint, renewal.start_at);
  }
  if (renewal.read_to) changes.set["tailraceReadTo"] = epoch_millis(*renewal.read_to);
  if (renewal.prepared) changes.set_prepared(*renewal.prepared);
  if (renewal.failing_at != seen.failing_at) {
    const std::optional<FailingRecord>& failing = renewal.failing_at;
    const std::string position = failing ? format_position(failing->position) : "";
    changes.set_or_remove(failing_attribute, failing && failing->is_the_cause, position);
    changes.set_or_remove(failing_by_attribute, failing && !failing->is_the_cause, position);
  }
  if (renewal.counts_log_events != seen.counts_log_events)
    changes.set_or_remove(log_events_attribute, renewal.counts_log_events, true);
  if (renewal.sent_at) {
    changes.set[send_time_attribute] = format_send_time(*renewal.sent_at, std::to_string(seen.counter + 1));
  } else if (seen.sent_at) {
    changes.remove.emplace_back(send_time_attribute);
  }
  if (has_only_spent_skips(seen)) changes.remove.emplace_back(skips_attribute);
  if (!renewal.children.empty()) changes.set["childShardIds"] = shard_ids_in(renewal.children);
  if (renewal.throughput_kibps)
    changes.set["throughputKBps"] = Value::Number{fmt::format("{:.6f}", *renewal.throughput_kibps)};
  if (renewal.release) {
    changes.remove.insert(changes.remove.end(),
                          {seen.in_handoff() ? "checkpointOwner" : "leaseOwner", "tailraceTenure"});
  } else {
    changes.set["tailraceTenure"] = renewal.tenure;
  }
  return changes;
}

}  // namespace

Task<std::optional<Lease>> LeaseStore::get(std::string key, aws::RetryPolicy retry) {
  co_return (co_await table_.get(key_of(key), retry)).transform(read_lease);
}

Task<std::vector<Lease>> LeaseStore::get_existing(std::vector<std::string> keys) {
  std::vector<Lease> found;
  for (const std::string& key : keys) {
    if (std::optional<Lease> lease = co_await get(key, two_quick_attempts)) found.push_back(std::move(*lease));
  }
  co_return found;
}

Task<std::vector<std::string>> LeaseStore::keys_in_owner_index(std::string worker) {
  const dynamodb::Search search{.expressions = {.key_condition = "#leaseOwner = :me", .values = {{":me", worker}}},
                                .index = owner_index};
  const std::vector<Item> items = co_await discovery_.read_all(search, {.attempt_timeout = 2s});
  co_return items | std::views::transform(key_in) | std::ranges::to<std::vector>();
}

Task<std::vector<Lease>> LeaseStore::leases_naming(std::string worker, bool strongly_consistent) {
  const dynamodb::Search search{
      .expressions = {.filter = "#leaseOwner = :me OR #checkpointOwner = :me", .values = {{":me", worker}}},
      .strongly_consistent = strongly_consistent};
  co_return parse_items(co_await discovery_.read_all(search)).leases;
}

std::string LeaseStore::new_order_id() { return fmt::format("{:016x}", table_.client().runtime().random()); }

Task<WriteOutcome> LeaseStore::create(Lease lease) {
  Changes attributes{
      .set = {
          {"leaseKey", lease.key}, {"entityType", "LEASE"}, {"leaseCounter", 0}, {"ownerSwitchesSinceCheckpoint", 0}}};
  attributes.set_checkpoint(lease.checkpoint, lease.start_at);
  attributes.set_prepared(lease.prepared);
  // Or a late order for the lease that one reset has created would also apply to that of the next.
  if (lease.orders.resetting) lease.orders.id = new_order_id();
  attributes.set_orders(lease.orders);
  Item& item = attributes.set;
  if (lease.read_to) item["tailraceReadTo"] = epoch_millis(*lease.read_to);
  if (!lease.parents.empty()) item["parentShardId"] = shard_ids_in(lease.parents);
  if (!lease.children.empty()) item["childShardIds"] = shard_ids_in(lease.children);
  if (!lease.stream_id().empty()) item.insert({{"streamName", lease.stream_id()}, {"shardId", lease.shard_id()}});
  // Java cannot parse a range of a single key, but it accepts a lease that has no range.
  if (lease.range && lease.range->first < lease.range->last) {
    item["startingHashKey"] = fmt::to_string(lease.range->first);
    item["endingHashKey"] = fmt::to_string(lease.range->last);
  }
  co_return outcome_of(
      co_await table_.put(std::move(item), {.condition = "attribute_not_exists(#leaseKey)"}, {.attempt_timeout = 3s}));
}

Task<RenewalResult> LeaseStore::renew(Lease seen, Renewal renewal, aws::RetryPolicy retry) {
  std::string condition = counter_and_owners_as_seen(seen);
  // The counter starts again on a recreated lease, so it alone does not prove that the tenure is unbroken.
  if (seen.tenure == renewal.tenure) condition += " AND #tailraceTenure = :tenure";
  // A new skip must not be removed with the old ones.
  if (has_only_spent_skips(seen)) condition += " AND " + orders_as_seen(seen);
  const dynamodb::WriteResult result =
      co_await renewals_.update(key_of(seen.key), changes_for(seen, renewal).on(seen, condition), retry);
  if (result.item) co_return RenewalResult{outcome_of(result), read_lease(*result.item)};
  co_return RenewalResult{outcome_of(result), co_await get(seen.key, retry)};
}

Task<WriteOutcome> LeaseStore::update(std::string key, Expressions expressions) {
  co_return outcome_of(co_await assignment_.update(key_of(key), std::move(expressions), two_quick_attempts));
}

Task<WriteOutcome> LeaseStore::assign(Lease seen, std::string worker, std::string_view extra_condition) {
  Changes changes{.remove = {"checkpointOwner", "tailraceTenure", send_time_attribute}};
  changes.set_or_remove("leaseOwner", !worker.empty(), worker);
  Expressions expressions = changes.on(seen, owners_as_seen(seen).append(extra_condition));
  expressions.update += " ADD #leaseCounter :one";
  if (!worker.empty() && !seen.owner.empty() && seen.owner != worker)
    expressions.update += ", #ownerSwitchesSinceCheckpoint :one";
  return update(seen.key, std::move(expressions));
}

Task<WriteOutcome> LeaseStore::assign_if_silent(Lease seen, std::string worker) {
  return assign(std::move(seen), std::move(worker), " AND #leaseCounter = :counter");
}

Task<WriteOutcome> LeaseStore::assign_by_force(Lease seen, std::string worker) {
  return assign(std::move(seen), std::move(worker), "");
}

Task<WriteOutcome> LeaseStore::begin_handoff(Lease seen, std::string receiver) {
  return update(seen.key, Changes{.set = {{"leaseOwner", receiver}, {"checkpointOwner", seen.owner}}}.on(
                              seen, owners_as_seen(seen)));
}

Task<WriteOutcome> LeaseStore::cancel_handoff(Lease seen) {
  const Changes changes{.set = {{"leaseOwner", seen.checkpoint_owner}}, .remove = {"checkpointOwner"}};
  return update(seen.key, changes.on(seen, owners_as_seen(seen)));
}

Task<WriteOutcome> LeaseStore::delete_finished(std::string key) {
  const Expressions finished{.condition = "#checkpoint = :end", .values = {{":end", "SHARD_END"}}};
  co_return outcome_of(co_await table_.remove(key_of(key), finished));
}

Task<> LeaseStore::delete_by_force(std::string key) { co_await table_.remove(key_of(key)); }

Task<WriteOutcome> LeaseStore::delete_untouched(std::string key) {
  const Expressions untouched{.condition = "#leaseCounter = :zero AND attribute_not_exists(#leaseOwner)",
                              .values = {{":zero", 0}}};
  co_return outcome_of(co_await table_.remove(key_of(key), untouched, two_quick_attempts));
}

Task<WriteOutcome> LeaseStore::give_orders(Lease seen, Orders orders) {
  orders.id = new_order_id();
  Changes changes;
  changes.set_orders(orders);
  std::string condition = "attribute_exists(#leaseKey) AND " + orders_as_seen(seen);
  // A lease that a reset has deleted comes back without orders. A first order that lands late must not apply to that,
  // and only the tenure tells the two apart.
  if (seen.orders.id.empty() && !seen.tenure.empty()) condition += " AND #tailraceTenure = :tenure";
  co_return outcome_of(co_await table_.update(key_of(seen.key), changes.on(seen, condition)));
}

Task<WriteOutcome> LeaseStore::reposition(Lease seen, Lease wanted) {
  Changes changes{.set = {{"leaseCounter", seen.counter + 1}, {"ownerSwitchesSinceCheckpoint", 0}},
                  .remove = {"leaseOwner", "checkpointOwner", "tailraceTenure", "tailraceReadTo", failing_attribute,
                             failing_by_attribute, skips_attribute}};
  changes.set_checkpoint(wanted.checkpoint, wanted.start_at);
  changes.set_prepared(wanted.prepared);
  if (wanted.orders.paused_at) changes.set[paused_attribute] = epoch_millis(*wanted.orders.paused_at);
  changes.set_or_remove("childShardIds", !wanted.children.empty(), shard_ids_in(wanted.children));
  co_return outcome_of(co_await table_.update(key_of(seen.key), changes.on(seen, all_as_seen(seen))));
}

Task<WriteOutcome> LeaseStore::delete_if_silent(Lease seen) {
  co_return outcome_of(co_await table_.remove(key_of(seen.key), Changes{}.on(seen, all_as_seen(seen))));
}

}  // namespace tailrace::fleet
