#include "advisor/advice/sink_flags.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "advisor/sink_layout.hpp"
#include "tailrace/item_report.hpp"

namespace tailrace::keys {
namespace {

using Words = std::vector<std::string>;

class SinkFlagWriter {
 public:
  SinkFlagWriter(const TargetModel& model, const Options& options, const Collector& collector)
      : model_(model), options_(options), fields_(collector.fields), sharding_(sharding_of_sink(options)) {
    if (is_via_sink(options)) sources_ = sink_sources(options);
    for (size_t column = 0; column < model.columns.size(); ++column) {
      const std::string& name = model.columns[column].name;
      const std::string path = path_of(column, name);
      // The sink finds a column or a key of the table however it is spelt, and converts it. An index's key it stores
      // under the name and with the type that the record has, unless it is given a source.
      const bool is_filled = model.service == Service::keyspaces || model.is_table_key(column);
      const auto has_seen = [&](Field::Form form) { return collector.input_notes.has_seen(column, form); };
      const bool has_other_type =
          has_seen(Field::Form::cell) || (model.columns[column].type.kind == cql::Kind::text
                                              ? has_seen(Field::Form::number) || has_seen(Field::Form::boolean)
                                              : has_seen(Field::Form::string));
      if (is_filled ? normalize_name(path) != normalize_name(name) : path != name || has_other_type)
        sources_.emplace(name, path);
    }
  }

  void apply(const KeyChange& change, bool is_sharded_by_sink) {
    const std::string added = model_.apply(change).value_or(ChangedSchema{}).new_column;
    if (is_sharded_by_sink) {
      sharding_ = {.shards = change.shards,
                   .calculated_from = shard_source(change),
                   .column = change.reshards ? sharding_.column : added};
    }
    if (model_.service == Service::keyspaces || change.reshards) return;

    const size_t column = model_.key_schemas[change.key_schema].partition_key.back();
    const std::string& old_key = model_.columns[column].name;
    if (change.key_schema == 0) new_partition_key_ = added;
    if (change.kind == Candidate::Kind::added_column) {
      sources_[added] = fmt::format("{}#{}", as_template(source_of(column, old_key)),
                                    as_template(source_of(change.column->slot, change.column->name)));
    } else if (is_sharded_by_sink) {
      sources_[added] = source_of(column, old_key);
    }
    if (change.key_schema > 0) return;
    // The sink no longer fills the old key by itself.
    if (model_.is_global_index_key(column) || sharding_.calculated_from == old_key) {
      sources_.emplace(old_key, path_of(column, old_key));
    } else {
      sources_.erase(old_key);
    }
  }

  Words words() const {
    Words words;
    for (const auto& [name, source] : sources_)
      words.insert(words.end(), {flag_for(name), fmt::format("{}={}", name, source)});
    if (sharding_.shards > 0) {
      words.insert(words.end(), {"--write-shards", std::to_string(sharding_.shards), "--shard-by",
                                 sharding_.random ? "@random" : sharding_.calculated_from});
      if (sharding_.column != WriteSharding().column && sharding_.column != new_partition_key_)
        words.insert(words.end(), {"--shard-column", sharding_.column});
    }
    for (const auto& [name, unit] :
         {std::pair<std::string, Duration>("s", 1s), {"ms", 1ms}, {"us", 1us}, {"ns", 1ns}}) {
      if (options_.time_unit == unit) words.insert(words.end(), {"--time-unit", name});
    }
    if (const auto* sink = std::get_if<DynamoDbSinkOptions>(&options_.via_sink)) add_storage_flags(*sink, words);
    return words;
  }

 private:
  std::string path_of(size_t slot, const std::string& name) const {
    const std::string& given = options_.fields.contains(name) ? options_.fields.at(name) : name;
    const std::set<std::string>& found = fields_.finder.sources(slot);
    // For an array's element, what is found is only the array.
    const bool is_whole = found.empty() || is_via_sink(options_) || ElementPath::parse(given);
    return is_whole ? given : *found.begin();
  }

  std::string source_of(size_t slot, const std::string& name) const {
    return sources_.contains(name) ? sources_.at(name) : path_of(slot, name);
  }

  /// A key or a filled attribute goes by its name, and any other field by its path.
  std::string shard_source(const KeyChange& change) const {
    const CandidateColumn& column = *change.column;
    const bool has_name = model_.service == Service::keyspaces || sources_.contains(column.name) ||
                          (model_.is_table_key(column.slot) && change.key_schema > 0) ||
                          std::ranges::contains(model_.key_schemas.front().sort_key, column.slot);
    return has_name ? column.name : path_of(column.slot, column.name);
  }

  static std::string as_template(const std::string& source) {
    constexpr std::string_view constant = "@const:";
    if (!source.starts_with(constant)) return source.contains('{') ? source : "{" + source + "}";
    std::string text;
    for (const char c : source.substr(constant.size())) text.append(c == '{' || c == '}' ? 2 : 1, c);
    return text;
  }

  std::string flag_for(const std::string& name) const {
    if (model_.service == Service::keyspaces) return "--column";
    const auto column =
        static_cast<size_t>(std::ranges::find(model_.columns, name, &cql::Column::name) - model_.columns.begin());
    const bool is_replaced = !new_partition_key_.empty() && column == model_.key_schemas.front().partition_key.front();
    return name == new_partition_key_ || (model_.is_table_key(column) && !is_replaced) ? "--key" : "--attribute";
  }

  static void add_storage_flags(const DynamoDbSinkOptions& sink, Words& words) {
    if (sink.merge) words.emplace_back("--merge");
    if (sink.origin == OriginForm::compact) words.insert(words.end(), {"--origin", "compact"});
    const ItemStoreOptions& store = sink.store;
    if (!store.bucket.empty()) words.insert(words.end(), {"--bucket", store.bucket});
    if (store.object_prefix != ItemStoreOptions().object_prefix)
      words.insert(words.end(), {"--prefix", store.object_prefix});
    if (store.compression == Compression::zstd) words.insert(words.end(), {"--compression", "zstd"});
    if (store.target_bytes != ItemSize::limit)
      words.insert(words.end(), {"--target-bytes", std::to_string(store.target_bytes)});
    for (const auto& [name, form] : store.forms)
      words.insert(words.end(), {"--form", fmt::format("{}={}", name, name_of(form))});
  }

  const TargetModel& model_;
  const Options& options_;
  const RequestFields& fields_;
  SinkSources sources_;
  WriteSharding sharding_;
  std::string new_partition_key_;
};

}  // namespace

std::vector<std::string> sink_flags(const TargetModel& model, const Options& options, const Collector& collector,
                                    std::span<const KeyChange> changes, const KeyChange* sharded) {
  SinkFlagWriter writer(model, options, collector);
  // The indexes come first, while the table's key still has its source.
  for (const KeyChange& change : changes | std::views::reverse) writer.apply(change, &change == sharded);
  return writer.words();
}

}  // namespace tailrace::keys
