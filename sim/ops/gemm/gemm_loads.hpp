#pragma once

#include "sim/ops/kernel_parts.hpp"

// How a GEMM's style shapes the loads of its main loop.
namespace tilesim {

enum class Operand { A, B };

// The load of one step's `box` of an operand. Throws Refusal if the style's layout cannot hold it.
CopySpec operand_load(const KernelRequest& request, const Program& program, Operand operand,
                      CopySpec plain, MmaMethod mmas);

bool loads_by_element(const KernelRequest& request, const Tensor& tensor);

// Whether B is asked for only once A has come.
bool loads_in_turn(const KernelRequest& request);

// The warpgroups of a block run the loop's own instructions and barriers one after another.
double warpgroups(const KernelRequest& request);

}  // namespace tilesim
