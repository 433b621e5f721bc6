#include "advisor/advice/sink_flags.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "advisor/input/sink_model.hpp"
#include "tailrace/item_report.hpp"

namespace tailrace::keys {
namespace {

using Words = std::vector<std::string>;

class SinkFlagWriter {
 public:
  SinkFlagWriter(const TargetModel& model, const Options& options, const Collector& collector)
      : model_(model), options_(options), fields_(collector.fields), sharding_(sharding_of_sink(options)) {
    const bool is_via_sink = options.via_sink.index() != 0;
    if (is_via_sink) sources_ = sink_sources(options);
    for (size_t column = 0; column < model.columns.size(); ++column) {
      const std::string& name = model.columns[column].name;
      const std::string path = is_via_sink ? name : path_of(column, name);
      // The sink finds a column or a key of the table however it is spelt, and converts it. An index's key it stores
      // under the name and with the type that the record has, unless it is given a source.
      const bool is_filled = model.service == Service::keyspaces || model.is_table_key(column);
      const Field::Form form = collector.input_notes.first_form(column);
      const bool has_other_type = model.columns[column].type.kind == cql::Kind::text
                                      ? form == Field::Form::number || form == Field::Form::boolean
                                      : form == Field::Form::string;
      if (is_filled ? normalize_name(path) != normalize_name(name) : path != name || has_other_type)
        sources_.emplace(name, path);
    }
  }

  void apply(const KeyChange& change, bool is_sharded_by_sink) {
    const std::string added = model_.apply(change).value_or(ChangedSchema{}).new_column;
    if (is_sharded_by_sink)
      sharding_ = {.shards = change.shards, .calculated_from = shard_source(change), .column = added};
    if (model_.service == Service::keyspaces) return;

    const size_t column = model_.key_schemas[change.key_schema].partition_key.back();
    const std::string& old_key = model_.columns[column].name;
    if (change.key_schema == 0) new_partition_key_ = added;
    if (change.kind == Candidate::Kind::added_column) {
      sources_[added] = as_template(source_of(column, old_key)) + "#" +
                        as_template(source_of(change.column->slot, change.column->name));
    } else if (is_sharded_by_sink) {
      sources_[added] = source_of(column, old_key);
    }
    if (change.key_schema == 0 && !is_in_an_index(column)) sources_.erase(old_key);
  }

  Words words() const {
    Words words;
    for (const auto& [name, source] : sources_) words.insert(words.end(), {flag_for(name), name + "=" + source});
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
    if (options_.fields.contains(name) && fields_.finder.sources(slot).empty()) return options_.fields.at(name);
    const std::set<std::string>& found = fields_.finder.sources(slot);
    return found.empty() ? name : *found.begin();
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

  bool is_in_an_index(size_t column) const {
    return std::ranges::any_of(model_.key_schemas | std::views::drop(1),
                               [&](const KeySchema& index) { return index.has_column(column); });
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
  std::map<std::string, std::string, std::less<>> sources_;
  WriteSharding sharding_;
  std::string new_partition_key_;
};

}  // namespace

WriteSharding sharding_of_sink(const Options& options) {
  if (const auto* sink = std::get_if<DynamoDbSinkOptions>(&options.via_sink)) return sink->sharding;
  if (const auto* sink = std::get_if<KeyspacesSinkOptions>(&options.via_sink)) return sink->sharding;
  return {};
}

bool is_sharded_by_sink(const TargetModel& model, size_t key_schema, const Options& options) {
  const WriteSharding sharding = sharding_of_sink(options);
  const auto holds_it = [&](const KeySchema& key) {
    return model.columns[key.partition_key.back()].name == sharding.column;
  };
  if (sharding.shards == 0) return false;
  return std::ranges::any_of(model.key_schemas, holds_it) ? holds_it(model.key_schemas[key_schema]) : key_schema == 0;
}

std::vector<std::string> sink_flags(const TargetModel& model, const Options& options, const Collector& collector,
                                    std::span<const KeyChange> changes, const KeyChange* sharded) {
  SinkFlagWriter writer(model, options, collector);
  // The indexes come first, while the table's key still has its source.
  for (const KeyChange& change : changes | std::views::reverse) writer.apply(change, &change == sharded);
  return writer.words();
}

}  // namespace tailrace::keys
