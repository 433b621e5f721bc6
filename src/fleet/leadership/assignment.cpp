#include "fleet/leadership/assignment.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

namespace tailrace::fleet {
namespace {

/// A lease with less throughput counts as having this much, so an idle fleet is balanced by count and not by noise.
constexpr double least_weight_kibps = 50;
/// A lease moves only if two workers' loads differ by this many times its weight, so it is never worth moving back.
constexpr double least_gap = 1.5;
/// Below this, differences in CPU use are not worth a move.
constexpr double least_hot_cpu = 50;
constexpr size_t max_handoffs_per_cycle = 500;

struct Worker {
  const Candidate* candidate = nullptr;
  double load = 0;
  double kibps = 0;
  int64_t count = 0;
  /// Of those, the ones that wait for a parent.
  int64_t waiting = 0;
  /// It may be dead, or is short of CPU, so it gets a free lease only if no other worker has room.
  bool last_resort = false;
  std::multimap<double, const LeaseView*> movable{};
};

class Planner {
 public:
  Planner(const FleetView& fleet, const Settings& settings) : fleet_(fleet), settings_(settings) {
    std::unordered_map<std::string_view, size_t> index;
    for (const Candidate& candidate : fleet.candidates) {
      index[candidate.id] = workers_.size();
      workers_.push_back({.candidate = &candidate, .last_resort = candidate.may_be_dead});
    }
    for (const LeaseView& lease : fleet.leases) {
      const auto found = index.find(lease.worker);
      if (lease.free || found == index.end()) continue;
      Worker& worker = workers_[found->second];
      add(worker, lease, 1);
      worker.last_resort |= lease.overdue;
      if (!lease.finished && !lease.in_handoff && !lease.not_adopted) worker.movable.emplace(weight(lease), &lease);
    }
    set_hot_cpu();
    for (Worker& worker : workers_) worker.last_resort |= is_hot(worker);
  }

  std::vector<Move> place() {
    std::vector<const LeaseView*> free;
    for (const LeaseView& lease : fleet_.leases) {
      if (lease.free && !(lease.waits_for_parent && lease.free == MoveReason::unowned)) free.push_back(&lease);
    }
    std::ranges::stable_sort(free, std::greater{}, [&](const LeaseView* lease) { return weight(*lease); });

    std::set<std::tuple<bool, double, Worker*>> receivers;
    for (Worker& worker : workers_) {
      if (has_room(worker)) receivers.emplace(worker.last_resort, worker.load, &worker);
    }
    std::vector<Move> moves;
    for (const LeaseView* lease : free) {
      Worker* worker = receivers.empty() ? find_room_for_parent(*lease)
                                         : std::get<Worker*>(receivers.extract(receivers.begin()).value());
      if (worker == nullptr) continue;
      moves.push_back({lease->key, lease->worker, worker->candidate->id, *lease->free});
      add(*worker, *lease, 1);
      if (has_room(*worker)) receivers.emplace(worker->last_resort, worker->load, worker);
    }
    return moves;
  }

  /// Takes the lightest lease off the hottest worker, if the coolest would still be cooler afterwards.
  std::vector<Move> relieve_cpu() const {
    const Worker* donor = nullptr;
    const Worker* receiver = nullptr;
    for (const Worker& worker : workers_) {
      if (worker.candidate->cpu.empty() || worker.candidate->may_be_dead) continue;
      if (is_hot(worker)) {
        if (worker.movable.size() > 1 && (donor == nullptr || cpu(worker) > cpu(*donor))) donor = &worker;
      } else if (has_room(worker) && (receiver == nullptr || cpu(worker) < cpu(*receiver))) {
        receiver = &worker;
      }
    }
    if (donor == nullptr || receiver == nullptr) return {};
    const auto& [lightest, lease] = *donor->movable.begin();
    const double cost = cpu(*donor) * lightest / donor->load;
    if (cpu(*donor) - cpu(*receiver) < least_gap * cost || cpu(*receiver) + cost > receiver->candidate->cpu_limit)
      return {};
    return {{lease->key, lease->worker, receiver->candidate->id, MoveReason::cpu}};
  }

  /// Evens the load out fully, then keeps only the moves that add up to a real change for one of their two workers.
  std::vector<Move> balance() {
    const std::vector<Transfer> transfers = even_out();
    std::unordered_map<const Worker*, double> gained;
    for (const Transfer& transfer : transfers) {
      gained[transfer.from] -= weight(*transfer.lease);
      gained[transfer.to] += weight(*transfer.lease);
    }
    double mean_load = 0;
    for (const Worker& worker : workers_) mean_load += worker.load / static_cast<double>(workers_.size());

    std::vector<Move> moves;
    for (const auto& [lease, from, to] : transfers) {
      const bool matters =
          -gained[from] >= threshold() * (from->load - gained[from]) || gained[to] >= threshold() * mean_load;
      if (matters && moves.size() < max_handoffs_per_cycle)
        moves.push_back({lease->key, lease->worker, to->candidate->id, MoveReason::balance});
    }
    return moves;
  }

