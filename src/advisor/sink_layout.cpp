#include "advisor/sink_layout.hpp"

#include <algorithm>

namespace tailrace::keys {

SinkSources sink_sources(const Options& options) {
  SinkSources sources;
  if (const auto* sink = std::get_if<DynamoDbSinkOptions>(&options.via_sink)) {
    sources = sink->keys;
    sources.insert_range(sink->attributes);
  }
  if (const auto* sink = std::get_if<KeyspacesSinkOptions>(&options.via_sink)) sources = sink->columns;
  sources.insert_range(options.fields);
  return sources;
}

WriteSharding sharding_of_sink(const Options& options) {
  if (const auto* sink = std::get_if<DynamoDbSinkOptions>(&options.via_sink)) return sink->sharding;
  if (const auto* sink = std::get_if<KeyspacesSinkOptions>(&options.via_sink)) return sink->sharding;
  return {};
}

std::optional<size_t> sharded_column(const TargetModel& model, const Options& options) {
  const WriteSharding sharding = sharding_of_sink(options);
  if (sharding.shards == 0) return std::nullopt;
  if (const auto* table = std::get_if<cql::Table>(&model.definition)) return cql::find_column(*table, sharding.column);
  const auto holder = std::ranges::find(model.key_schemas, sharding.column, [&](const KeySchema& key) {
    return model.columns[key.partition_key.back()].name;
  });
  return (holder != model.key_schemas.end() ? *holder : model.key_schemas.front()).partition_key.back();
}

}  // namespace tailrace::keys
