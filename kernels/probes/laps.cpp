#include "kernels/probes/laps.hpp"

#include <algorithm>

#include "kernels/runtime/error.hpp"

namespace tilesim::gpu {

Laps::Laps(const Buffer& buffer) : laps_(buffer.read<Lap>()) {
  std::erase_if(laps_, [](const Lap& lap) { return lap.end.ns == 0; });
  if (laps_.empty()) {
    throw GpuError("a probe did not get the SMs that it asked for. Run it on an idle GPU.");
  }
}

double Laps::mean_cycles() const {
  std::int64_t total = 0;
  for (const Lap& lap : laps_) {
    total += lap.end.cycles - lap.start.cycles;
  }
  return static_cast<double>(total) / count();
}

double Laps::mean_ns() const {
  std::int64_t total = 0;
  for (const Lap& lap : laps_) {
    total += lap.end.ns - lap.start.ns;
  }
  return static_cast<double>(total) / count();
}

double Laps::span_ns() const {
  std::int64_t first = laps_.front().start.ns;
  std::int64_t last = first;
  for (const Lap& lap : laps_) {
    first = std::min(first, lap.start.ns);
    last = std::max(last, lap.end.ns);
  }
  return static_cast<double>(last - first);
}

}  // namespace tilesim::gpu
