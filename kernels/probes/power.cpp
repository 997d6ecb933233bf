// The board's power: its limit, at rest, and under one kind of traffic at a time.

#include "kernels/probes/power.hpp"

#include <future>
#include <thread>

#include "kernels/probes/probes.hpp"
#include "kernels/probes/traffic.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/power_meter.hpp"

namespace tilesim::gpu {
namespace {

constexpr PowerMeter::Duration kSettlingTime{250};
constexpr PowerMeter::Duration kMeteringTime{400};
constexpr std::int64_t kBytesPerLaunch = 1'000'000 * kMiB;

const PowerMeter& meter() {
  static const PowerMeter shared(pci_bus_id());
  return shared;
}

std::optional<double> settled_watts() {
  return meter().mean_watts(kSettlingTime, kMeteringTime,
                            [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
}

void probe_reads(Bench& bench, const std::string& name, std::int64_t footprint,
                 const std::string& how) {
  const std::int64_t slice_bytes =
      footprint / bench.device.sm_count / Traffic::kSliceMultiple * Traffic::kSliceMultiple;
  const Traffic traffic{.move = Move::AsyncCopy,
                        .sms = bench.all_sms,
                        .slice_bytes = slice_bytes,
                        .passes = static_cast<int>(kBytesPerLaunch / footprint)};
  if (const std::optional<Laps> laps =
          report_power(bench, name, how, [&] { return run_traffic_once(bench, traffic); })) {
    bench.report("bandwidth_" + name, traffic.bytes_per_sm() * laps->count() / laps->span_ns(),
                 Unit::GbPerSecond, "Bytes over time " + how);
  }
}

}  // namespace

std::optional<Laps> report_power(Bench& bench, const std::string& name, const std::string& how,
                                 const std::function<Laps()>& launch) {
  if (!meter().watts()) {
    return std::nullopt;
  }
  std::future<std::optional<double>> metering = std::async(std::launch::async, settled_watts);
  std::optional<Laps> laps;
  while (metering.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    laps = launch();
  }
  const std::optional<double> watts = metering.get();
  if (!watts || !laps) {
    return std::nullopt;
  }
  bench.report("power_" + name, *watts, Unit::Watts, "The board's power " + how);
  bench.report("clock_" + name, laps->clock_mhz(), Unit::Mhz, "SM cycles over time " + how);
  return laps;
}

void probe_power(Bench& bench) {
  const std::optional<double> limit = meter().limit_watts();
  const std::optional<double> idle = settled_watts();
  if (!limit || !idle) {
    return;
  }
  bench.report("power_limit", *limit, Unit::Watts, "The limit that the driver enforces.");
  bench.report("power_idle", *idle, Unit::Watts,
               "The board's power with a context open and no kernel running.");
  probe_reads(bench, "l2_reads", bench.device.l2_bytes / 3,
              "while every SM copies its own lines of L2 to shared memory.");
  probe_reads(bench, "dram_reads", bench.arena.bytes(),
              "while every SM copies from DRAM to shared memory.");
}

}  // namespace tilesim::gpu
