#pragma once

#include <string>

#include "base/settings/settings.hpp"
#include "tailrace/doctor.hpp"

namespace tailrace::doctor {

/// Options that have been checked.
struct Job : JobOptions {
  Settings parsed_settings{};

  bool has_application() const { return !application.empty(); }
  bool starts_at_latest() const { return start.kind == Start::Kind::latest; }
  bool uses_fan_out() const { return parsed_settings.retrieval_mode == RetrievalMode::fan_out; }
  bool publishes_metrics() const { return has_application() && parsed_settings.metrics_level != MetricsLevel::none; }
  std::string dead_letters() const {
    if (dynamodb_sink) return dynamodb_sink->dead_letters;
    return keyspaces_sink ? keyspaces_sink->dead_letters : "";
  }
};

}  // namespace tailrace::doctor
