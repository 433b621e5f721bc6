#pragma once

#include "tailrace/doctor.hpp"

namespace tailrace::cli {

void print_doctor_report(const doctor::Report& report);

}  // namespace tailrace::cli
