#include "sinks/keyspaces_destination.hpp"

#include <algorithm>

#include "runtime/event_loop.hpp"
#include "sinks/record_row.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_inserts_in_flight = 256;
/// Anything larger is converted on the pool, where it cannot hold up the leases.
constexpr size_t small_record_bytes = 32 << 10;
constexpr size_t max_unused_fields = 20;

struct Schema {
  std::shared_ptr<const RowMapping> mapping;
  cql::Statement insert;
  /// For the control thread.
  RowEncoder encoder{mapping};
};

struct EncodedRow {
  cql::Values values;
  uint32_t units = 0;
  std::vector<std::string> unused_fields;
};

Result<EncodedRow> encode(RowEncoder& encoder, const Source& source) {
  try {
    encoder.encode(source);
    return EncodedRow{encoder.values(), encoder.units(), encoder.unused_fields()};
  } catch (const Error& error) {
    return std::unexpected(error);
  }
}

class KeyspacesDestination final : public Destination {
 public:
  KeyspacesDestination(EventLoop& loop, const KeyspacesSinkOptions& options)
      : runtime_(loop),
        options_(options),
        log_(options.log),
        session_(loop, session_options(loop, options.table)),
        loaded_(loop) {}

  Traits traits() const override {
    return {options_.table.keyspace + "." + options_.table.name, max_inserts_in_flight, 1};
  }

  Task<Router> router() override {
    co_await load_schema(runtime_.now() - schema_lifetime);
    co_return [encoder = std::make_shared<RowEncoder>(schema_->mapping)](const Source& source) {
      encoder->encode(source);
      return encoder->route();
    };
  }

  Task<Result<std::vector<uint32_t>>> write(std::vector<Source> sources) override {
    bool was_refused = false;
    for (bool schema_is_fresh = false;; schema_is_fresh = true) {
      const Instant began = runtime_.now();
      const std::shared_ptr<Schema> schema = schema_;
      Result<EncodedRow> row = co_await convert(*schema, sources.front());
      if (!row) co_return std::unexpected(row.error());
      if (!schema_is_fresh && has_new_field(*row)) {
        co_await load_schema(began);  // Its column may just have been added.
        continue;
      }
      name_unused_fields(*row);
      const cql::QueryOptions options{.timestamp = next_timestamp()};
      const Result<> written = co_await attempt(session_.write(schema->insert, row->values, options));
      if (written) {
        write_units_ += row->units;
        co_return std::vector(1, row->units);
      }
      const bool invalid = written.error().service_code() == "Invalid";
      if (invalid && was_refused) co_return std::unexpected(written.error());
      if (std::exchange(was_refused, true) || (!invalid && written.error().code() != Errc::conflict))
        throw Error(written.error());
      // A dropped table or column draws the same code as a bad value, and must not send good records away.
      co_await load_schema(began);
    }
  }

  void add_usage(SinkStats& stats) override { stats.write_units = static_cast<double>(write_units_); }

 private:
  /// Unless a reading that began after `since` has succeeded.
  Task<> load_schema(Instant since) {
    const auto is_fresh = [&] { return schema_ && schema_read_at_ > since; };
    co_await loaded_.until([&] { return !loading_ || is_fresh(); });
    if (is_fresh()) co_return;
    loading_ = true;
    const Pending on_exit([this] {
      loading_ = false;
      loaded_.notify();
    });
    const Instant began = runtime_.now();
    cql::LiveTable live = co_await cql::describe_table(session_, options_.table.keyspace, options_.table.name);
    auto mapping = std::make_shared<const RowMapping>(std::move(live), options_);
    cql::Statement insert = co_await session_.prepare(mapping->insert_statement());
    schema_ = std::make_shared<Schema>(std::move(mapping), std::move(insert));
    schema_read_at_ = began;
  }

  Task<Result<EncodedRow>> convert(Schema& schema, const Source& source) {
    if (source.record->data().size() > small_record_bytes) {
      auto work = [mapping = schema.mapping, source] {
        RowEncoder encoder(mapping);
        return encode(encoder, source);
      };
      co_return co_await runtime_.offload(Pool::compute, std::move(work));
    }
    co_return encode(schema.encoder, source);
  }

  bool has_new_field(const EncodedRow& row) const {
    const auto is_new = [this](const std::string& name) { return !unused_fields_.contains(name); };
    return unused_fields_.size() < max_unused_fields && std::ranges::any_of(row.unused_fields, is_new);
  }

  /// A misspelt column would otherwise stay empty in silence.
  void name_unused_fields(const EncodedRow& row) {
    for (const std::string& name : row.unused_fields) {
      if (unused_fields_.size() < max_unused_fields && unused_fields_.insert(name).second)
        log_.warning("table '{}' has no column for the field '{}', which is not stored", traits().table, name);
    }
  }

  /// Each attempt has a later one, so one that was given up for lost cannot land on top of its successors. With the
  /// same one, a repeated write would double the elements of a list.
  int64_t next_timestamp() {
    timestamp_ = std::max(timestamp_ + 1, epoch_millis(runtime_.wall_time()) * 1000);
    return timestamp_;
  }

  Runtime& runtime_;
  KeyspacesSinkOptions options_;
  Logger log_;
  cql::Session session_;
  std::shared_ptr<Schema> schema_;
  Instant schema_read_at_{};
  bool loading_ = false;
  Signal loaded_;
  std::set<std::string> unused_fields_;
  int64_t timestamp_ = 0;
  uint64_t write_units_ = 0;
};

}  // namespace

std::unique_ptr<Pipeline> keyspaces_pipeline(EventLoop& loop, const KeyspacesSinkOptions& options) {
  const Logger log(options.log);
  const auto access = [&] { return aws::resolve_access(options.table.aws); };
  return std::make_unique<Pipeline>(loop, std::make_unique<KeyspacesDestination>(loop, options),
                                    DeadLetters(loop, options.dead_letters, access, log), options.pacing, log);
}

}  // namespace tailrace::sinks
