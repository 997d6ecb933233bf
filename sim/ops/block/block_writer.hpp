#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sim/ops/sharded_work.hpp"
#include "sim/ops/spills.hpp"

// Kernels of the kind that Triton makes: all warps of a block load, multiply and store whole tiles
// together, one statement after another. Barriers, staging and the footprint follow from that.
namespace tilesim {

// A block for each tile of each matrix, with the columns fastest.
struct BlockGrid {
  std::string name;
  Count matrices = 1;
  Extent tiles{1, 1};
  Count warps = 4;
  // The blocks are shared out as a tensor with this placement is.
  std::optional<Placement> beside{};
};

// Loads as a tile that formulas and products know by its `name`, or is stored from one.
struct TileBox {
  std::string name;
  TensorId tensor;
  Index matrix{};
  IndexPair at{};
  Extent extent{};
  // Whether a product takes it as it is, and so from the scratchpad.
  bool is_factor = false;
  IndexPair limit{kNoLimit, kNoLimit};
};

struct TileWork {
  std::string label;
  // In the language of docs/tiles.md, on the tiles' names.
  std::string formula;
  // Both for each element of the tile that it is done for.
  double operations = 1;
  double special_operations = 0;
  // Sums or scans across threads, each of which waits for the one before.
  Count reductions = 0;
  std::vector<std::pair<std::string, Index>> parameters{};
};

struct TileFactor {
  std::string name;
  bool transposed = false;
};

class BlockWriter {
 public:
  // `body` writes what each block does. Throws ScratchpadOverflow if its tiles do not fit.
  static void add_launch(const KernelRequest& request, Program& program, const BlockGrid& grid,
                         const std::function<void(BlockWriter&)>& body);

  // The block's place in the grid.
  const Index& matrix() const { return matrix_; }
  const Index& row() const { return row_; }
  const Index& column() const { return column_; }
  RoleBuilder& role() { return role_; }
  // The style's overheads are those of threads, which a PE without registers does not have.
  bool has_threads() const { return request_.machine().pe.registers.has_value(); }
  Dtype dtype_of(TensorId tensor) const { return program_.tensors[tensor].dtype; }

  // A tile is awaited where it is first used.
  void load(const std::vector<TileBox>& boxes);
  // One that a loop uses would otherwise be awaited in each step.
  void await(const std::string& name) { use(name); }
  // A loop whose loads run ahead of its body, through `stages` slots. Without stages, threads load
  // each step's tiles as they come to it, and an engine keeps one step ahead. Inside another loop,
  // `done` is the steps of its earlier rounds.
  using StepBoxes = std::function<std::vector<TileBox>(const Index& step)>;
  void pipeline(const std::string& counter, const Index& steps, std::optional<Count> stages,
                const StepBoxes& boxes, const RoleBuilder::LoopBody& body, const Index& done = 0);

  void declare(const std::string& name, Dtype dtype, Extent extent);
  // One that takes no room, because only --verify needs it.
  void declare_unseen(const std::string& name, Extent extent);
  void compute(const std::string& tile, const TileWork& work);
  void compute(const std::string& tile, Dtype dtype, Extent extent, const TileWork& work) {
    declare(tile, dtype, extent);
    compute(tile, work);
  }
  // Adds the product to the f32 tile `target`, or makes that tile if there is none.
  void multiply(const std::string& target, const TileFactor& a, const TileFactor& b, Dtype dtype);
  // The box takes the tile's extent.
  void store(TileBox box);

 private:
  struct Tile {
    BufferId buffer;
    Index slot{};
    // Of a load that has not been awaited.
    Chosen<Barrier> barrier{};
    Index phases = 1;
  };

  // The statements from a buffer's first use to its last, and the room that it takes meanwhile.
  struct Lifetime {
    Span<Count> statements;
    Bytes scratchpad{};
    Bytes registers{};
  };

  BlockWriter(KernelRequest request, Program& program, const BlockGrid& grid);
  void find_place(const BlockGrid& grid);
  Footprint footprint() const;

  Cycles overhead(Delay cost) const { return has_threads() ? request_.cycles(cost) : Cycles(0); }
  BufferId add_buffer(const Buffer& buffer);
  CopyId add_copy(CopyKind kind, CopyMethod method, const TileBox& box, BufferId buffer);
  CopyMethod load_method(bool runs_ahead) const;
  const Tile& use(const std::string& name);
  Tile in_scratchpad(const std::string& name);

  KernelRequest request_;
  Program& program_;
  Launch launch_;
  RoleBuilder role_;
  Index matrix_;
  Index row_;
  Index column_;
  std::map<std::string, Tile> tiles_;
  std::vector<Lifetime> lifetimes_;
  Count statements_ = 0;
  // The earlier steps of the loop that is being written.
  Index steps_done_{};
  SpillTraffic spills_;
  Variable spill_trips_;
};

}  // namespace tilesim
