#include <cstdint>
#include <cstdlib>
#include <spanstream>

#include "aws/dynamodb/item_size.hpp"
#include "tables/items/format.hpp"
#include "tables/items/item_input.hpp"

using namespace tailrace;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto number = dynamodb::parse_decimal(text); number && dynamodb::parse_decimal(number->text()) != number) {
    std::abort();
  }
  for (const items::JsonStyle style : {items::JsonStyle::plain, items::JsonStyle::typed}) {
    try {
      const Item item = items::parse_item(text, style);
      const size_t item_bytes = dynamodb::item_size(item);
      // Packing, which builds no tree, must agree with the tree.
      std::ispanstream input(text);
      items::read_items(input, style, SIZE_MAX, [&](items::PackedItem packed) {
        if (packed.size() != item_bytes || packed.take() != item) std::abort();
      });
      items::read_manifest(item);
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
