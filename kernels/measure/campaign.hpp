#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include "kernels/cases/case.hpp"
#include "kernels/cases/output_table.hpp"
#include "kernels/measure/experiment.hpp"
#include "kernels/runtime/device_facts.hpp"
#include "sim/table/table.hpp"

namespace tilesim::gpu {

struct Timing {
  double time_us = 0;
  double spread = 0;
  double clock_mhz = 0;
  // Of the board, while launches repeat.
  std::optional<double> watts{};
  // These describe the operation's longest kernel.
  std::string kernel_name{};
  int registers = 0;
  int smem_bytes = 0;
  std::int64_t blocks = 0;
};

// What a campaign needs of a GPU.
class Rig {
 public:
  virtual ~Rig() = default;

  virtual const DeviceFacts& device() const = 0;
  virtual std::unique_ptr<Experiment> set_up(const Case& next) = 0;
  virtual Timing time(Experiment& experiment, const Conditions& conditions, int launches) = 0;
};

struct Protocol {
  int checked_launches = 1;
  // With none, the results are only checked.
  int timed_launches = 0;
};

struct Tally {
  int ok = 0;
  int refused = 0;
  int wrong = 0;

  int exit_code() const;
};

// Runs every row, and writes it with its results as soon as it is done. Problems also go to `log`.
// A GpuError leaves the GPU unusable, so it ends the campaign once its row is written.
Tally run_campaign(Table cases, Rig& rig, const Protocol& protocol, OutputTable& output,
                   std::ostream& log);

}  // namespace tilesim::gpu
