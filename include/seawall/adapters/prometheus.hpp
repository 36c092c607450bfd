// Exports `metrics` through prometheus-cpp. CMake target: seawall::prometheus.
//
//     const auto collector = std::make_shared<seawall::prometheus_collector>(metrics);
//     exposer.RegisterCollectable(collector);  // which holds it only weakly
#pragma once

#include <prometheus/client_metric.h>
#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>
#include <prometheus/metric_type.h>

#include <utility>
#include <vector>

#include "seawall/metrics.hpp"

namespace seawall {

/// Takes a snapshot for each scrape. Thread-safe. Give an endpoint only one, or its families would repeat.
class prometheus_collector final : public prometheus::Collectable {
 public:
  explicit prometheus_collector(metrics source) noexcept : source_(std::move(source)) {}

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override { return families(); }

 private:
  [[nodiscard]] std::vector<prometheus::MetricFamily> families() const;

  metrics source_;
};

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_PROMETHEUS
#include "seawall/adapters/prometheus.ipp"
#endif
