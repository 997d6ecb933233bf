#include "sim/ops/block/block_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

#include "sim/ops/kernel_parts.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

constexpr Bytes kRegisterSize{4};
// In Triton's SASS: what a thread loads before it stores that to the scratchpad, and the
// instructions of each access, most of which are integer ones at half rate.
constexpr Bytes kStagedAtOnce{192};
constexpr double kAccessInstructions = 8;

// With each word of the formula replaced by what `rewrite` makes of it.
std::string with_words(const std::string& formula,
                       const std::function<std::string(const std::string&)>& rewrite) {
  const auto in_word = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  std::string result;
  for (auto at = formula.begin(); at != formula.end();) {
    const auto end = std::find_if_not(at, formula.end(), in_word);
    const auto next = std::find_if(end, formula.end(), in_word);
    result += rewrite({at, end}) + std::string(end, next);
    at = next;
  }
  return result;
}

}  // namespace

void BlockWriter::add_launch(const KernelRequest& request, Program& program, const BlockGrid& grid,
                             const std::function<void(BlockWriter&)>& body) {
  // What spills is known only once the block has been written, which is then done again.
  for (Footprint known;;) {
    BlockWriter block(request, program, grid);
    Launch& launch = block.launch_;
    launch.footprint = known;
    block.spills_ = SpillTraffic(request.machine(), program, launch, known.warps,
                                 {.loaded = known.spills, .stored = known.spills});
    block.spills_.round_trip(block.role_, block.spill_trips_);
    body(block);
    if (known.spills == 0) {
      launch.footprint = known = block.footprint();
      if (known.spills > 0) {
        continue;
      }
    }
    launch.roles.push_back(std::move(block.role_).finish());
    program.launches.push_back(std::move(launch));
    return;
  }
}

BlockWriter::BlockWriter(KernelRequest request, Program& program, const BlockGrid& grid)
    : request_(std::move(request)),
      program_(program),
      launch_{grid.name},
      role_("block", small_footprint(request_.machine(), grid.warps, 0).warps),
      spill_trips_(role_.variable("spill_trips")) {
  request_.tiling.warps = small_footprint(request_.machine(), grid.warps, 0).warps;
  find_place(grid);
  role_.vector(add_stall(launch_, "setup", overhead(request_.style.costs.setup)));
}

void BlockWriter::find_place(const BlockGrid& grid) {
  using enum Sharding;
  std::optional<Placement> cut = acting(request_, program_.pes, grid.beside);
  if (cut) {
    // A cut of an axis that has just one tile would leave all but one group idle.
    const bool has_rows = grid.tiles.rows > 1;
    cut = has_rows && grid.tiles.columns > 1
              ? keeping(*cut, {BatchWise, ColumnWise}, RowWise)
              : keeping(*cut, {BatchWise}, has_rows ? RowWise : ColumnWise);
  }
  checked_product({grid.matrices, grid.tiles.rows, grid.tiles.columns}, "the number of blocks");
  ShardedWork work(program_.pes, {.batch = grid.matrices, .extent = grid.tiles}, cut);
  work.number([](const ShardedWork::Run& run) {
    return run.matrices.size() * run.rows.size() * run.columns.size();
  });
  launch_.share_out(work.shares(grid.tiles.area()), work.level());
  const auto [run, within] = work.find(role_, cluster_index());
  const auto matrices = work.side(role_, "matrix", run, &ShardedWork::Run::matrices, 1);
  const auto rows = work.side(role_, "row", run, &ShardedWork::Run::rows, 1);
  const auto columns = work.side(role_, "column", run, &ShardedWork::Run::columns, 1);
  column_ = role_.let("column_tile", columns.first + within % columns.tiles);
  row_ = role_.let("row_tile", rows.first + within / columns.tiles % rows.tiles);
  matrix_ = role_.let("matrix", matrices.first + within / (columns.tiles * rows.tiles));
}

