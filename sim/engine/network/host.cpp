#include "sim/engine/network/host.hpp"

namespace tilesim {

// Nothing else moves meanwhile, so shards need not be cut into pieces to share links fairly.
Time Host::copy(const std::vector<TensorId>& tensors, bool reads, Time now) {
  Time done = now;
  for (const TensorId tensor : tensors) {
    for (const auto& [memory, bytes] : context_.addresses.holdings(tensor, !reads)) {
      done = std::max(done, context_.memory.serve_host(memory, bytes, reads, now));
    }
  }
  return done;
}

}  // namespace tilesim
