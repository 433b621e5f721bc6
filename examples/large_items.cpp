// Stores an item of 5 MB and reads it back. It is compressed, split or sent to the bucket, as it needs.
#include <iostream>

#include <tailrace/item_store.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: large_items TABLE BUCKET, where the table's key is the string id");
  const std::string table = argv[1];
  const std::string bucket = argv[2];
  const std::string long_text(5'000'000, 'x');

  tailrace::ItemStore store({.table = table, .bucket = bucket});
  store.put({{"id", "a"}, {"notes", long_text}});
  const std::optional<tailrace::Item> order = store.get({{"id", "a"}});

  store.update({{"id", "a"}}, {.expression = "ADD #visits :one", .values = {{":one", 1}}});
  const tailrace::ItemPage page =
      store.query({.key_condition = "id = :id", .values = {{":id", "a"}}, .consistent = true});

  if (page.count != 1 || !order || order->at("notes") != long_text)
    throw std::runtime_error("something else has changed the item");
  std::cout << "read " << tailrace::measure_item(*order).bytes << " bytes\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
