#pragma once

#include "sim/explore/kernels.hpp"
#include "sim/model/model.hpp"

// How a model's steps become cases for one machine.
namespace tilesim {

// The step's keys, with the style that a deployment would use and whatever of its tiling follows
// from the shape. Throws InputError.
Settings with_kernel(const Topology& topology, const Inference& inference, Settings keys,
                     StyleLibrary& styles);

bool runs_composite_gemms(const Topology& topology, const Inference& inference,
                          StyleLibrary& styles);
// Whether the model chooses where its activations lie. A GPU's stay in its one memory and its
// cache.
bool plans_chain(const Topology& topology, const Inference& inference, StyleLibrary& styles);

}  // namespace tilesim
