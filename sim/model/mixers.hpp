#pragma once

#include <optional>

#include "sim/model/architecture.hpp"

// The parts that only some families have, as their rules give them. Every function throws
// InputError.
namespace tilesim {

std::optional<RecurrentMixer> read_recurrence(const Config& config);
// `model` has its attention.
std::optional<Indexer> read_indexer(const Config& config, const Architecture& model);
std::optional<Streams> read_streams(const Config& config);

}  // namespace tilesim
