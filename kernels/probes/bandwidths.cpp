// Bandwidth of L2 and DRAM under ordinary loads and stores, and how much of L2 can be used.

#include <algorithm>

#include "kernels/probes/probes.hpp"
#include "kernels/probes/traffic.hpp"
#include "kernels/runtime/statistics.hpp"

namespace tilesim::gpu {
namespace {

constexpr std::int64_t kSliceStep = 64 * kKiB;
constexpr std::int64_t kBytesPerSm = 16 * kMiB;

std::int64_t slice_of(std::int64_t total_bytes, const SmList& sms, std::int64_t multiple) {
  const auto count = static_cast<std::int64_t>(sms.size());
  return std::max<std::int64_t>(total_bytes / count / multiple, 1) * multiple;
}

double gb_per_second(const Traffic& traffic, const Laps& laps) {
  return traffic.bytes_per_sm() * laps.count() / laps.span_ns();
}

double gb_per_second(const Bench& bench, const Traffic& traffic) {
  return gb_per_second(traffic, run_traffic_warm(bench, traffic));
}

double bytes_per_cycle(const Bench& bench, const Traffic& traffic) {
  const Laps laps = run_traffic_warm(bench, traffic);
  return traffic.bytes_per_sm() * laps.count() / laps.mean_cycles();
}

void probe_l2(Bench& bench, Move move, const std::string& name, const std::string& what) {
  const auto cached = [&](const SmList& sms) {
    const std::int64_t slice = slice_of(bench.device.l2_bytes / 3, sms, kSliceStep);
    return Traffic{.move = move,
                   .sms = sms,
                   .slice_bytes = slice,
                   .passes = static_cast<int>(1 + kBytesPerSm / slice)};
  };
  bench.report(name + "_one_sm", bytes_per_cycle(bench, cached({0})), Unit::BytesPerCycle,
               "One SM " + what);
  bench.report(name + "_two_sms", bytes_per_cycle(bench, cached({0, 1})), Unit::BytesPerCycle,
               "Each of the two SMs of a TPC " + what);
  if (!bench.gpcs.empty()) {
    bench.report(name + "_one_gpc", gb_per_second(bench, cached(bench.gpcs.front())),
                 Unit::GbPerSecond, "Each SM of the largest GPC " + what);
  }
  bench.report(name, gb_per_second(bench, cached(bench.all_sms)), Unit::GbPerSecond,
               "Until the largest GPC is done, every SM " + what);
}

// A far line is copied into the reader's half, so only its first read crosses between the halves.
double first_read_gb_per_second(const Bench& bench, const SmList& sms) {
  const Traffic traffic{.sms = sms,
                        .slice_bytes = slice_of(bench.device.l2_bytes / 3, sms, kSliceStep)};
  std::vector<double> samples;
  for (int repeat = 0; repeat < 7; ++repeat) {
    place_in_home_l2(bench, traffic.slice_bytes * static_cast<std::int64_t>(sms.size()));
    const Laps laps = run_traffic_once(bench, traffic);
    samples.push_back(traffic.bytes_per_sm() * laps.count() / laps.mean_ns());
  }
  return median(samples);
}

void probe_dram(Bench& bench) {
  const auto streamed = [&](Move move, const SmList& sms, std::int64_t bytes) {
    return Traffic{.move = move, .sms = sms, .slice_bytes = slice_of(bytes, sms, kSliceStep)};
  };
  const std::int64_t arena = bench.arena.bytes();
  bench.report("dram_read_bandwidth_one_sm",
               gb_per_second(bench, streamed(Move::Load, {0}, arena / 6)), Unit::GbPerSecond,
               "One SM streams with 64 KiB of loads in flight.");
  const Traffic reads = streamed(Move::Load, bench.all_sms, arena);
  const Laps read_laps = run_traffic_warm(bench, reads);
  bench.report("dram_read_bandwidth", gb_per_second(reads, read_laps), Unit::GbPerSecond,
               "Every SM streams with 64 KiB of loads in flight.");
  bench.report("clock_streaming", read_laps.clock_mhz(), Unit::Mhz,
               "SM cycles over time while every SM streams from DRAM.");
  bench.report("dram_write_bandwidth",
               gb_per_second(bench, streamed(Move::Store, bench.all_sms, arena)), Unit::GbPerSecond,
               "Every SM streams 16 B stores.");
  bench.report("dram_copy_bandwidth",
               2 * gb_per_second(bench, streamed(Move::Copy, bench.all_sms, arena / 2)),
               Unit::GbPerSecond, "Every SM copies; bytes read plus bytes written.");
}

// A launch for each pass keeps the SMs in step. Between passes each moves on by `rotation` slices.
double reread_gb_per_second(const Bench& bench, std::int64_t slice_bytes, int rotation) {
  constexpr int kSettlingPasses = 8;
  Traffic traffic{.sms = bench.all_sms, .slice_bytes = slice_bytes};
  std::vector<double> samples;
  for (int pass = 0; pass < kSettlingPasses + 7; ++pass) {
    std::ranges::rotate(traffic.sms, traffic.sms.begin() + rotation);
    const Laps laps = run_traffic_once(bench, traffic);
    if (pass >= kSettlingPasses) {
      samples.push_back(traffic.bytes_per_sm() * laps.count() / laps.mean_ns());
    }
  }
  return median(samples);
}

void probe_capacity(Bench& bench, const std::string& name, int rotation, const std::string& what) {
  constexpr int kSteps = 40;
  std::vector<double> footprints;
  std::vector<double> ns_per_byte;
  for (int step = 4; step <= kSteps; ++step) {
    const std::int64_t wanted = 2 * bench.device.l2_bytes * step / kSteps;
    const std::int64_t slice = slice_of(wanted, bench.all_sms, Traffic::kSliceMultiple);
    const double rate = reread_gb_per_second(bench, slice, rotation);
    footprints.push_back(static_cast<double>(slice * bench.device.sm_count));
    ns_per_byte.push_back(1 / rate);
    if (step % 4 == 0 && step <= 28) {
      bench.report("l2_sweep_" + name + "_" + std::to_string(200 * step / kSteps) + "_percent",
                   rate, Unit::GbPerSecond, "Rereading about this share of L2's size, " + what);
    }
  }
  const double threshold = (3 * std::ranges::min(ns_per_byte) + ns_per_byte.back()) / 4;
  std::size_t usable = ns_per_byte.size() - 1;
  while (usable > 0 && ns_per_byte[usable] > threshold) {
    --usable;
  }
  bench.report(
      "l2_usable_" + name, footprints[usable], Unit::Bytes,
      "Largest footprint reread within a quarter of the way from L2's time to DRAM's, " + what);
}

}  // namespace

void probe_bandwidths(Bench& bench) {
  probe_l2(bench, Move::Load, "l2_read_bandwidth", "rereads its own lines of L2 with 16 B loads.");
  probe_l2(bench, Move::AsyncCopy, "cp_async_bandwidth",
           "rereads its own lines of L2 with cp.async.");
  probe_l2(bench, Move::Store, "l2_write_bandwidth",
           "rewrites its own lines of L2 with 16 B stores.");
  bench.report("l2_half_far_bandwidth_one_sm", first_read_gb_per_second(bench, {0}),
               Unit::GbPerSecond, "One SM reads lines held only at home, so half are far.");
  bench.report("l2_half_far_bandwidth", first_read_gb_per_second(bench, bench.all_sms),
               Unit::GbPerSecond, "Every SM reads lines held only at home, so half are far.");
  probe_dram(bench);
  probe_capacity(bench, "private", 0, "each line by one SM.");
  probe_capacity(bench, "shared", bench.device.sm_count * 2 / 7, "each line by many SMs in turn.");
}

}  // namespace tilesim::gpu
