#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/cases/output_table.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/conditioning.hpp"
#include "kernels/runtime/device_facts.hpp"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {

inline constexpr std::int64_t kKiB = 1024;
inline constexpr std::int64_t kMiB = 1024 * kKiB;

enum class Unit {
  Count,
  Bytes,
  Ns,
  Cycles,
  Mhz,
  GbPerSecond,
  BytesPerCycle,
  FlopPerCycle,
  OpsPerCycle,
  Watts
};

// SM ids.
using SmList = std::vector<int>;

// What the probes share: the GPU, memory to exercise, and the table that takes their results.
class Bench {
 public:
  Bench(const DeviceFacts& facts, OutputTable& output);

  void report(const std::string& probe, double value, Unit unit, const std::string& method);

  // Takes over half of an SM's shared memory, so that no SM gets a second block.
  LaunchShape one_block_per_sm(int threads) const;

  const DeviceFacts device;
  const CacheFlusher flusher;
  // Random f16 values, many times the size of L2.
  const Buffer arena;
  const SmList all_sms;
  // Largest first. Empty on a GPU without clusters, which gives no way to find them.
  std::vector<SmList> gpcs;

 private:
  OutputTable& output_;
};

// Indexed by SM id: the SM's place in `sms`, or -1.
Buffer rank_table(const SmList& sms);

}  // namespace tilesim::gpu
