// The plain calls of Kinesis Data Streams. What to read, when, and what a reply means is decided in source/kinesis.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "aws/client.hpp"
#include "base/json.hpp"

namespace tailrace::kinesis {

/// Of the data and the key together. A stream allows only `usual_record_limit` until its owner raises that.
inline constexpr size_t max_record_bytes = size_t{10} << 20;
inline constexpr size_t usual_record_limit = size_t{1} << 20;
inline constexpr size_t max_key_characters = 256;
inline constexpr size_t max_entries_per_call = 500;
inline constexpr int max_records_per_read = 10'000;
/// Of fan-out consumers on one stream.
inline constexpr int usual_consumer_limit = 20;

struct StreamSummary {
  std::string arn;
  /// Tells a stream from an earlier one of the same name.
  WallTime created;
  /// Takes reads and writes.
  bool ready = false;
  /// The service's own identifier, if it gives one.
  std::string service_id{};
  Duration retention{};
  /// False in `AUTO` mode, where Kinesis spreads records over the shards whatever their keys. It can change at any
  /// time.
  bool distributes_by_key = true;
  /// Those that are registered for fan-out.
  int64_t consumers = 0;
  std::string status{};
  bool on_demand = false;
  int64_t open_shards = 0;
  int64_t max_record_kib = 0;
  /// An id, an alias or the ARN of either. Empty if the stream is not encrypted.
  std::string kms_key{};
  /// The reply's Date header.
  std::optional<WallTime> described_at{};

  /// An account with On-demand Advantage may have 50, which shows only once it has more than the usual limit.
  int64_t consumer_limit() const { return consumers > usual_consumer_limit ? 50 : usual_consumer_limit; }
};

/// Where an iterator begins.
struct Cursor {
  std::string_view type = "TRIM_HORIZON";
  std::string sequence_number{};
  std::optional<WallTime> time{};
};

/// A record on its way into a stream.
struct Entry {
  std::string_view partition_key;
  std::string_view data;
  /// In decimal. If given, it chooses the shard in place of the key's hash.
  std::string_view explicit_hash_key{};
};

/// What became of an entry of PutRecords: either where it is stored, or why it is not.
struct PutResult {
  std::string shard_id;
  std::string sequence_number;
  std::string error_code;
};

/// A consumer that is registered for enhanced fan-out.
struct StreamConsumer {
  std::string name;
  std::string arn;
  /// CREATING, ACTIVE or DELETING.
  std::string status;
  WallTime created;
};

enum class Registered { now, before };

/// Of a request, and so of its reply.
enum class Encoding { json, cbor };

/// The calls on one stream.
class Stream {
 public:
  /// Throws `Errc::invalid_argument` for what is neither a name nor an ARN in the client's region.
  Stream(aws::Client& client, const std::string& name_or_arn);

  const std::string& name() const { return name_; }
  aws::Client& client() const { return client_; }

  Task<StreamSummary> describe();
  /// Waits until it is ready. A stream that already exists is left as it is.
  Task<> create(int64_t shards);
  /// Visits the entries of every page.
  Task<> list_shards(std::optional<WallTime> since, std::function<void(Json)> visit);

  Task<std::string> shard_iterator(std::string shard_id, Cursor cursor);
  /// One attempt, not decoded. The caller paces and retries.
  Task<HttpResponse> get_records(std::string iterator, int limit, Encoding encoding = Encoding::json,
                                 std::function<bool(size_t)> admit = {});
  /// One attempt. The caller paces and retries. The entries are read at once, and need not outlive the task.
  Task<std::vector<PutResult>> put_records(std::span<const Entry> entries);

  Task<std::vector<StreamConsumer>> list_consumers();
  Task<std::optional<StreamConsumer>> find_consumer(std::string name);
  Task<Registered> register_consumer(std::string name);
  /// One that is already gone counts as removed.
  Task<> deregister_consumer(std::string name);
  /// One attempt, which lasts until Kinesis ends the subscription. Its event stream goes to `sink`.
  Task<> subscribe(std::string consumer_arn, std::string shard_id, Cursor cursor, Encoding encoding, BodySink& sink);

 private:
  /// The consumer calls take only an ARN, so this looks it up for a stream given by name.
  Task<aws::Reply> call_about_consumers(std::string_view operation, std::string_view member, std::string value,
                                        std::vector<std::string_view> accept = {});
  Task<std::vector<PutResult>> send_records(aws::Call call, size_t entries);
  JsonWriter begin_request() const;
  aws::Call make_call(std::string_view operation, std::string_view plane, JsonWriter request) const;
  aws::Call make_call(std::string_view operation, std::string_view plane, std::string body, Encoding encoding) const;

  aws::Client& client_;
  std::string name_;
  /// Empty for a stream given by name.
  std::string arn_;
  std::string described_arn_;
};

}  // namespace tailrace::kinesis
