#include "sim/topology/atomic_spec.hpp"

namespace tilesim {

void declare_atomic_spec(Parameters& keys, AtomicSpec& atomics) {
  keys.optional("atomics.bandwidth", atomics.bandwidth,
                "Atomic updates at one cache or memory. Absent: as fast as writes");
  keys.optional("atomics.line_interval", atomics.line_interval,
                "The least time between two updates of a run of cached lines that share a slice");
  keys.optional("atomics.fence_latency", atomics.fence_latency,
                "A memory fence, once earlier writes have landed");
  keys.optional("atomics.ordered_cost", atomics.ordered_cost,
                "The time of an update with a memory order over a relaxed one's", {1, 100});
}

}  // namespace tilesim
