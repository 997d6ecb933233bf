#include "kernels/measure/gpu_rig.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "kernels/atomic/atomic_experiment.hpp"
#include "kernels/attention/attention_experiment.hpp"
#include "kernels/gemm/gemm_experiment.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/error.hpp"
#include "kernels/runtime/kernel_trace.hpp"
#include "kernels/runtime/statistics.hpp"

namespace tilesim::gpu {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

// Long enough for the host to queue the stamps and the operation behind it.
constexpr int kHoldUs = 150;
// Between bursts the GPU rests for this many times the operation's length, within limits.
constexpr double kRestFactor = 10;
constexpr double kShortestRestUs = 1e3;
constexpr double kLongestRestUs = 2e5;
// The power cap takes about a tenth of a second to bring the clock down.
constexpr Microseconds kHeatingTime{5e5};
constexpr double kLeadInUs = 2e4;
constexpr double kMostLeadInLaunches = 500;

void launch_repeatedly(Experiment& experiment, int launches) {
  for (int launch = 0; launch < launches; ++launch) {
    experiment.reset();
    experiment.launch();
  }
}

void heat(Experiment& experiment, int batch) {
  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::steady_clock::now() - start < kHeatingTime) {
    launch_repeatedly(experiment, batch);
    synchronize();
  }
}

// The operation's kernels are those between the two stamps.
Timing summarize(const std::vector<KernelRecord>& kernels) {
  Timing timing;
  double longest_ns = 0;
  bool inside = false;
  for (const KernelRecord& kernel : kernels) {
    if (kernel.name.find(kStampKernelName) != std::string::npos) {
      inside = !inside;
    } else if (inside) {
      timing.time_us += kernel.duration_ns() / 1000;
      if (kernel.duration_ns() > longest_ns) {
        longest_ns = kernel.duration_ns();
        timing.kernel_name = kernel.name;
        timing.registers = kernel.registers;
        timing.smem_bytes = kernel.smem_bytes;
        timing.blocks = kernel.blocks;
      }
    }
  }
  if (inside || longest_ns == 0) {
    throw GpuError("CUPTI lost the launch's records.");
  }
  return timing;
}

}  // namespace

GpuRig::GpuRig()
    : device_(open_device()),
      flusher_(device_),
      stamps_(std::int64_t{2 * sizeof(ClockStamp)} * device_.sm_count) {}

std::unique_ptr<Experiment> GpuRig::set_up(const Case& next) {
  return std::visit([](const auto& operation) { return make_experiment(operation); },
                    next.operation);
}

Timing GpuRig::time(Experiment& experiment, const Conditions& conditions, int launches) {
  // This launch also warms the cache, and tells how long the others will be.
  Timing timing = time_one_launch(experiment, conditions, 0);
  const Microseconds rest{
      std::clamp(kRestFactor * timing.time_us, kShortestRestUs, kLongestRestUs)};
  int lead_in = 0;
  if (conditions.sustained) {
    lead_in = static_cast<int>(std::clamp(kLeadInUs / timing.time_us, 1.0, kMostLeadInLaunches));
    heat(experiment, lead_in);
  }
  std::vector<double> times;
  std::vector<double> clocks;
  for (int launch = 0; launch < launches; ++launch) {
    if (!conditions.sustained) {
      std::this_thread::sleep_for(rest);
    }
    timing = time_one_launch(experiment, conditions, lead_in);
    times.push_back(timing.time_us);
    clocks.push_back(clock_mhz());
  }
  if (conditions.sustained) {
    // The next row must not inherit the lowered clock.
    std::this_thread::sleep_for(kHeatingTime);
  }
  timing.time_us = median(times);
  timing.spread = spread(times);
  timing.clock_mhz = median(clocks);
  return timing;
}

Timing GpuRig::time_one_launch(Experiment& experiment, const Conditions& conditions,
                               int lead_in) const {
  stamps_.clear();
  return summarize(trace_kernels([&] {
    launch_repeatedly(experiment, lead_in);
    experiment.reset();
    if (conditions.cold) {
      flusher_.flush();
    }
    if (lead_in == 0) {
      hold_stream(kHoldUs);
    }
    stamp_clocks(stamps_.data<ClockStamp>(), device_.sm_count);
    experiment.launch();
    stamp_clocks(stamps_.data<ClockStamp>() + device_.sm_count, device_.sm_count);
  }));
}

// Each SM has its own cycle counter, so only an SM that got both stamps can tell. 0 if none did.
double GpuRig::clock_mhz() const {
  const std::vector<ClockStamp> stamps = stamps_.read<ClockStamp>();
  const std::size_t sms = stamps.size() / 2;
  std::vector<double> clocks;
  for (std::size_t sm = 0; sm < sms; ++sm) {
    const ClockStamp& before = stamps[sm];
    const ClockStamp& after = stamps[sms + sm];
    if (before.ns > 0 && after.ns > before.ns) {
      clocks.push_back(1000 * static_cast<double>(after.cycles - before.cycles) /
                       static_cast<double>(after.ns - before.ns));
    }
  }
  return clocks.empty() ? 0 : mean(clocks);
}

}  // namespace tilesim::gpu
