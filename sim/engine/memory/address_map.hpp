#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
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
  Offset in_granule{};

  // Where in a box the next piece starts, if this one starts at `from`.
  Offset passed(Offset from, Extent box) const {
    const Count column = from.column + extent.columns;
    return column < box.columns ? Offset{from.row, column} : Offset{from.row + extent.rows, 0};
  }
};

// A matrix, a row and a column.
using Corner = std::array<Count, 3>;
// By tensor and SIP, where that SIP's part of a tensor without a placement starts.
using SipCorners = std::map<std::pair<std::size_t, std::size_t>, Corner>;

// Whether each SIP has its own part of a tensor without a placement.
bool keeps_to_sips(const Program& program);
// What the member's SIP, its cube or itself holds of a tensor; all of one without a placement.
Shard part_held(const PeSet& pes, int member, Level level, const Tensor& tensor);
// The most of a tensor that travels as one piece.
Extent granule_of(const Machine& machine, const Program& program, const Tensor& tensor);

// Where the elements of a program's tensors are. Each SIP counts addresses from the corner of its
// own part, as a device that allocated only that part would.
class AddressMap {
 public:
  AddressMap(const Topology& topology, const Program& program, const SipCorners& corners = {});

  // The piece that starts at `at` and covers as much of `wanted` as it can.
  Piece piece(TensorId tensor, Count matrix, Offset at, Extent wanted, int member) const {
    const Layout& layout = layouts_[tensor.index];
    if (layout.is_placed) {
      return placed_piece(tensor, matrix, at, wanted, member);
    }
    const auto row = static_cast<std::uint32_t>(at.row);
    const auto column = static_cast<std::uint32_t>(at.column);
    Piece piece{{std::min<Count>(wanted.rows, layout.rows - row % layout.rows),
                 std::min<Count>(wanted.columns, layout.columns - column % layout.columns)},
                layout.first_key + static_cast<std::uint64_t>(matrix) * layout.keys_per_matrix +
                    row / layout.rows * layout.keys_per_row + column / layout.columns,
                homes_[static_cast<std::size_t>(Home::Memory)].all.front(),
                {row % layout.rows, column % layout.columns}};
    if (layout.has_many_homes) {
      std::tie(piece.key, piece.memory) = spread(tensor, matrix, member, piece.key);
    }
    return piece;
  }

  // Of an element, from the start of the part that its SIP holds.
  Bytes address_of(TensorId id, Count matrix, Offset at, int member) const;
  // Whether all PEs of a SIP have their own replicas of whatever those keys name.
  bool is_replicated(Span<std::uint64_t> keys) const;

  // How much of a tensor each memory holds: with every replica, or with just one.
  std::map<int, Bytes> holdings(TensorId id, bool replicas) const;

 private:
  struct Layout {
    // The granule. Dimensions are below 2^31, and 32-bit division is the faster.
    std::uint32_t rows;
    std::uint32_t columns;
    std::uint64_t first_key;
    std::uint64_t keys_per_row;
    std::uint64_t keys_per_matrix;
    bool is_placed;
    bool has_many_homes;
    // Over controllers, the granules in a row that lie in the same one; otherwise 0.
    std::uint64_t interleave = 0;
    // By SIP.
    std::vector<Corner> corners{};

    std::uint64_t granule_at(Count matrix, Count row, Count column) const {
      return static_cast<std::uint64_t>(matrix) * keys_per_matrix +
             static_cast<std::uint64_t>(row / rows) * keys_per_row +
             static_cast<std::uint64_t>(column / columns);
    }
  };

  struct RecentShard {
    // The member, the tensor and the matrix.
    std::tuple<int, int, Count> asker;
    Shard shard;
  };

  const Shard& shard_at(TensorId id, Count matrix, Offset at, int member) const;
  Piece placed_piece(TensorId id, Count matrix, Offset at, Extent wanted, int member) const;
  // The memories, SRAMs or scratchpads of some members.
  std::span<const int> homes_of(const Tensor& tensor, Span<int> members) const;
  // For a granule of a tensor without a placement: its key in its memory, and that memory.
  std::pair<std::uint64_t, int> spread(TensorId id, Count matrix, int member,
                                       std::uint64_t key) const;
  // `granule` is asked for the piece's number in the tensor, if that matters.
  template <class Granule>
  int spread_home(TensorId id, Count matrix, Granule granule, std::uint64_t key,
                  Span<int> members) const;
  // The members over which a tensor without a placement is spread, as `member` sees it.
  Span<int> neighbours_of(int member) const {
    return keeps_to_sips_ ? program_.pes.group_of(member, 1) : Span<int>{0, program_.pes.size()};
  }

  const Program& program_;
  std::vector<Layout> layouts_;
  // A PE's next piece of a tensor mostly lies in the same shard as its last.
  mutable std::vector<RecentShard> recent_;
  // Those of the program's PEs, and where each member's are among them.
  struct Homes {
    std::vector<int> all;
    std::vector<Span<std::size_t>> of_member;
  };
  std::array<Homes, names_of(Home{}).size()> homes_;
  // Whether the launches are shared out among several SIPs.
  bool keeps_to_sips_;
};

}  // namespace tilesim
