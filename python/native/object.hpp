// Python's objects in C++. All of this needs the GIL.
//
// The extension uses CPython's stable ABI directly, so that one wheel serves 3.11 and every later version. nanobind has
// that ABI only from 3.12 on, and pybind11 not at all.
#pragma once

#include <chrono>
#include <concepts>
#include <initializer_list>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <Python.h>

#include "tailrace/position.hpp"

namespace tailrace::python {

/// Thrown when Python's own exception has been set.
struct PythonError {};

/// One reference to an object.
class Object {
 public:
  /// Takes over the result of a call to Python's API, and throws if that call failed.
  explicit Object(PyObject* owned) : object_(owned) {
    if (owned == nullptr) throw PythonError();
  }
  static Object borrow(PyObject* object) { return Object(Py_XNewRef(object)); }
  static Object none() { return borrow(Py_None); }

  Object(const Object& other) : object_(Py_XNewRef(other.object_)) {}
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() { Py_XDECREF(object_); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  bool is_none() const { return object_ == Py_None; }

  /// An entry of a dict, or an element of a tuple.
  Object operator[](const char* key) const { return Object(PyMapping_GetItemString(object_, key)); }
  Object at(Py_ssize_t index) const { return Object(PySequence_GetItem(object_, index)); }

 private:
  PyObject* object_;
};

inline void check(int status) {
  if (status < 0) throw PythonError();
}

// From C++ to Python.

struct Bytes {
  std::string_view bytes;
};

inline Object to_python(Object object) { return object; }
Object to_python(Bytes bytes);
/// What is not UTF-8 is kept, as Python keeps it in a file's name.
Object to_python(std::string_view text);
Object to_python(std::chrono::milliseconds duration);
Object to_python(Timestamp time);
Object to_python(const Position& position);
Object to_python(const PreparedCheckpoint& prepared);

template <class Number>
  requires std::is_arithmetic_v<Number>
Object to_python(Number number) {
  if constexpr (std::same_as<Number, bool>) {
    return Object(PyBool_FromLong(number));
  } else if constexpr (std::floating_point<Number>) {
    return Object(PyFloat_FromDouble(number));
  } else {
    return Object(PyLong_FromLongLong(static_cast<long long>(number)));
  }
}

template <class Value>
Object to_python(const std::optional<Value>& value) {
  return value ? to_python(*value) : Object::none();
}

template <std::ranges::sized_range Range>
Object list_of(const Range& values, const auto& convert) {
  Object list(PyList_New(static_cast<Py_ssize_t>(std::ranges::size(values))));
  Py_ssize_t index = 0;
  for (const auto& value : values) check(PyList_SetItem(list.get(), index++, to_python(convert(value)).release()));
  return list;
}

Object tuple_of(const auto&... values) { return Object(PyTuple_Pack(sizeof...(values), to_python(values).get()...)); }

struct Field {
  Field(const char* field_name, const auto& given) : name(field_name), value(to_python(given)) {}

  const char* name;
  Object value;
};

/// Imports `tailrace._values`, once, for `make`.
void import_values();
/// Calls a class or function of that module with these keywords.
Object make(const char* name, std::initializer_list<Field> fields);

// From Python to C++. The Python layer has checked the types, so a wrong one gets only a plain TypeError.

void read(const Object& object, bool& value);
void read(const Object& object, int64_t& value);
void read(const Object& object, double& value);
/// Takes `str` or `bytes`.
void read(const Object& object, std::string& value);
/// Takes milliseconds.
void read(const Object& object, Timestamp& value);
/// Takes a tuple of its two numbers.
void read(const Object& object, Position& value);

template <class Value>
Value as(const Object& object);

template <class Value>
void read(const Object& object, std::optional<Value>& value) {
  if (!object.is_none()) value = as<Value>(object);
}

template <class Value>
void read(const Object& object, std::vector<Value>& values) {
  const Object list(PySequence_List(object.get()));
  for (Py_ssize_t index = 0; index < PyList_Size(list.get()); ++index) values.push_back(as<Value>(list.at(index)));
}

template <class Value, class Less>
void read(const Object& object, std::map<std::string, Value, Less>& values) {
  for (const Object& entry : as<std::vector<Object>>(Object(PyMapping_Items(object.get()))))
    values.emplace(as<std::string>(entry.at(0)), as<Value>(entry.at(1)));
}

template <class Value>
Value as(const Object& object) {
  if constexpr (std::same_as<Value, Object>) {
    return object;
  } else {
    Value value{};
    read(object, value);
    return value;
  }
}

}  // namespace tailrace::python
