// C++ objects in Python's hands.
#pragma once

#include <memory>
#include <typeinfo>

#include "object.hpp"

namespace tailrace::python {

/// Thrown when a handle is used in a child of the process that made it.
struct Forked {};

/// `type` must last for ever.
Object make_handle(std::shared_ptr<void> object, const char* type);
std::shared_ptr<void> open_handle(const Object& handle, const char* type);
/// Throws `Forked` in a child of the process that made the handle.
void check_not_inherited(const Object& handle);
/// Lets go of the object now, and not when the garbage collector comes to the handle. A second call does nothing.
void release(const Object& handle);

template <class Native>
Object handle_of(std::shared_ptr<Native> object) {
  return make_handle(std::move(object), typeid(Native).name());
}

/// A parameter that Python passes as a handle.
template <class Native>
struct Handle : std::shared_ptr<Native> {};

template <class Native>
void read(const Object& object, Handle<Native>& handle) {
  handle = {std::static_pointer_cast<Native>(open_handle(object, typeid(Native).name()))};
}

}  // namespace tailrace::python
