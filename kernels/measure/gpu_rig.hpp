#pragma once

#include <chrono>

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
  using HostClock = std::chrono::steady_clock;

  Timing time_bursts(Experiment& experiment, const Conditions& conditions, int launches) const;
  Timing time_sustained(Experiment& experiment, const Conditions& conditions);
  Timing time_one_launch(Experiment& experiment, const Conditions& conditions) const;
  // One launch between two stamps, straight after `lead_in` others.
  void queue_launch(Experiment& experiment, const Conditions& conditions, int lead_in) const;

  DeviceFacts device_;
  CacheFlusher flusher_;
  PowerMeter meter_;
  // Every SM's before the launch, then every SM's after it.
  Buffer stamps_;
  // When the clock will have recovered from the last sustained case.
  HostClock::time_point recovered_at_{};
};

}  // namespace tilesim::gpu
