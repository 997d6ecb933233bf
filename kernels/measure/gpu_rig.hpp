#pragma once

#include <chrono>
#include <vector>

#include "kernels/measure/campaign.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/conditioning.hpp"
#include "kernels/runtime/power_meter.hpp"

namespace tilesim::gpu {

// Runs cases on the first visible GPU.
class GpuRig final : public Rig {
 public:
  GpuRig();

  const DeviceFacts& device() const override { return device_; }
  std::unique_ptr<Experiment> set_up(const Case& next) override;
  Timing time(Experiment& experiment, const Conditions& conditions, int launches) override;

 private:
  // Each launch comes straight after `lead_in` others.
  std::vector<Timing> time_launches(Experiment& experiment, const Conditions& conditions,
                                    int launches, int lead_in);
  Timing time_bursts(Experiment& experiment, const Conditions& conditions, int launches);
  Timing time_sustained(Experiment& experiment, const Conditions& conditions, int launches);

  DeviceFacts device_;
  CacheFlusher flusher_;
  PowerMeter meter_;
  // Kept between launches, so that no allocation comes between two of them.
  Buffer stamps_;
  // When the clock will have recovered from the last sustained case.
  std::chrono::steady_clock::time_point recovered_at_{};
};

}  // namespace tilesim::gpu
