#include "kernels/measure/gpu_rig.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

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
// The cap holds the mean power of the last second, by swinging the clock by up to a quarter within
// it. So only the mean of a whole second is steady.
constexpr PowerMeter::Duration kCapPeriod{1000};
constexpr PowerMeter::Duration kSettlingTime{300};
constexpr PowerMeter::Duration kRecoveryTime{600};
constexpr double kLeadInUs = 2e4;
constexpr double kMostLeadInLaunches = 500;

void launch_repeatedly(Experiment& experiment, int launches) {
  for (int launch = 0; launch < launches; ++launch) {
    experiment.reset();
    experiment.launch();
  }
}

// An operation's kernels are those between two stamps.
std::vector<Timing> timed_launches(const std::vector<KernelRecord>& kernels, std::size_t launches) {
  std::vector<Timing> timings;
  Timing timing;
  double longest_ns = 0;
  bool inside = false;
  for (const KernelRecord& kernel : kernels) {
    if (kernel.name.find(kStampKernelName) != std::string::npos) {
      if (longest_ns > 0) {
        timings.push_back(std::exchange(timing, {}));
      }
      longest_ns = 0;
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
  if (inside || timings.size() != launches) {
    throw GpuError("CUPTI lost the launch's records.");
  }
  return timings;
}

// Each SM has its own cycle counter, so only an SM that got both stamps can tell. 0 if none did.
double clock_mhz(const std::vector<ClockStamp>& stamps) {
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

Timing summary(const std::vector<Timing>& timings, double (*typical)(const std::vector<double>&)) {
  std::vector<double> times;
  std::vector<double> clocks;
  for (const Timing& timing : timings) {
    times.push_back(timing.time_us);
    clocks.push_back(timing.clock_mhz);
  }
  Timing timing = timings.back();
  timing.time_us = typical(times);
  timing.spread = spread(times);
  timing.clock_mhz = typical(clocks);
  return timing;
}

}  // namespace

GpuRig::GpuRig()
    : device_(open_device()),
      flusher_(device_),
      meter_(pci_bus_id()),
      stamps_(std::int64_t{2 * sizeof(ClockStamp)} * device_.sm_count) {}

std::unique_ptr<Experiment> GpuRig::set_up(const Case& next) {
  return std::visit([](const auto& operation) { return make_experiment(operation); },
                    next.operation);
}

// Both ways start with a launch that warms the cache, and tells how long the others will be.
Timing GpuRig::time(Experiment& experiment, const Conditions& conditions, int launches) {
  return conditions.sustained ? time_sustained(experiment, conditions)
                              : time_bursts(experiment, conditions, launches);
}

Timing GpuRig::time_bursts(Experiment& experiment, const Conditions& conditions,
                           int launches) const {
  std::this_thread::sleep_until(recovered_at_);
  const double first_us = time_one_launch(experiment, conditions).time_us;
  const Microseconds rest{std::clamp(kRestFactor * first_us, kShortestRestUs, kLongestRestUs)};
  std::vector<Timing> timings;
  for (int launch = 0; launch < launches; ++launch) {
    std::this_thread::sleep_for(rest);
    timings.push_back(time_one_launch(experiment, conditions));
  }
  return summary(timings, median);
}

Timing GpuRig::time_sustained(Experiment& experiment, const Conditions& conditions) {
  const double first_us = time_one_launch(experiment, conditions).time_us;
  const int lead_in = static_cast<int>(std::clamp(kLeadInUs / first_us, 1.0, kMostLeadInLaunches));
  for (const auto start = HostClock::now(); HostClock::now() - start < kSettlingTime;) {
    synchronize();
    queue_launch(experiment, conditions, lead_in);
  }
  // Each round reads the stamps of the round before, and leaves the GPU busy for the meter.
  std::vector<double> clocks;
  std::optional<double> watts;
  synchronize();
  const std::vector<KernelRecord> kernels = trace_kernels([&] {
    watts = meter_.mean_watts({}, kCapPeriod, [&] {
      clocks.push_back(clock_mhz(stamps_.read<ClockStamp>()));
      queue_launch(experiment, conditions, lead_in);
    });
  });
  Timing timing = summary(timed_launches(kernels, clocks.size()), trimmed_mean);
  timing.clock_mhz = mean(clocks);
  timing.watts = watts;
  recovered_at_ = HostClock::now() + kRecoveryTime;
  return timing;
}

Timing GpuRig::time_one_launch(Experiment& experiment, const Conditions& conditions) const {
  Timing timing =
      timed_launches(trace_kernels([&] { queue_launch(experiment, conditions, 0); }), 1).front();
  timing.clock_mhz = clock_mhz(stamps_.read<ClockStamp>());
  return timing;
}

void GpuRig::queue_launch(Experiment& experiment, const Conditions& conditions, int lead_in) const {
  stamps_.clear();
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
}

}  // namespace tilesim::gpu
