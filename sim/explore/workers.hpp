#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "sim/base/progress.hpp"

namespace tilesim {

// What the job that this process is running tells how far it is. Empty outside a job.
Progress progress_of_job();

struct Workers {
  // With one, jobs run in this process.
  int processes = 1;
  Progress progress = progress_of_job();
};

// Runs `job` for each index below `count` on forked processes, since SystemC cannot run on two
// threads. `receive` gets each result in this process, in any order; nothing if the worker died.
void run_jobs(const Workers& workers, std::size_t count,
              const std::function<std::string(std::size_t)>& job,
              const std::function<void(std::size_t, std::optional<std::string>)>& receive);

// The processors that this process may use.
int available_processors();

}  // namespace tilesim
