#pragma once

#include "kernels/measure/campaign.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/conditioning.hpp"

namespace tilesim::gpu {

// Runs cases on the first visible GPU.
class GpuRig final : public Rig {
 public:
  GpuRig();

  const DeviceFacts& device() const override { return device_; }
  std::unique_ptr<Experiment> set_up(const Case& next) override;
  Timing time(Experiment& experiment, const Conditions& conditions, int launches) override;

 private:
  Timing time_one_launch(Experiment& experiment, const Conditions& conditions, int lead_in) const;
  double clock_mhz() const;

  DeviceFacts device_;
  CacheFlusher flusher_;
  // Every SM's before the launch, then every SM's after it.
  Buffer stamps_;
};

}  // namespace tilesim::gpu
