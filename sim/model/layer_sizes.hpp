#pragma once

#include <string_view>
#include <vector>

#include "sim/base/parameters.hpp"
#include "sim/model/architecture.hpp"

// Both functions throw InputError.
namespace tilesim {

inline constexpr std::string_view kHeadsKeys = "num_attention_heads n_head n_heads num_heads";
inline constexpr Range kExperts{0, 65536};

// Of an MLP for which nothing more particular is said.
Count mlp_width_of(const Config& config, Count hidden);

// `model` has all but its layers.
std::vector<LayerKind> read_layers(const Config& config, const Architecture& model);

}  // namespace tilesim
