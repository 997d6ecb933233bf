#pragma once

#include <memory>

#include "kernels/cases/case.hpp"
#include "kernels/measure/experiment.hpp"

namespace tilesim::gpu {

std::unique_ptr<Experiment> make_experiment(const AttentionCase& attention);
std::unique_ptr<Experiment> make_experiment(const DecodeCase& decode);

}  // namespace tilesim::gpu
