#include "kernels/measure/gpu_rig.hpp"

#include <algorithm>
#include <chrono>
#include <span>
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
// The power cap takes a few tenths of a second to bring the clock down, or to let it back up.
constexpr PowerMeter::Duration kSettlingTime{600};
constexpr PowerMeter::Duration kMeteringTime{400};
constexpr double kLeadInUs = 2e4;
constexpr double kMostLeadInLaunches = 500;

void launch_repeatedly(Experiment& experiment, int launches) {
  for (int launch = 0; launch < launches; ++launch) {
    experiment.reset();
    experiment.launch();
  }
}

// An operation's kernels are those between two stamps.
std::vector<Timing> timed_launches(const std::vector<KernelRecord>& kernels, int launches) {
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
  if (inside || std::ssize(timings) != launches) {
    throw GpuError("CUPTI lost the launch's records.");
  }
  return timings;
}

// `stamps` holds every SM's before a launch, then every SM's after it. Each SM has its own cycle
// counter, so only an SM that got both stamps can tell. 0 if none did.
double clock_mhz(std::span<const ClockStamp> stamps) {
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

Timing median_timing(const std::vector<Timing>& timings) {
  std::vector<double> times;
  std::vector<double> clocks;
  for (const Timing& timing : timings) {
    times.push_back(timing.time_us);
    clocks.push_back(timing.clock_mhz);
  }
  Timing timing = timings.back();
  timing.time_us = median(times);
  timing.spread = spread(times);
  timing.clock_mhz = median(clocks);
  return timing;
}

}  // namespace

GpuRig::GpuRig() : device_(open_device()), flusher_(device_), meter_(pci_bus_id()) {}

std::unique_ptr<Experiment> GpuRig::set_up(const Case& next) {
  return std::visit([](const auto& operation) { return make_experiment(operation); },
                    next.operation);
}

// Both ways start with a launch that warms the cache, and tells how long the others will be.
Timing GpuRig::time(Experiment& experiment, const Conditions& conditions, int launches) {
  return conditions.sustained ? time_sustained(experiment, conditions, launches)
                              : time_bursts(experiment, conditions, launches);
}

Timing GpuRig::time_bursts(Experiment& experiment, const Conditions& conditions, int launches) {
  std::this_thread::sleep_until(recovered_at_);
  const double first_us = time_launches(experiment, conditions, 1, 0).front().time_us;
  const Microseconds rest{std::clamp(kRestFactor * first_us, kShortestRestUs, kLongestRestUs)};
  std::vector<Timing> timings;
  for (int launch = 0; launch < launches; ++launch) {
    std::this_thread::sleep_for(rest);
    timings.push_back(time_launches(experiment, conditions, 1, 0).front());
  }
  return median_timing(timings);
}

Timing GpuRig::time_sustained(Experiment& experiment, const Conditions& conditions, int launches) {
  const double first_us = time_launches(experiment, conditions, 1, 0).front().time_us;
  const int lead_in = static_cast<int>(std::clamp(kLeadInUs / first_us, 1.0, kMostLeadInLaunches));
  const std::optional<double> watts = meter_.mean_watts(kSettlingTime, kMeteringTime, [&] {
    synchronize();
    launch_repeatedly(experiment, lead_in);
  });
  // One trace takes them all, since a pause between two would let the clock rise.
  Timing timing = median_timing(time_launches(experiment, conditions, launches, lead_in));
  timing.watts = watts;
  recovered_at_ = std::chrono::steady_clock::now() + kSettlingTime;
  return timing;
}

std::vector<Timing> GpuRig::time_launches(Experiment& experiment, const Conditions& conditions,
                                          int launches, int lead_in) {
  const std::size_t stamps_each = 2 * static_cast<std::size_t>(device_.sm_count);
  const auto bytes = static_cast<std::int64_t>(stamps_each * sizeof(ClockStamp)) * launches;
  if (stamps_.bytes() != bytes) {
    stamps_ = Buffer(bytes);
  }
  stamps_.clear();
  const auto queue_launches = [&] {
    ClockStamp* before = stamps_.data<ClockStamp>();
    for (int launch = 0; launch < launches; ++launch, before += stamps_each) {
      launch_repeatedly(experiment, lead_in);
      experiment.reset();
      if (conditions.cold) {
        flusher_.flush();
      }
      if (lead_in == 0) {
        hold_stream(kHoldUs);
      }
      stamp_clocks(before, device_.sm_count);
      experiment.launch();
      stamp_clocks(before + device_.sm_count, device_.sm_count);
    }
  };
  std::vector<Timing> timings = timed_launches(trace_kernels(queue_launches), launches);
  const std::vector<ClockStamp> stamped = stamps_.read<ClockStamp>();
  for (std::size_t launch = 0; launch < timings.size(); ++launch) {
    timings[launch].clock_mhz =
        clock_mhz(std::span(stamped).subspan(launch * stamps_each, stamps_each));
  }
  return timings;
}

}  // namespace tilesim::gpu
