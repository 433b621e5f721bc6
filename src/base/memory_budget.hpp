#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

namespace tailrace {

class MemoryAccount;

/// The memory for records. Half of it is divided equally among the shards, and a shard can go beyond its share only
/// while the other half stays free. So blocked shards cannot starve the rest. Safe on any thread.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t capacity) : capacity_(capacity) {}

  /// The one budget of this process, raised to `capacity` if it was smaller.
  static std::shared_ptr<MemoryBudget> of_process(size_t capacity);

  size_t used() const;
  /// How many shards may read a backlog at once. If all could, each would get too little to be worth a request.
  size_t backlog_turns() const;
  /// Throws unless the bytes in use are those that the accounts hold. They change in destructors, which cannot throw,
  /// so a worker calls this every second.
  void check_books() const;

 private:
  friend class MemoryAccount;

  size_t turns() const;

  mutable std::mutex mutex_;
  size_t capacity_;
  size_t used_ = 0;
  std::set<const MemoryAccount*> accounts_;
};

/// One shard's use of a budget.
class MemoryAccount {
 public:
  explicit MemoryAccount(std::shared_ptr<MemoryBudget> budget);
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  ~MemoryAccount();

  /// How much it is fair for this shard to take now.
  size_t room() const;
  size_t held() const;

 private:
  friend class MemoryBudget;
  friend class Reservation;

  bool try_change(size_t from, size_t to, bool indivisible);
  void change(size_t from, size_t to);
  size_t share() const { return budget_->capacity_ / 2 / budget_->accounts_.size(); }

  std::shared_ptr<MemoryBudget> budget_;
  size_t held_ = 0;
};

/// Bytes that count against an account until this is destroyed.
class Reservation {
 public:
  Reservation() = default;
  explicit Reservation(std::shared_ptr<MemoryAccount> account) : account_(std::move(account)) {}
  Reservation(Reservation&& other) noexcept = default;
  Reservation& operator=(Reservation other) noexcept {
    std::swap(account_, other.account_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Reservation() { resize(0); }

  size_t size() const { return account_ ? size_ : 0; }
  /// `indivisible` is for a single record, which may exceed the share of a shard that holds nothing else.
  bool try_grow_to(size_t bytes, bool indivisible);
  /// To what is really in use, which cannot be refused.
  void resize(size_t bytes);

 private:
  std::shared_ptr<MemoryAccount> account_;
  size_t size_ = 0;
};

}  // namespace tailrace