// Tiles that are never live together share their room.
Footprint BlockWriter::footprint() const {
  Bytes scratchpad;
  Bytes registers;
  for (Count statement = 0; statement <= statements_; ++statement) {
    Lifetime live{};
    for (const Lifetime& one : lifetimes_) {
      if (one.statements.begin <= statement && statement <= one.statements.end) {
        live.scratchpad += one.scratchpad;
        (has_threads() ? live.registers : live.scratchpad) += one.registers;
      }
    }
    scratchpad = std::max(scratchpad, live.scratchpad);
    registers = std::max(registers, live.registers);
  }
  const Workload& workload = request_.workload;
  if (!workload.smem_bytes && scratchpad > request_.machine().pe.scratchpad.capacity) {
    throw ScratchpadOverflow(scratchpad);
  }
  const RegisterStyle& style = request_.style.registers;
  const double words = registers.real() / (kRegisterSize * request_.threads()).real();
  // A compiler that has room also keeps addresses and masks, which it can do without.
  Footprint result = small_footprint(
      request_.machine(), *request_.tiling.warps,
      workload.registers.value_or(style.base + std::llround(words * (1 + style.per_sum))));
  result.scratchpad = Bytes(workload.smem_bytes.value_or(scratchpad.count()));
  const Count needed = has_threads() ? style.base + std::llround(words) : 0;
  result.spills = workload.spills.value_or(std::max<Count>(needed - result.registers, 0));
  return result;
}

BufferId BlockWriter::add_buffer(const Buffer& buffer) {
  const BufferId id = launch_.buffers.add(buffer);
  lifetimes_.resize(id.index + 1U);
  lifetimes_.back().statements = {statements_, statements_};
  (buffer.space == Space::Scratchpad ? lifetimes_.back().scratchpad : lifetimes_.back().registers) =
      buffer.size();
  return id;
}

CopyId BlockWriter::add_copy(CopyKind kind, CopyMethod method, const TileBox& box,
                             BufferId buffer) {
  if (Extent& granule = program_.tensors[box.tensor].granule; granule.area() == 0) {
    granule = box.extent;
  }
  CopySpec copy = make_copy(program_, kind, method, box.tensor, buffer, box.extent);
  const Bytes bytes = program_.tensors[box.tensor].bytes_of(box.extent.area());
  const double accesses = real(ceil_div(bytes.count(), copy.access.count() * request_.threads()));
  copy.addressing = overhead(request_.style.costs.address) * accesses;
  copy.instructions =
      has_threads() ? kAccessInstructions * accesses * real(*request_.tiling.warps) : 0;
  return launch_.copies.add(copy);
}

CopyMethod BlockWriter::load_method(bool runs_ahead) const {
  const DmaSpec& dma = request_.machine().pe.dma;
  if (!has_threads() && dma.tma) {
    return CopyMethod::Tma;
  }
  return runs_ahead && dma.async ? CopyMethod::Async : CopyMethod::Plain;
}

const BlockWriter::Tile& BlockWriter::use(const std::string& name) {
  Tile& tile = tiles_.at(name);
  if (tile.barrier.first) {
    role_.wait(std::exchange(tile.barrier, {}), tile.phases);
  }
  lifetimes_[tile.buffer.index].statements.end = statements_;
  return tile;
}

void BlockWriter::load(const std::vector<TileBox>& boxes) {
  ++statements_;
  Bytes staged;
  const std::string* last_staged = nullptr;
  for (const TileBox& box : boxes) {
    const Bytes size = program_.tensors[box.tensor].bytes_of(box.extent.area());
    if (has_threads() && last_staged != nullptr &&
        staged + size > kStagedAtOnce * request_.threads()) {
      await(*std::exchange(last_staged, nullptr));
      staged = Bytes(0);
    }
    if (box.is_factor) {
      staged += size;
      last_staged = &box.name;
    }
    const BufferId buffer =
        add_buffer({box.name, box.is_factor ? Space::Scratchpad : Space::Registers,
                    program_.tensors[box.tensor].dtype, box.extent});
    const BarrierId loaded = launch_.barriers.add({box.name + " loaded"});
    role_.copy({.spec = add_copy(CopyKind::Load, load_method(false), box, buffer),
                .matrix = box.matrix,
                .in_tensor = box.at,
                .barrier = loaded,
                .limit = box.limit});
    tiles_[box.name] = {buffer, 0, loaded, steps_done_ + 1};
  }
}

