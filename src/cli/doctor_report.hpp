#pragma once

#include "admin/doctor/report.hpp"

namespace tailrace::cli {

void print_doctor_report(const doctor::Report& report);
void print_doctor_report_as_json(const doctor::Report& report);

}  // namespace tailrace::cli
