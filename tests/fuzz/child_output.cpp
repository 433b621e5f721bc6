#include <cstdint>
#include <cstdlib>

#include "base/json.hpp"
#include "consumer/multilang/output_sorter.hpp"

using namespace tailrace;
using namespace tailrace::multilang;

namespace {

OutputSorter::Sorted sort(std::string_view bytes, size_t piece, bool carries_messages) {
  OutputSorter sorter(carries_messages);
  OutputSorter::Sorted all;
  for (size_t at = 0; at < bytes.size() + piece; at += piece) {
    const OutputSorter::Sorted sorted = at < bytes.size() ? sorter.feed(bytes.substr(at, piece)) : sorter.finish();
    all.other += sorted.other;
    all.messages.insert(all.messages.end(), sorted.messages.begin(), sorted.messages.end());
  }
  return all;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const OutputSorter::Sorted whole = sort(bytes, size + 1, true);
  const OutputSorter::Sorted bytewise = sort(bytes, 1, true);
  if (whole.other != bytewise.other || whole.messages != bytewise.messages) std::abort();
  if (sort(bytes, 3, false).other != bytes || (whole.messages.empty() && whole.other != bytes)) std::abort();
  for (const Message& message : whole.messages) {
    // Whatever is echoed, the reply must be JSON.
    if (const auto* request = std::get_if<CheckpointRequest>(&message))
      JsonDocument(checkpoint_reply(*request, "")).root();
  }
  return 0;
}
