#include "item_values.hpp"

#include <functional>

namespace tailrace::python {
namespace {

using Value = AttributeValue;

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

}  // namespace

Item item_of(const Object& object) {
  Item item;
  for (const auto& [name, value] : as<std::map<std::string, Object>>(object)) item.emplace(name, value_of(value));
  return item;
}

Object item_object(const Item& item) { return ValueToPython()(item); }

}  // namespace tailrace::python
