#pragma once

#include <memory>

#include "kernels/cases/case.hpp"
#include "kernels/measure/experiment.hpp"

namespace tilesim::gpu {

std::unique_ptr<Experiment> make_experiment(const AtomicCase& atomic);

}  // namespace tilesim::gpu
