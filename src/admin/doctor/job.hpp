#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"
#include "tailrace/dynamodb_sink.hpp"
#include "tailrace/keyspaces.hpp"
#include "tailrace/position.hpp"

namespace tailrace::doctor {

/// What a worker is going to do, as far as that decides which permissions it needs.
struct Job {
  /// Names, ARNs or KCL's identifiers.
  std::vector<std::string> streams;
  /// The leases are in KCL's multi-stream format.
  bool multi_stream = false;
  /// Empty for a plain reader.
  std::string application{};
  Start start{};
  Settings settings{};
  /// At most one of the two.
  std::optional<DynamoDbSinkOptions> dynamodb_sink{};
  std::optional<KeyspacesSinkOptions> keyspaces_sink{};

  bool has_application() const { return !application.empty(); }
  bool starts_at_latest() const { return start.kind == Start::Kind::latest; }
  bool uses_fan_out() const { return settings.retrieval_mode == RetrievalMode::fan_out; }
  bool publishes_metrics() const { return has_application() && settings.metrics_level != MetricsLevel::none; }
  std::string dead_letters() const {
    if (dynamodb_sink) return dynamodb_sink->dead_letters;
    return keyspaces_sink ? keyspaces_sink->dead_letters : "";
  }
};

}  // namespace tailrace::doctor
