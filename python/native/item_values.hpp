// A value passes as None, bool, str, bytes, list or dict, or as a tuple of DynamoDB's tag and the content:
// ("N", "1.5"), ("SS", ["a"]), ("NS", ["1"]) or ("BS", [b"a"]). The Python layer has bounded its depth.
#pragma once

#include "object.hpp"
#include "tailrace/item.hpp"

namespace tailrace::python {

Item item_of(const Object& object);
Object item_object(const Item& item);

}  // namespace tailrace::python
