#pragma once

#include "admin/doctor/inventory.hpp"

namespace tailrace::doctor {

/// The part of a report that describes the resources. It has no checks, problems or notes yet.
Report report_on(const Inventory& inventory);

}  // namespace tailrace::doctor
