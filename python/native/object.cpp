#include "object.hpp"

#include <unistd.h>

namespace tailrace::python {
namespace {

PyObject* values_module = nullptr;

/// A daemon thread that asks for the GIL while the interpreter exits is ended by unwinding its stack, and any Python
/// code may ask. Our destructors would then free objects without the GIL. So the thread sleeps here instead, until the
/// process is gone, as CPython itself has it do from 3.14 on. Nothing else is ever thrown through Python's frames.
PyObject* call_python(PyObject* callable, PyObject* arguments, PyObject* keywords) {
  try {
    return PyObject_Call(callable, arguments, keywords);
  } catch (...) {
    for (;;) ::pause();
  }
}

template <class Number>
Number checked(Number number) {
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return number;
}

}  // namespace

void import_values() { values_module = Object(PyImport_ImportModule("tailrace._values")).release(); }

Object make(const char* name, std::initializer_list<Field> fields) {
  const Object callable(PyObject_GetAttrString(values_module, name));
  const Object keywords(PyDict_New());
  for (const Field& field : fields) check(PyDict_SetItemString(keywords.get(), field.name, field.value.get()));
  return Object(call_python(callable.get(), tuple_of().get(), keywords.get()));
}

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): it does not recognise `ssize`.
Object to_python(Bytes bytes) { return Object(PyBytes_FromStringAndSize(bytes.bytes.data(), std::ssize(bytes.bytes))); }

Object to_python(std::string_view text) {
  return Object(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

Object to_python(std::chrono::milliseconds duration) { return make("timedelta", {{"milliseconds", duration.count()}}); }

Object to_python(Timestamp time) { return make("time_from_millis", {{"millis", time.time_since_epoch().count()}}); }

Object to_python(const Position& position) {
  return make("Position", {{"sequence_number", position.sequence_number()},
                           {"sub_sequence_number", position.sub_sequence_number()}});
}

Object to_python(const PreparedCheckpoint& prepared) {
  return make("PreparedCheckpoint", {{"position", prepared.position}, {"state", Bytes{prepared.state}}});
}

void read(const Object& object, bool& value) { value = checked(PyObject_IsTrue(object.get())) != 0; }

void read(const Object& object, int64_t& value) { value = checked(PyLong_AsLongLong(object.get())); }

void read(const Object& object, double& value) { value = checked(PyFloat_AsDouble(object.get())); }

void read(const Object& object, std::string& value) {
  const Object bytes = PyBytes_Check(object.get()) ? object : Object(PyUnicode_AsUTF8String(object.get()));
  value.assign(PyBytes_AsString(bytes.get()), static_cast<size_t>(PyBytes_Size(bytes.get())));
}

void read(const Object& object, Timestamp& value) { value = Timestamp(std::chrono::milliseconds(as<int64_t>(object))); }

void read(const Object& object, Position& value) {
  value = Position(as<std::string>(object.at(0)), as<int64_t>(object.at(1)));
}

}  // namespace tailrace::python
