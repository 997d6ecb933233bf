#pragma once

#include <vector>

#include "sim/engine/run_context.hpp"

namespace tilesim {

// The host, as it copies tensors before and after launches.
class Host {
 public:
  explicit Host(RunContext& context) : context_(context) {}

  // Both return when the launch's copies are over.
  Time write_inputs(const Launch& launch, Time now) { return copy(launch.host_writes, false, now); }
  Time read_outputs(const Launch& launch, Time now) { return copy(launch.host_reads, true, now); }

 private:
  Time copy(const std::vector<TensorId>& tensors, bool reads, Time now);

  RunContext& context_;
};

}  // namespace tilesim
