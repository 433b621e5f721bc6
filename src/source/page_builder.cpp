#include "source/page_builder.hpp"

#include <array>

namespace tailrace::source {
namespace {

constexpr std::array texts{&Record::Fields::data, &Record::Fields::partition_key, &Record::Fields::sequence_number,
                           &Record::Fields::explicit_hash_key};

}  // namespace

void PageBuilder::add(const Record::Fields& fields) {
  for (const auto text : texts) buffer_ += fields.*text;
  records_.push_back(fields);
}

Page PageBuilder::finish() && {
  buffer_.shrink_to_fit();
  Page page{.buffer = std::make_unique<std::string>(std::move(buffer_))};
  page.records.reserve(records_.size());
  size_t offset = 0;
  for (Record::Fields& fields : records_) {
    for (const auto text : texts) {
      fields.*text = std::string_view(*page.buffer).substr(offset, (fields.*text).size());
      offset += (fields.*text).size();
    }
    page.records.emplace_back(fields);
  }
  return page;
}

}  // namespace tailrace::source