 private:
  struct Transfer {
    const LeaseView* lease;
    const Worker* from;
    const Worker* to;
  };

  std::vector<Transfer> even_out() {
    std::set<std::pair<double, Worker*>> by_load;
    for (Worker& worker : workers_) by_load.emplace(worker.load, &worker);
    std::vector<Transfer> transfers;
    while (by_load.size() > 1) {
      Worker& receiver = *by_load.begin()->second;
      Worker& donor = *by_load.rbegin()->second;
      auto chosen = donor.movable.upper_bound((donor.load - receiver.load) / least_gap);
      if (chosen == donor.movable.begin()) {
        by_load.erase({donor.load, &donor});
        continue;
      }
      const LeaseView& lease = *(--chosen)->second;
      by_load.erase({receiver.load, &receiver});
      if (receiver.candidate->may_be_dead || !has_room(receiver) || would_overheat(receiver, lease)) continue;
      by_load.erase({donor.load, &donor});
      donor.movable.erase(chosen);
      add(donor, lease, -1);
      add(receiver, lease, 1);
      by_load.insert({{donor.load, &donor}, {receiver.load, &receiver}});
      transfers.push_back({&lease, &donor, &receiver});
    }
    return transfers;
  }

  bool by_count() const { return settings_.strategy == AssignmentStrategy::lease_count; }
  double threshold() const { return static_cast<double>(settings_.rebalance_threshold_percent) / 100; }

  double weight(const LeaseView& lease) const {
    if (lease.finished) return 0;
    return by_count() ? 1 : std::max(lease.kibps, least_weight_kibps);
  }

  void add(Worker& worker, const LeaseView& lease, int sign) const {
    if (lease.finished) return;
    worker.load += sign * weight(lease);
    worker.kibps += sign * lease.kibps;
    worker.count += sign;
    if (lease.waits_for_parent) worker.waiting += sign;
  }

  /// When every worker is full, children that wait for a parent may fill the places, and then neither they nor the
  /// parent would ever be read. So for such a parent, the leases that only wait do not count against the limit.
  Worker* find_room_for_parent(const LeaseView& lease) {
    if (!lease.awaited) return nullptr;
    const auto lender = std::ranges::find_if(workers_, [this](const Worker& worker) {
      return worker.waiting > 0 && worker.count - worker.waiting < settings_.max_leases_per_worker;
    });
    return lender == workers_.end() ? nullptr : &*lender;
  }

  bool has_room(const Worker& worker) const {
    return worker.count < settings_.max_leases_per_worker &&
           (settings_.max_kibps_per_worker == 0 || worker.kibps <= static_cast<double>(settings_.max_kibps_per_worker));
  }

  static double cpu(const Worker& worker) {
    const std::vector<double>& samples = worker.candidate->cpu;
    return samples.empty() ? 0 : std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
  }

  void set_hot_cpu() {
    double total = 0;
    double reporting = 0;
    for (const Worker& worker : workers_) {
      total += cpu(worker);
      reporting += worker.candidate->cpu.empty() ? 0 : 1;
    }
    if (reporting > 0) hot_cpu_ = std::max(least_hot_cpu, total / reporting * (1 + threshold()));
  }

  bool is_hot(const Worker& worker) const {
    const Candidate& candidate = *worker.candidate;
    return !by_count() && candidate.cpu.size() >= cpu_samples &&
           std::ranges::min(candidate.cpu) > std::min(hot_cpu_, candidate.cpu_limit);
  }

  /// Keeps balancing from handing back what a worker gave up for lack of CPU.
  bool would_overheat(const Worker& worker, const LeaseView& lease) const {
    if (is_hot(worker) && worker.count > 0) return true;
    if (!worker.candidate->shed_lease_for_cpu || worker.count == 0) return false;
    return !fleet_.cpu_is_current ||
           cpu(worker) * (1 + (weight(lease) / worker.load)) > std::min(least_hot_cpu, worker.candidate->cpu_limit);
  }

  const FleetView& fleet_;
  const Settings& settings_;
  std::vector<Worker> workers_;
  double hot_cpu_ = least_hot_cpu;
};

}  // namespace

std::string_view describe(MoveReason why) {
  switch (why) {
    case MoveReason::unowned:
      return "it has no owner";
    case MoveReason::expired:
      return "its holder stopped renewing it";
    case MoveReason::holder_left:
      return "its owner has stopped";
    case MoveReason::handoff_overdue:
      return "its handoff took too long";
    case MoveReason::balance:
      return "that evens out the load";
    case MoveReason::cpu:
      return "its holder is short of CPU";
  }
  std::unreachable();
}

std::vector<Move> plan_moves(const FleetView& fleet, const Settings& settings) {
  Planner planner(fleet, settings);
  std::vector<Move> moves = planner.place();
  if (!moves.empty() || std::ranges::any_of(fleet.leases, &LeaseView::overdue)) return moves;
  if (fleet.cpu_is_current) moves = planner.relieve_cpu();
  return moves.empty() ? planner.balance() : moves;
}

}  // namespace tailrace::fleet
