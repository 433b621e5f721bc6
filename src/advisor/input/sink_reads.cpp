#include "advisor/input/sink_reads.hpp"

#include <algorithm>

#include "advisor/request_fields.hpp"
#include "advisor/sink_layout.hpp"
#include "aws/cql/value.hpp"
#include "aws/dynamodb/item_size.hpp"
#include "tables/sinks/dynamodb/item_mapping.hpp"
#include "tables/write_shards/rule.hpp"

namespace tailrace::keys {

SinkReads::SinkReads(const TargetModel& model, const Options& options)
    : model_(model), sharding_(sharding_of_sink(options)), sharded_column_(sharded_column(model, options)) {
  for (const cql::Column& column : model.columns) names_.push_back(column.name);
  shard_source_ = static_cast<size_t>(std::ranges::find(names_, sharding_.calculated_from) - names_.begin());
  if (shard_source_ == names_.size()) names_.push_back(sharding_.calculated_from);
  const SinkSources given = sink_sources(options);
  for (size_t i = 0; i < names_.size(); ++i) {
    std::string& name = names_[i];
    sinks::ValueSource source = given.contains(name)   ? sinks::ValueSource::parse(given.at(name))
                                : i == sharded_column_ ? sinks::ValueSource::field(sinks::name_without_shard(name))
                                                       : sinks::ValueSource::field(name);
    // A read is no record, so it cannot give what comes from one.
    if (std::ranges::any_of(source.terms, &sinks::SourceTerm::is_built_in) && !source.uses("@partitionKey"))
      source = sinks::ValueSource::field(name);
    readers_.emplace_back(sources_.emplace_back(std::move(source)), finder_, options.time_unit);
    if (model.service == Service::keyspaces && i < model.columns.size()) name = field_for(model.columns[i], options);
  }
}

std::optional<uint32_t> SinkReads::shard_of(const Field& value) const {
  if (sharding_.random || !value.is_scalar()) return std::nullopt;
  std::string bytes;
  if (model_.service == Service::keyspaces) {
    if (!cql::encode(model_.columns[shard_source_].type.kind, value.text, bytes)) return std::nullopt;
  } else {
    const std::optional<Decimal> number =
        model_.is_number_key(shard_source_) ? dynamodb::parse_decimal(value.text) : std::nullopt;
    bytes = number ? number->plain_text() : value.text;
  }
  return calculated_shard(bytes, sharding_.shards);
}

void SinkReads::read(const Row& row, const Record& record, Time time,
                     const std::function<void(const Operation&)>& take) {
  const Values found = finder_.find_in(row);
  key_.fields.clear();
  for (size_t i = 0; i < readers_.size(); ++i) {
    const Field& value = readers_[i].read(found, {group_, &record});
    key_.fields.emplace_back(names_[i], value.text, value.is_scalar() ? value.form : Field::Form::absent);
  }
  Operation read{.item = {&key_}, .time = time, .effect = Effect::none, .is_read = true};
  const bool is_appended = model_.service == Service::dynamodb;
  // As in Collector, it goes to the first of the keys that it has.
  const auto is_given = [&](size_t column) {
    return key_.fields[column].has_value() || (!is_appended && column == sharded_column_);
  };
  const auto key = std::ranges::find_if(
      model_.key_schemas, [&](const KeySchema& each) { return std::ranges::all_of(each.partition_key, is_given); });
  if (!sharded_column_ || key == model_.key_schemas.end() ||
      !std::ranges::contains(key->partition_key, *sharded_column_))
    return take(read);
  Field& holder = key_.fields[*sharded_column_];
  const std::string unsharded(holder.text);
  const std::optional<uint32_t> only = shard_of(key_.fields[shard_source_]);
  for (uint32_t shard = only.value_or(0); shard <= only.value_or(sharding_.shards - 1); ++shard) {
    const std::string text = is_appended ? write_shards::key_with_shard(unsharded, shard) : std::to_string(shard);
    holder = {holder.name, text, Field::Form::string};
    take(read);
    read.is_copy = true;
  }
}

}  // namespace tailrace::keys
