#include "handle.hpp"

#include <unistd.h>

#include "tailrace/error.hpp"

namespace tailrace::python {
namespace {

/// A child of `fork` has a copy of the object, but none of its threads. To destroy it there would wait for ever for
/// those, or end the parent's connections. So only the process that made it touches it, and a child leaks it.
struct Owned {
  std::shared_ptr<void> object;
  pid_t process = ::getpid();

  bool is_inherited() const { return process != ::getpid(); }
};

Owned& owned_by(PyObject* capsule, const char* type) {
  void* owned = PyCapsule_GetPointer(capsule, type);
  if (owned == nullptr) throw PythonError();
  return *static_cast<Owned*>(owned);
}

void destroy(PyObject* capsule) {
  auto* owned = static_cast<Owned*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
  if (!owned->is_inherited()) delete owned;
}

}  // namespace

Object make_handle(std::shared_ptr<void> object, const char* type) {
  return Object(PyCapsule_New(new Owned{std::move(object)}, type, destroy));
}

std::shared_ptr<void> open_handle(const Object& handle, const char* type) {
  const Owned& owned = owned_by(handle.get(), type);
  if (owned.is_inherited()) throw Forked();
  if (!owned.object) throw Error(Errc::invalid_argument, "this object has been closed");
  return owned.object;
}

void check_not_inherited(const Object& handle) { open_handle(handle, PyCapsule_GetName(handle.get())); }

void release(const Object& handle) {
  Owned& owned = owned_by(handle.get(), PyCapsule_GetName(handle.get()));
  if (!owned.is_inherited()) owned.object = nullptr;
}

}  // namespace tailrace::python
