#pragma once

#include <string>
#include <vector>

#include "source/reader.hpp"

namespace tailrace::source {

/// Makes a page of records that are not views into a reply, by copying them into one buffer.
class PageBuilder {
 public:
  void add(const Record::Fields& fields);
  size_t bytes() const { return buffer_.size() + (records_.size() * sizeof(Record)); }
  /// It has only its buffer and its records, and is not counted against a budget yet.
  Page finish() &&;

 private:
  std::string buffer_;
  /// Of their views, only the lengths count until `finish`.
  std::vector<Record::Fields> records_;
};

}  // namespace tailrace::source
