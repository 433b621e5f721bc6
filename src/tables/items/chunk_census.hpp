#pragma once

#include "tables/items/metered_table.hpp"

namespace tailrace::items {

/// Matches the heads that a scan meets with their chunks, in whatever order they come. A scan is no snapshot, so what
/// this finds is a reason to look again.
class ChunkCensus {
 public:
  ChunkCensus(TableShape shape, WallTime now) : shape_(std::move(shape)), now_(now) {}

  /// Takes any item of the table, with its key and its TTL. Throws for a manifest that it cannot read.
  void note(const Item& item);

  /// Each gives the keys of heads. Those whose own time has passed are left out.
  std::vector<Item> outliving_their_chunks() const;
  std::vector<Item> lacking_chunks() const;

 private:
  /// The partition key and the part's id.
  using PartName = std::pair<std::string, std::string>;
  struct Found {
    uint64_t chunks = 0;
    std::optional<double> first_expiry;
  };
  struct Owner {
    Item key;
    std::optional<double> expiry;
    std::map<PartName, uint64_t> chunks{};
  };

  std::vector<Item> owners_with(bool (*is_wrong)(const Owner&, uint64_t chunks, const Found&)) const;

  TableShape shape_;
  WallTime now_;
  std::map<PartName, Found> found_;
  std::vector<Owner> owners_;
};

}  // namespace tailrace::items
