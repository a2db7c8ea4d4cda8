// Which hardware counters give a list of metrics on a chip, and in how many passes. This is
// CUPTI's host API: it needs the chip's name, and no GPU.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/nvidia.h"

namespace kw::agent {

// Such as "GH100". This alone needs the GPU.
std::string chip_of(int device);

class MetricCatalog {
 public:
  // For PM sampling, it takes the GPU's image of the counters that are available to that.
  explicit MetricCatalog(const std::string& chip, const std::uint8_t* sampled_counters = nullptr);
  MetricCatalog(const MetricCatalog&) = delete;
  MetricCatalog& operator=(const MetricCatalog&) = delete;
  ~MetricCatalog();

  static std::vector<std::string> chips();

  // Base names, such as "dram__bytes_read". A full name adds a roll-up, such as ".sum".
  const std::map<std::string, CUpti_MetricType>& base_metrics() const { return base_metrics_; }
  bool has(const std::string& full_name) const;
  std::string description(const std::string& name) const;

  CUpti_Profiler_Host_Object* host() const { return host_; }

 private:
  CUpti_Profiler_Host_Object* host_ = nullptr;
  std::map<std::string, CUpti_MetricType> base_metrics_;
};

class MetricPlan {
 public:
  MetricPlan(const std::string& chip, const std::vector<std::string>& wanted,
             const std::uint8_t* sampled_counters = nullptr);

  // As they were asked for, even where this chip has another name for one.
  const std::vector<std::string>& metrics() const { return metrics_; }
  const std::vector<std::string>& unknown() const { return unknown_; }
  std::vector<const char*> metric_pointers() const;
  const std::vector<std::uint8_t>& config() const { return config_; }
  std::size_t passes() const { return passes_; }

  // One value for each of metrics(); NaN where the counters do not give one.
  std::vector<double> evaluate(const std::vector<std::uint8_t>& counter_data, std::size_t range = 0) const;

 private:
  MetricCatalog catalog_;
  std::vector<std::string> metrics_;
  std::vector<std::string> names_on_chip_;
  std::vector<std::string> unknown_;
  std::vector<std::uint8_t> config_;
  std::size_t passes_ = 0;
};

// CUPTI's parameter blocks begin with their size, by which it tells their versions apart.
#define KW_PARAMS(type) \
  type { .structSize = type##_STRUCT_SIZE }
// A library refuses a size that is newer than itself. Blocks that have grown since CUDA 12.6 end where they
// did then, whichever headers we are built with.
#define KW_PARAMS_UP_TO(type, last) \
  type { .structSize = CUPTI_PROFILER_STRUCT_SIZE(type, last) }

}  // namespace kw::agent
