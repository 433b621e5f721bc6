// Stores each JSON object on stdin as an item, and prints the one whose id is "a". No large item is made a tree.
#include <iostream>

#include <tailrace/item_json.hpp>
#include <tailrace/item_store.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: packed_items TABLE, where the table's key is the string id");
  const tailrace::ItemStoreOptions options{.table = argv[1]};
  tailrace::ItemStore store(options);

  tailrace::read_items(std::cin, tailrace::JsonStyle::plain, options.max_bytes,
                       [&](tailrace::PackedItem item) { store.put_packed(std::move(item)); });
  if (const auto order = store.get_packed({{"id", "a"}}))
    tailrace::write_json(*order, tailrace::JsonStyle::plain, [](std::string_view piece) { std::cout << piece; });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
