// ItemStore. A value passes as None, bool, str, bytes, list or dict, or as a tuple of DynamoDB's tag and the content:
// ("N", "1.5"), ("SS", ["a"]), ("NS", ["1"]) or ("BS", [b"a"]). The Python layer has bounded its depth.
#include "calls.hpp"
#include "module.hpp"
#include "options.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::python {
namespace {

using Value = AttributeValue;

Item item_of(const Object& object);

template <class Member>
std::vector<Member> set_of(const Object& members) {
  std::vector<Member> set;
  for (std::string& member : as<std::vector<std::string>>(members)) set.push_back({std::move(member)});
  return set;
}

Value tagged_value_of(const std::string& tag, const Object& content) {
  if (tag == "N") return Value::Number{as<std::string>(content)};
  if (tag == "NS") return set_of<Value::Number>(content);
  if (tag == "BS") return set_of<Value::Binary>(content);
  return as<Value::StringSet>(content);
}

Value value_of(const Object& object) {
  PyObject* given = object.get();
  if (object.is_none()) return Value::Null();
  if (PyBool_Check(given)) return as<bool>(object);
  if (PyUnicode_Check(given)) return as<std::string>(object);
  if (PyBytes_Check(given)) return Value::Binary{as<std::string>(object)};
  if (PyDict_Check(given)) return item_of(object);
  if (PyTuple_Check(given)) return tagged_value_of(as<std::string>(object.at(0)), object.at(1));
  Value::List list;
  for (const Object& element : as<std::vector<Object>>(object)) list.push_back(value_of(element));
  return list;
}

Item item_of(const Object& object) {
  Item item;
  for (const auto& [name, value] : as<std::map<std::string, Object>>(object)) item.emplace(name, value_of(value));
  return item;
}

struct ValueToPython {
  Object operator()(const Value& value) const { return std::visit(*this, value.variant()); }
  Object operator()(Value::Null /*null*/) const { return Object::none(); }
  Object operator()(bool flag) const { return to_python(flag); }
  Object operator()(const std::string& text) const { return to_python(text); }
  Object operator()(const Value::Number& number) const { return tuple_of("N", number.text); }
  Object operator()(const Value::Binary& binary) const { return to_python(Bytes{binary.bytes}); }
  Object operator()(const Value::StringSet& set) const { return tuple_of("SS", list_of(set, *this)); }
  Object operator()(const Value::NumberSet& set) const {
    return tuple_of("NS", list_of(set, std::mem_fn(&Value::Number::text)));
  }
  Object operator()(const Value::BinarySet& set) const { return tuple_of("BS", list_of(set, *this)); }
  Object operator()(const Value::List& list) const { return list_of(list, *this); }
  Object operator()(const Item& item) const {
    Object dict(PyDict_New());
    for (const auto& [name, value] : item)
      check(PyDict_SetItem(dict.get(), to_python(name).get(), (*this)(value).get()));
    return dict;
  }
};

ItemCondition condition_of(const Object& condition) {
  return {.expression = as<std::string>(condition.at(0)),
          .names = as<decltype(ItemCondition::names)>(condition.at(1)),
          .values = item_of(condition.at(2))};
}

ItemForm form_named(const std::string& name) {
  if (name == "inline") return ItemForm::inlined;
  if (name == "compressed") return ItemForm::compressed;
  if (name == "partitioned") return ItemForm::partitioned;
  if (name == "offloaded") return ItemForm::offloaded;
  throw Error(Errc::invalid_argument, "'" + name + "' is not a form",
              "choose inline, compressed, partitioned or offloaded");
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
    options.forms.emplace(attribute, form_named(form));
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

Object store_put(const Handle<ItemStore>& store, const Object& given, const Object& condition, const Stop& stop) {
  return start_job([store, stop, item = item_of(given), required = condition_of(condition)]() mutable {
    store->put(std::move(item), required, stop->get_token());
    return nothing();
  });
}

Object store_update(const Handle<ItemStore>& store, const Object& given_key, const std::string& attribute,
                    const Object& given, const Object& condition, const Stop& stop) {
  return start_job([store, stop, attribute, key = item_of(given_key), value = value_of(given),
                    required = condition_of(condition)]() mutable {
    store->update(key, attribute, std::move(value), required, stop->get_token());
    return nothing();
  });
}

Object store_remove(const Handle<ItemStore>& store, const Object& given_key, const Object& condition,
                    const Stop& stop) {
  return start_job([store, stop, key = item_of(given_key), required = condition_of(condition)] {
    store->remove(key, required, stop->get_token());
    return nothing();
  });
}

Object store_get(const Handle<ItemStore>& store, const Object& given_key, const std::vector<std::string>& attributes) {
  return start_job([store, key = item_of(given_key), attributes]() -> Channel::Message {
    return [item = store->get(key, attributes)] { return to_python(item.transform(ValueToPython())); };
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
  module.define<store_get>("store_get");
}

}  // namespace tailrace::python
