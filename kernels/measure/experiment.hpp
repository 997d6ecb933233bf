#pragma once

#include <optional>

namespace tilesim::gpu {

// One case, with its random inputs and its output on the GPU.
class Experiment {
 public:
  virtual ~Experiment() = default;

  // Fills what a launch must overwrite with values that cannot pass the check.
  virtual void poison() = 0;
  // Restores what a launch reads and changes. Never timed.
  virtual void reset() {}
  // Queues the operation's kernels, and no others.
  virtual void launch() = 0;

  // The largest error in the last launch's output. Infinite for a NaN.
  virtual double error() = 0;
  virtual double tolerance() const = 0;

  // Of the main kernel, in words a thread. Unknown for a library's.
  virtual std::optional<int> spills() const = 0;
};

}  // namespace tilesim::gpu
