#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/metric.hpp"

namespace tailrace {

/// Collects metrics whose names have one prefix, and which share some labels.
class MetricList {
 public:
  using Labels = decltype(Metric::labels);

  MetricList(std::string prefix, Labels shared) : prefix_(std::move(prefix)), shared_(std::move(shared)) {}

  /// A name that ends in `_total` is a counter's, and any other a gauge's.
  void add(std::string_view name, const char* help, auto value, Labels labels = {}) {
    labels.insert(shared_.begin(), shared_.end());
    const Metric::Kind kind = name.ends_with("_total") ? Metric::Kind::counter : Metric::Kind::gauge;
    metrics_.emplace_back(prefix_ + std::string(name), help, kind, std::move(labels), static_cast<double>(value));
  }
  std::vector<Metric> take() { return std::exchange(metrics_, {}); }

 private:
  std::string prefix_;
  Labels shared_;
  std::vector<Metric> metrics_;
};

}  // namespace tailrace