// A slot is refilled at the end of a step. Triton counts the step that is running as a stage.
void BlockWriter::pipeline(const std::string& counter, const Index& steps,
                           std::optional<Count> stages, const StepBoxes& boxes,
                           const RoleBuilder::LoopBody& body, const Index& done) {
  const Count ahead = has_threads() ? stages.value_or(1) - 1 : stages.value_or(2);
  const auto slots = static_cast<int>(std::max<Count>(ahead, 1));
  const Count start = ++statements_;
  const std::vector<TileBox> first = boxes(0);
  const BarrierId full =
      launch_.add_barriers({counter + " loaded", static_cast<int>(first.size())}, slots);
  std::vector<CopyId> copies;
  for (const TileBox& box : first) {
    const BufferId buffer =
        add_buffer({box.name, box.is_factor || ahead > 0 ? Space::Scratchpad : Space::Registers,
                    program_.tensors[box.tensor].dtype, box.extent, slots});
    // An asynchronous product may still be reading the slot before.
    if (box.is_factor && has_threads() && request_.machine().pe.matrix.async) {
      lifetimes_.back().scratchpad =
          launch_.buffers[buffer].bytes_of(box.extent.area() * (ahead + 1));
    }
    copies.push_back(add_copy(CopyKind::Load, load_method(ahead > 0), box, buffer));
  }
  const auto fill = [&](const Index& step) {
    const Index slot = (done + step) % slots;
    auto copy = copies.begin();
    for (const TileBox& box : boxes(step)) {
      role_.copy({*copy++, box.matrix, box.at, slot, full + slot, {}, 0, box.limit});
    }
  };
  const Index rounds = role_.let(counter + "s", steps);
  role_.loop("first_" + counter, min(rounds, ahead), fill);
  role_.loop(counter, rounds, [&](const Index& step) {
    ++statements_;
    if (ahead == 0) {
      fill(step);
    }
    role_.vector(add_stall(launch_, "step", overhead(request_.style.costs.step)));
    spills_.round_trip(role_, spill_trips_);
    const RingPlace place(done + step, slots);
    role_.wait(full + place.slot, place.uses + 1);
    for (std::size_t index = 0; index < first.size(); ++index) {
      tiles_[first[index].name] = {launch_.copies[copies[index]].buffer, place.slot};
    }
    const Index outer = std::exchange(steps_done_, done + step);
    body(step);
    steps_done_ = outer;
    role_.branch(ahead > 0 ? step + ahead < rounds : 0, [&] { fill(step + ahead); });
  });
  for (Lifetime& one : lifetimes_) {
    if (one.statements.begin <= start && one.statements.end >= start) {
      one.statements.end = statements_;
    }
  }
}

void BlockWriter::declare(const std::string& name, Dtype dtype, Extent extent) {
  ++statements_;
  tiles_[name] = {add_buffer({name, Space::Registers, dtype, extent})};
}

void BlockWriter::declare_unseen(const std::string& name, Extent extent) {
  declare(name, Dtype::F32, extent);
  lifetimes_.back().registers = Bytes(0);
}

