#include "kernels/probes/bench.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "kernels/runtime/error.hpp"
#include "kernels/runtime/random.hpp"

namespace tilesim::gpu {
namespace {

constexpr std::int64_t kArenaBytes = 1536 * kMiB;
constexpr std::size_t kSmIdLimit = 1024;
constexpr std::array kUnitNames{"",     "B",       "ns",         "cycles",   "MHz",
                                "GB/s", "B/cycle", "FLOP/cycle", "op/cycle", "W"};

SmList first_sms(int count) {
  SmList sms(static_cast<std::size_t>(count));
  std::iota(sms.begin(), sms.end(), 0);
  return sms;
}

}  // namespace

Bench::Bench(const DeviceFacts& facts, OutputTable& output)
    : device(facts),
      flusher(facts),
      arena(random_normal(Dtype::F16, kArenaBytes / 2, 1)),
      all_sms(first_sms(facts.sm_count)),
      output_(output) {
  output_.write({"gpu", "probe", "value", "unit", "method"});
}

void Bench::report(const std::string& probe, double value, Unit unit, const std::string& method) {
  if (!std::isfinite(value)) {
    throw GpuError("the probe " + probe + " measured nothing. Run it again on an idle GPU.");
  }
  output_.write({device.name, probe, format_number(value),
                 kUnitNames.at(static_cast<std::size_t>(unit)), method});
}

LaunchShape Bench::one_block_per_sm(int threads) const {
  return {.blocks = device.sm_count, .threads = threads, .smem_bytes = device.smem_per_sm / 2};
}

Buffer rank_table(const SmList& sms) {
  std::vector<int> ranks(kSmIdLimit, -1);
  for (std::size_t rank = 0; rank < sms.size(); ++rank) {
    ranks.at(static_cast<std::size_t>(sms[rank])) = static_cast<int>(rank);
  }
  return Buffer::holding(ranks);
}

}  // namespace tilesim::gpu
