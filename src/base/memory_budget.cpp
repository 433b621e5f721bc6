#include "base/memory_budget.hpp"

#include <algorithm>
#include <utility>

#include "base/failures.hpp"

namespace tailrace {
namespace {

constexpr size_t bytes_per_turn = size_t{4} << 20;
constexpr size_t least_turns = 4;

size_t left(size_t limit, size_t taken) { return limit - std::min(limit, taken); }

}  // namespace

std::shared_ptr<MemoryBudget> MemoryBudget::of_process(size_t capacity) {
  static const auto budget = std::make_shared<MemoryBudget>(0);
  const std::scoped_lock lock(budget->mutex_);
  budget->capacity_ = std::max(budget->capacity_, capacity);
  return budget;
}

size_t MemoryBudget::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

size_t MemoryBudget::turns() const { return std::max(least_turns, capacity_ / bytes_per_turn); }

size_t MemoryBudget::backlog_turns() const {
  const std::scoped_lock lock(mutex_);
  return turns();
}

void MemoryBudget::check_books() const {
  const std::scoped_lock lock(mutex_);
  size_t unaccounted = used_;
  for (const MemoryAccount* account : accounts_) {
    // An account that gave back more than it took has wrapped around, and so holds more than the whole.
    check_invariant(account->held_ <= unaccounted, "no shard gives back more memory than it took");
    unaccounted -= account->held_;
  }
  check_invariant(unaccounted == 0, "all memory in use is held by a shard");
}

MemoryAccount::MemoryAccount(std::shared_ptr<MemoryBudget> budget) : budget_(std::move(budget)) {
  const std::scoped_lock lock(budget_->mutex_);
  budget_->accounts_.insert(this);
}

MemoryAccount::~MemoryAccount() {
  const std::scoped_lock lock(budget_->mutex_);
  budget_->accounts_.erase(this);
}

size_t MemoryAccount::room() const {
  const std::scoped_lock lock(budget_->mutex_);
  const size_t spare =
      left(budget_->capacity_ / 2, budget_->used_) / std::min(budget_->accounts_.size(), budget_->turns());
  return std::min(std::max(left(share(), held_), spare), left(budget_->capacity_, budget_->used_));
}

size_t MemoryAccount::held() const {
  const std::scoped_lock lock(budget_->mutex_);
  return held_;
}

bool MemoryAccount::try_change(size_t from, size_t to, bool indivisible) {
  const std::scoped_lock lock(budget_->mutex_);
  const size_t used = budget_->used_ - from + to;
  const size_t held = held_ - from + to;
  const bool is_fair = held <= share() || used <= budget_->capacity_ / 2 || (indivisible && held == to);
  // A record larger than the whole budget goes through alone rather than never.
  if (!is_fair || (used > budget_->capacity_ && used != to)) return false;
  budget_->used_ = used;
  held_ = held;
  return true;
}

void MemoryAccount::change(size_t from, size_t to) {
  const std::scoped_lock lock(budget_->mutex_);
  budget_->used_ += to - from;
  held_ += to - from;
}

bool Reservation::try_grow_to(size_t bytes, bool indivisible) {
  if (bytes <= size_) return true;
  if (!account_->try_change(size_, bytes, indivisible)) return false;
  size_ = bytes;
  return true;
}

void Reservation::resize(size_t bytes) {
  if (account_) account_->change(std::exchange(size_, bytes), bytes);
}

}  // namespace tailrace
