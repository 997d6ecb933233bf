#include "sim/engine/address_map.hpp"

#include "sim/base/hash.hpp"

namespace tilesim {
namespace {

// No piece is longer than a chunk, so that overlapping transfers interleave.
Extent within_chunk(Extent granule, Dtype dtype, Bytes chunk) {
  while (size_of(dtype) * granule.area() > chunk) {
    Count& side = granule.rows > 1 ? granule.rows : granule.columns;
    side = ceil_div<Count>(side, 2);
  }
  return granule;
}

}  // namespace

AddressMap::AddressMap(const Topology& topology, const Program& program)
    : floorplan_(topology.floorplan), program_(program) {
  std::uint64_t next_key = 0;
  for (const Tensor& tensor : program.tensors) {
    const Extent granule =
        within_chunk(tensor.granule, tensor.dtype, topology.machine.pe.dma.chunk);
    const auto per_row =
        static_cast<std::uint64_t>(ceil_div(tensor.extent.columns, granule.columns));
    const auto per_matrix =
        per_row * static_cast<std::uint64_t>(ceil_div(tensor.extent.rows, granule.rows));
    layouts_.push_back({static_cast<std::uint32_t>(granule.rows),
                        static_cast<std::uint32_t>(granule.columns), next_key, per_row,
                        per_matrix});
    next_key += per_matrix * static_cast<std::uint64_t>(tensor.batch);
  }
  for (int member = 0; member < program.pes.size(); ++member) {
    const int memory = floorplan_.pes[static_cast<std::size_t>(program.pes.pe(member))].memory;
    if (memories_.empty() || memories_.back() != memory) {
      memories_.push_back(memory);
    }
  }
}

void AddressMap::find_home(const Tensor& tensor, Count matrix, Offset at, int member,
                           Piece& piece) const {
  if (!tensor.placement) {
    // Hashed, as memory controllers do, so that no stride lands on one memory.
    piece.memory = memories_[hashed(piece.key, 32) % memories_.size()];
    return;
  }
  const Shard shard =
      program_.pes.shard_at(at.row, at.column, member, tensor.extent_of(matrix), *tensor.placement);
  piece.extent.rows = std::min(piece.extent.rows, shard.rows.end - at.row);
  piece.extent.columns = std::min(piece.extent.columns, shard.columns.end - at.column);
  piece.memory = floorplan_.pes[static_cast<std::size_t>(shard.pe)].memory;
}

}  // namespace tilesim