void BlockWriter::compute(const std::string& tile, const TileWork& work) {
  ++statements_;
  VectorSpec spec{.name = work.label};
  Meaning& meaning = spec.meaning;
  std::vector<Index> arguments;
  for (const auto& [name, value] : work.parameters) {
    meaning.parameters.push_back(name);
    arguments.push_back(value);
  }
  meaning.formula = with_words(work.formula, [&](const std::string& word) {
    if (!tiles_.contains(word)) {
      return word;
    }
    const Tile& named = use(word);
    const Buffer& buffer = launch_.buffers[named.buffer];
    if (std::ranges::none_of(meaning.buffers, [&](const auto& one) { return one.first == word; })) {
      meaning.buffers.emplace_back(word, named.buffer);
      if (buffer.space == Space::Scratchpad) {
        spec.cost.scratchpad += buffer.bytes_of(buffer.extent.area());
      }
      if (buffer.slots > 1) {
        meaning.parameters.push_back(word + "_slot");
        arguments.push_back(named.slot);
      }
    }
    return buffer.slots > 1 ? fmt::format("{0}[{0}_slot]", word) : word;
  });
  const PeSpec& pe = request_.machine().pe;
  const double elements = real(launch_.buffers[use(tile).buffer].extent.area());
  // A reduction halves a warp's values by shuffles, and then the warps meet twice.
  const auto shuffles = std::bit_width(static_cast<std::uint64_t>(pe.warp_size - 1));
  const Cycles meeting = request_.cycles(pe.vector.latency) + request_.cycles(pe.barrier_latency);
  spec.cost.operations = work.operations * elements;
  spec.cost.special_operations = work.special_operations * elements;
  spec.cost.stall = (request_.cycles(pe.vector.latency) * static_cast<double>(shuffles) +
                     meeting * (*request_.tiling.warps > 1 ? 2 : 0)) *
                    real(work.reductions);
  role_.vector(launch_.vectors.add(spec), arguments);
}

BlockWriter::Tile BlockWriter::in_scratchpad(const std::string& name) {
  const BufferId source = use(name).buffer;
  if (Buffer staged = launch_.buffers[source]; staged.space == Space::Registers) {
    staged.space = Space::Scratchpad;
    const BufferId target = add_buffer(staged);
    VectorSpec spec = conversion(target, source);
    spec.name = "stage";
    spec.cost.stall = overhead(request_.style.costs.epilogue);
    role_.vector(
        add_elementwise(launch_, spec, size_of(staged.dtype).real() / kWidestAccess.real()));
    return {target};
  }
  return tiles_.at(name);
}

void BlockWriter::multiply(const std::string& target, const TileFactor& a, const TileFactor& b,
                           Dtype dtype) {
  const auto extent_of = [&](const TileFactor& factor) {
    return swapped_if(factor.transposed, launch_.buffers[tiles_.at(factor.name).buffer].extent);
  };
  const Extent result{extent_of(a).rows, extent_of(b).columns};
  const bool accumulates = tiles_.contains(target);
  if (!accumulates) {
    declare(target, Dtype::F32, result);
  }
  ++statements_;
  const MmaMethod method = mma_method(request_, dtype, result.rows);
  const Extent grid = warp_grid(method, result, *request_.tiling.warps);
  // A warp has in its registers only its own rows.
  const Tile left = a.transposed || grid.columns > 1 ? in_scratchpad(a.name) : use(a.name);
  const Tile right = in_scratchpad(b.name);
  const MmaId mma =
      launch_.mmas.add({method, dtype, left.buffer, right.buffer, use(target).buffer, result.rows,
                        result.columns, extent_of(a).columns, a.transposed, b.transposed, grid});
  role_.multiply({mma, left.slot, right.slot, accumulates ? 1 : 0});
  role_.wait_for_mmas();
}

void BlockWriter::store(TileBox box) {
  ++statements_;
  const BufferId source = use(box.name).buffer;
  box.extent = launch_.buffers[source].extent;
  const BufferId rounded = add_buffer(
      {box.name + " stored", Space::Registers, program_.tensors[box.tensor].dtype, box.extent});
  // The result replaces its source, part by part.
  const Bytes size = std::exchange(lifetimes_.back().registers, Bytes(0));
  VectorSpec spec = conversion(rounded, source, Activity::Epilogue);
  // A product's rows are spread over lanes, and are put together in the scratchpad.
  const bool changes_layout = has_threads() && launch_.mmas.size() > 0;
  if (changes_layout) {
    spec.cost = {.scratchpad = size * 2, .stall = overhead(request_.style.costs.epilogue)};
    lifetimes_.back().scratchpad = size;
  }
  role_.vector(add_elementwise(launch_, spec, changes_layout ? request_.style.costs.convert : 1));
  role_.copy({.spec = add_copy(CopyKind::Store, CopyMethod::Plain, box, rounded),
              .matrix = box.matrix,
              .in_tensor = box.at,
              .limit = box.limit});
}

}  // namespace tilesim
