#pragma once

#include "tables/items/chunk_census.hpp"
#include "tables/items/parts.hpp"

namespace tailrace::items {

/// The audit's search for items that cannot be read whole, or will not be. A scan and a listing give the suspects, and
/// each of those is then read again by itself.
class PartInspection {
 public:
  using Problems = std::vector<AuditReport::Problem>;

  PartInspection(MeteredTable& table, Parts& parts, const TableShape& shape, double read_units_per_second)
      : table_(table),
        parts_(parts),
        shape_(shape),
        rate_(read_units_per_second),
        census_(shape, table.service_time()) {}

  /// Takes each item of the scan, whole.
  void note(const Item& item);
  Task<Problems> finish();

 private:
  struct Reference {
    Item key;
    std::string attribute;
    s3::Object object;
  };

  void suspect(const Item& key) { suspects_.emplace(key_digest(key), key); }
  Task<> list_objects();
  Task<Problems> examine(const Item& key);
  Task<std::optional<AuditReport::Problem>> examine_chunks(const Item& head, const Entry& entry);
  Task<std::optional<AuditReport::Problem>> examine_object(const Entry& entry);

  MeteredTable& table_;
  Parts& parts_;
  const TableShape& shape_;
  double rate_;
  ChunkCensus census_;
  /// By bucket and folder.
  std::map<std::pair<std::string, std::string>, std::vector<Reference>> references_;
  std::map<std::string, Item> suspects_;
  Problems problems_;
};

}  // namespace tailrace::items
