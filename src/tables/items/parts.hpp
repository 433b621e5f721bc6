#pragma once

#include "aws/s3/bucket.hpp"
#include "tables/items/metered_table.hpp"

namespace tailrace::items {

/// The unit of uploads and of ranged reads.
inline constexpr size_t transfer_bytes = size_t{8} << 20;
inline constexpr uint64_t max_streamed_bytes = uint64_t{transfer_bytes} * s3::Bucket::max_parts;

/// Reads until it has `limit` bytes or the source ends.
std::string read_up_to(const ByteSource& source, size_t limit);

/// Writes, reads and removes what lies outside the head: chunks and objects. A part never changes once written.
class Parts {
 public:
  Parts(MeteredTable& table, aws::Client& s3, const ItemStoreOptions& options)
      : table_(table), s3_(s3), options_(options) {}

  /// Where this table's objects are. Tables of one name in different regions or accounts may share a bucket.
  std::string object_prefix(const TableShape& shape) const;
  /// The `object_prefix` option that an entry's object was written with. Nothing if it is another table's or key's.
  std::optional<std::string> prefix_of(const Entry& entry, const TableShape& shape, const Item& key) const;
  s3::Bucket bucket() const { return bucket(options_.bucket); }
  s3::Bucket bucket(std::string name) const { return {s3_, std::move(name)}; }

  /// Fills in where the entry's part will be.
  void locate(Entry& entry, std::string part, const TableShape& shape, const Item& key) const;
  /// `extras` are added to each chunk.
  Task<> write(const Entry& entry, std::string_view stored, const TableShape& shape, const Item& key, Item extras);
  /// Uploads the source to its end, and fills in the entry's length and digest.
  Task<> upload(Entry& entry, const ByteSource& source, const Item& key);
  /// Gives the stored bytes to the sink. Returns false at a missing piece, from whose offset another call can go on.
  Task<bool> read(const Entry& entry, const std::string& sort_key, const Item& key, uint64_t offset,
                  const ByteSink& sink);
  /// Whether the end of the object is there.
  Task<bool> has_object(const Entry& entry);
  /// The key of the head that one of the bucket's objects was written for. Nothing if it was too long to be kept.
  Task<std::optional<Item>> key_of_object(std::string object);
  /// Leaves alone chunks that were written for another key, as they are when an item has been copied.
  Task<> remove_chunks(const Entry& entry, const TableShape& shape, const Item& key);
  /// Removes a part that no head has ever referred to.
  Task<> discard(const Entry& entry, const TableShape& shape, const Item& key);
  /// Makes the chunks live until the TTL in `item` at least, and for ever if it has none.
  Task<> extend_life(const Entry& entry, const TableShape& shape, const Item& key, const Item& item);
  /// Writes to a chunk of this size once its partition has the capacity to spare.
  Task<> write_paced(Write write, const TableShape& shape, size_t bytes);

 private:
  Task<> upload_parts(s3::Upload upload, Entry& entry, const ByteSource& source);
  Task<> change_chunks(const Entry& entry, const TableShape& shape, const Item& key, Write change);
  std::string table_folder(const TableShape& shape) const;
  HttpHeaders metadata(const Item& key) const;

  MeteredTable& table_;
  aws::Client& s3_;
  const ItemStoreOptions& options_;
  /// When each busy partition key may next be written.
  std::map<std::string, Instant> next_write_;
};

}  // namespace tailrace::items
