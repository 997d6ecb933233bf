#pragma once

#include <cstdint>
#include <vector>

#include "sim/program/program.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// The part of a copy that travels as one: it lies in one granule, and so in one memory.
struct Piece {
  Extent extent;
  // Names the granule for the cache.
  std::uint64_t key = 0;
  int memory = 0;
};

// Where the elements of a program's tensors are.
class AddressMap {
 public:
  AddressMap(const Topology& topology, const Program& program);

  // The piece that starts at `at` and covers as much of `wanted` as it can.
  Piece piece(TensorId tensor, Count matrix, Offset at, Extent wanted, int member) const {
    const Layout& layout = layouts_[tensor.index];
    const auto row = static_cast<std::uint32_t>(at.row);
    const auto column = static_cast<std::uint32_t>(at.column);
    Piece piece{{std::min<Count>(wanted.rows, layout.rows - row % layout.rows),
                 std::min<Count>(wanted.columns, layout.columns - column % layout.columns)},
                layout.first_key + static_cast<std::uint64_t>(matrix) * layout.keys_per_matrix +
                    row / layout.rows * layout.keys_per_row + column / layout.columns,
                memories_.front()};
    if (memories_.size() > 1) {
      find_home(program_.tensors[tensor], matrix, at, member, piece);
    }
    return piece;
  }

 private:
  struct Layout {
    // The granule. Dimensions are below 2^31, and 32-bit division is the faster.
    std::uint32_t rows;
    std::uint32_t columns;
    std::uint64_t first_key;
    std::uint64_t keys_per_row;
    std::uint64_t keys_per_matrix;
  };

  void find_home(const Tensor& tensor, Count matrix, Offset at, int member, Piece& piece) const;

  const Floorplan& floorplan_;
  const Program& program_;
  std::vector<Layout> layouts_;
  // Those of the program's PEs.
  std::vector<int> memories_;
};

}  // namespace tilesim
