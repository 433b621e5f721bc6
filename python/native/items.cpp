// ItemStore: its reads and writes. item_jobs.cpp has what goes over a whole table.
#include <algorithm>
#include <climits>

#include "calls.hpp"
#include "item_values.hpp"
#include "module.hpp"
#include "options.hpp"
#include "tailrace/item_report.hpp"

namespace tailrace::python {
namespace {

/// A request is a dict of its expressions, with their "names" and "values".
std::string text_of(const Object& request, const char* name) { return as<std::string>(request[name]); }
ExpressionNames names_of(const Object& request) { return as<ExpressionNames>(request["names"]); }

ItemCondition condition_of(const Object& request) {
  return {text_of(request, "condition"), names_of(request), item_of(request["values"])};
}

ItemProjection projection_of(const Object& request) { return {text_of(request, "projection"), names_of(request)}; }

std::optional<int> count_of(const Object& given) {
  return as<std::optional<int64_t>>(given).transform(
      [](int64_t count) { return static_cast<int>(std::clamp<int64_t>(count, INT_MIN, INT_MAX)); });
}

ItemSearch search_of(const Object& request) {
  using enum ItemSearch::Select;
  const std::string select = text_of(request, "select");
  return {.key_condition = text_of(request, "key_condition"),
          .filter = text_of(request, "filter"),
          .projection = text_of(request, "projection"),
          .names = names_of(request),
          .values = item_of(request["values"]),
          .index = text_of(request, "index"),
          .select = select == "COUNT"            ? count
                    : select == "ALL_ATTRIBUTES" ? all_attributes
                                                 : items,
          .limit = count_of(request["limit"]),
          .after = item_of(request["after"]),
          .descending = as<bool>(request["descending"]),
          .consistent = as<bool>(request["consistent"]),
          .segment = count_of(request["segment"]),
          .total_segments = count_of(request["total_segments"])};
}

Object item_or_none(const std::optional<Item>& item) { return to_python(item.transform(item_object)); }

Channel::Message give_item(std::optional<Item> found) {
  return [item = std::move(found)] { return item_or_none(item); };
}

Compression compression_named(const std::string& name) {
  if (name == "gzip") return Compression::gzip;
  if (name == "zstd") return Compression::zstd;
  throw Error(Errc::invalid_argument, "'" + name + "' is not a compression", "choose gzip or zstd");
}

/// An option that is None keeps the library's default.
template <class Given, class Option>
void set_if_given(Option& option, const Object& given) {
  if (!given.is_none()) option = static_cast<Option>(as<Given>(given));
}

Object open_store(const Object& given, const Handle<Channel>& log) {
  ItemStoreOptions options{.table = as<std::string>(given["table"]),
                           .bucket = as<std::string>(given["bucket"]),
                           .compression = compression_named(as<std::string>(given["compression"])),
                           .keep_replaced_parts = as<bool>(given["keep_replaced_parts"]),
                           .aws = aws_options_of(given["aws"]),
                           .log = log_to(log)};
  for (const auto& [attribute, form] : as<std::map<std::string, std::string>>(given["forms"]))
    options.forms.emplace(attribute, parse_item_form(form));
  set_if_given<std::string>(options.object_prefix, given["object_prefix"]);
  set_if_given<int64_t>(options.target_bytes, given["target_bytes"]);
  set_if_given<int64_t>(options.max_bytes, given["max_bytes"]);
  set_if_given<double>(options.warning_share, given["warning_share"]);
  set_if_given<double>(options.partition_write_units_per_second, given["partition_write_units_per_second"]);
  return handle_of(std::make_shared<ItemStore>(std::move(options)));
}

using Stop = Handle<std::stop_source>;

Object open_stop() { return handle_of(std::make_shared<std::stop_source>()); }

void request_stop(const Stop& stop) { stop->request_stop(); }

Object store_put(const Handle<ItemStore>& store, const Object& given, const Object& request, bool returns_old,
                 const Stop& stop) {
  return start_job([store, stop, returns_old, item = item_of(given), condition = condition_of(request)]() mutable {
    if (returns_old) return give_item(store->put_returning_old(std::move(item), condition, stop->get_token()));
    store->put(std::move(item), condition, stop->get_token());
    return nothing();
  });
}

Object store_update(const Handle<ItemStore>& store, const Object& given_key, const Object& request,
                    const std::string& returns, const Stop& stop) {
  ItemUpdate given{text_of(request, "update"), text_of(request, "condition"), names_of(request),
                   item_of(request["values"]), parse_return_values(returns)};
  return start_job([store, stop, key = item_of(given_key), update = std::move(given)] {
    return give_item(store->update(key, update, stop->get_token()).returned);
  });
}

Object store_remove(const Handle<ItemStore>& store, const Object& given_key, const Object& request, bool returns_old,
                    const Stop& stop) {
  return start_job([store, stop, returns_old, key = item_of(given_key), condition = condition_of(request)] {
    if (returns_old) return give_item(store->remove_returning_old(key, condition, stop->get_token()));
    store->remove(key, condition, stop->get_token());
    return nothing();
  });
}

/// Each write is a pair of an item or a key, and whether to remove it.
Object store_write_batch(const Handle<ItemStore>& store, const std::vector<Object>& given, const Stop& stop) {
  std::vector<ItemWrite> batch;
  batch.reserve(given.size());
  for (const Object& each : given) batch.push_back({item_of(each.at(0)), as<bool>(each.at(1))});
  return start_job([store, stop, writes = std::move(batch)]() mutable {
    store->write_batch(std::move(writes), stop->get_token());
    return nothing();
  });
}

Object store_get(const Handle<ItemStore>& store, const Object& given_key, const Object& request) {
  return start_job([store, key = item_of(given_key), projection = projection_of(request)] {
    return give_item(store->get_projected(key, projection));
  });
}

Object store_get_batch(const Handle<ItemStore>& store, const std::vector<Object>& given, const Object& request,
                       bool consistent) {
  std::vector<Item> wanted;
  wanted.reserve(given.size());
  for (const Object& key : given) wanted.push_back(item_of(key));
  return start_job(
      [store, consistent, keys = std::move(wanted), projection = projection_of(request)]() -> Channel::Message {
        return [items = store->get_batch(keys, projection, consistent)] { return list_of(items, item_or_none); };
      });
}

Object store_search(const Handle<ItemStore>& store, const Object& request, bool is_query) {
  return start_job([store, is_query, search = search_of(request)]() -> Channel::Message {
    return [page = is_query ? store->query(search) : store->scan(search)] {
      return tuple_of(list_of(page.items, item_object), page.count, page.scanned, item_object(page.last_key));
    };
  });
}

}  // namespace

void define_items(Module& module) {
  module.define<open_store>("open_store");
  module.define<open_stop>("open_stop");
  module.define<request_stop>("request_stop");
  module.define<store_put>("store_put");
  module.define<store_update>("store_update");
  module.define<store_remove>("store_remove");
  module.define<store_write_batch>("store_write_batch");
  module.define<store_get>("store_get");
  module.define<store_get_batch>("store_get_batch");
  module.define<store_search>("store_search");
}

}  // namespace tailrace::python
