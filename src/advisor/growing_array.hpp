#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tailrace::keys {

/// An array for what there is one of for every row. A `std::vector` grows by copying, and needs twice its size while it
/// does. This grows with `realloc`, which moves a large array by remapping its pages.
template <class T>
  requires std::is_trivially_copyable_v<T>
class GrowingArray {
 public:
  GrowingArray() = default;
  GrowingArray(size_t count, const T& value) { std::ranges::fill(extend(count), value); }
  GrowingArray(GrowingArray&& other) noexcept { *this = std::move(other); }
  GrowingArray& operator=(GrowingArray&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  T* begin() { return data_.get(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return data_.get(); }
  const T* end() const { return begin() + size_; }
  T& operator[](size_t position) { return begin()[position]; }
  const T& operator[](size_t position) const { return begin()[position]; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void push_back(T value) { extend(1).front() = value; }
  /// `values` must not be a part of this array.
  void append(std::span<const T> values) { std::ranges::copy(values, extend(values.size()).begin()); }
  void erase_if(auto is_unwanted) { size_ -= std::ranges::remove_if(*this, is_unwanted).size(); }
  void clear() { size_ = 0; }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };

  std::span<T> extend(size_t count) {
    if (size_ + count > capacity_) reallocate(2 * (size_ + count));
    size_ += count;
    return {end() - count, count};
  }

  // The C library may keep anything under 32 MiB in its heap, where each move would leave a hole that is seldom filled.
  // So an array that is no longer small asks for that much at once. Pages that it never reaches take no memory.
  void reallocate(size_t capacity) {
    constexpr size_t small_bytes = size_t{64} << 10;
    constexpr size_t always_mapped_bytes = size_t{32} << 20;
    if (capacity * sizeof(T) > small_bytes) capacity = std::max(capacity, (always_mapped_bytes / sizeof(T)) + 1);
    T* moved = static_cast<T*>(std::realloc(data_.get(), capacity * sizeof(T)));
    if (moved == nullptr) throw std::bad_alloc();
    std::ignore = data_.release();
    data_.reset(moved);
    capacity_ = capacity;
  }

  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace tailrace::keys
