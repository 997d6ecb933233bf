
#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/ops/gemm/accumulator_ring.hpp"
#include "sim/ops/gemm/gemm_footprint.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_operation.hpp"
#include "sim/ops/gemm/gemm_pipeline.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/gemm/gemm_tiles.hpp"
#include "sim/ops/gemm/split_k_sum.hpp"
#include "sim/program/occupancy.hpp"
#include "sim/program/schedules.hpp"
#include "sim/program/tensor_memory.hpp"

namespace tilesim {
namespace {

// How the parts of a split tile come together.
enum class Join { None, InMemory, ByFirstPart, BySecondLaunch };

Join join_of(const KernelRequest& request) {
  const GemmTiling& own = gemm_tiling(request.tiling);
  const Tiling& tiling = request.tiling;
  const bool split = own.schedule == Schedule::SplitK;
  if (!split && own.split_k.value_or(1) > 1) {
    throw Refusal("split_k", "split_k above 1 needs schedule: split_k.");
  }
  if (split ? std::min(*own.split_k, ceil_div(*gemm_keys(request.workload).k, *tiling.tile_k)) == 1
            : own.schedule != Schedule::StreamK) {
    return Join::None;
  }
  if (own.fixup == Fixup::Workspace) {
    return split ? Join::BySecondLaunch : Join::ByFirstPart;
  }
  const auto is_activation = [](EpilogueStep step) { return step >= EpilogueStep::Relu; };
  if (std::ranges::any_of(gemm_keys(request.workload).epilogue, is_activation)) {
    throw Refusal("fixup",
                  "an activation needs the whole sum, which no block has with fixup: "
                  "atomic. Use fixup: workspace.");
  }
  if (size_of(request.workload.dtype_of_output()) == Bytes(1)) {
    throw Refusal("fixup", "there is no 8-bit atomic add. Use fixup: workspace.");
  }
  return Join::InMemory;
}

bool takes_several_tiles(const KernelRequest& request) {
  const Schedule schedule = *gemm_tiling(request.tiling).schedule;
  return schedule == Schedule::Persistent || schedule == Schedule::StreamK;
}

// A producer that runs on into the next tile would overwrite results staged in the pipeline.
StoreStyle stores_of(const KernelRequest& request) {
  StoreStyle stores = request.style.stores;
  if (stores.staging == Staging::Pipeline && request.style.loads.producer_warps > 0 &&
      takes_several_tiles(request)) {
    stores.staging = Staging::Own;
  }
  return stores;
}

SpillWords spills_of(const KernelRequest& request, Count spilled) {
  if (spills_sums(request)) {
    return {.loaded = spilled, .stored = spilled};
  }
  const RegisterStyle& style = request.style.registers;
  const Count hot = std::llround(real(spilled - style.cold_spills) * style.hot_spills);
  return {.loaded = hot, .stored = hot, .ahead = true};
}

// What one SIP, cube or PE does in a launch. The partition's tiles are numbered from `first_tile`.
struct GroupWork {
  WorkPartition<Count> partition;
  Count first_tile = 0;
};

// One launch of a tiled GEMM: which items each block takes, and how it hands on each result.
class GemmKernel {
 public:
  GemmKernel(const KernelRequest& request, const GemmProblem& problem, Program& program,
             Launch& launch, Join join, TensorId split_sums)
      : tiles_(request, problem),
        pipeline_(request, problem, program, launch),
        join_(join),
        level_(problem.work.level()),
        warps_(*request.tiling.warps),
        producer_warps_(request.style.loads.producer_warps),
        cluster_size_(static_cast<int>(gemm_tiling(request.tiling).cluster().area())),
        setup_(add_stall(launch, "setup",
                         request.cycles(request.style.costs.setup) + pipeline_.setup())),
        rearrange_(add_stall(launch, "fixup", request.cycles(gemm_style(request.style).costs.fixup),
                             Activity::Epilogue)) {
    if (join == Join::BySecondLaunch) {
      store_part_ =
          add_plain_copy(program, launch, CopyKind::Store, split_sums, pipeline_.accumulator());
    } else {
      writer_ = TileWriter(request, problem, program, launch, pipeline_.accumulator(),
                           stores_of(request));
    }
    launch.cluster_size = cluster_size_;
    const PeSpec& pe = request.machine().pe;
    if (const Count stages = gemm_style(request.style).matrix.accumulator_stages;
        stages > 0 && producer_warps_ > 0 && pipeline_.needs_no_threads(launch) &&
        in_tensor_memory(pe, launch.mmas[pipeline_.mma()].method)) {
      accumulators_.emplace(pe, launch, pipeline_.mma(), takes_several_tiles(request) ? stages : 1);
    }
    settle_footprint(request, launch, pipeline_.tile_words(), gemm_scratchpad(request, launch));
    launch.footprint.warps += accumulators_ ? 1 : 0;
    const Occupancy occupancy =
        occupancy_of(request.machine(), program.pes, launch.footprint, cluster_size_);
    for (const Span<int> group : program.pes.groups(level_)) {
      resident_.push_back(level_ == Level::Sip ? occupancy.resident_in_sip[resident_.size()]
                                               : occupancy.blocks_per_pe * group.size());
    }
    if (gemm_keys(request.workload).blocks) {
      std::ranges::fill(resident_,
                        ceil_div<Count>(*gemm_keys(request.workload).blocks, cluster_size_));
    }
    pipeline_.set_spills(
        {request.machine(), program, launch, warps_, spills_of(request, launch.footprint.spills)});
    if (join == Join::ByFirstPart) {
      declare_workspace(program, launch);
    }
  }

  Count resident(Count group) const { return resident_[static_cast<std::size_t>(group)]; }
  const GemmTiles& tiles() const { return tiles_; }

  // Adds no launch if there is no work.
  void add_launch(Program& program, Launch launch, const std::vector<GroupWork>& work,
                  bool peel_last_step) const {
    GroupShares workers;
    for (const GroupWork& share : work) {
      workers.add(share.partition.tiles > 0 ? share.partition.workers : 0);
    }
    if (workers.total() == 0) {
      return;
    }
    const WorkPartition<Count>& first = work.front().partition;
    launch.share_out(workers, level_);
    if (producer_warps_ > 0) {
      RoleBuilder producer("producer", producer_warps_);
      for_each_item(producer, work, workers,
                    [&](const Item& item) { pipeline_.produce(producer, item.pass); });
      launch.roles.push_back(std::move(producer).finish());
    }
    if (accumulators_) {
      launch.roles.push_back(issuer(work, workers));
    }
    RoleBuilder consumer(accumulators_ ? "epilogue" : "consumer", warps_);
    writer_.start(consumer);
    consumer.set(parts_loaded_, 0);
    accumulators_ ? accumulators_->start(consumer) : pipeline_.start(consumer);
    for_each_item(consumer, work, workers, [&](const Item& item) {
      const auto write_out = [&] { consumer.label("epilogue", [&] { hand_on(consumer, item); }); };
      if (accumulators_) {
        accumulators_->empty(consumer, write_out);
        return;
      }
      consumer.label("main loop", [&] {
        compute(consumer, item.pass, peel_last_step && first.steps_per_tile > 1);
      });
      write_out();
    });
    launch.roles.push_back(std::move(consumer).finish());
    program.launches.push_back(std::move(launch));
  }

 private:
  // Some steps of one tile, and the block among those of its group that takes them.
  struct Item {
    GemmPipeline::Pass pass;
    Index tile;
    Index worker;
    WorkPartition<Index> partition;
    // No other group's tile has the same.
    Index lock;
  };

  void for_each_item(RoleBuilder& role, const std::vector<GroupWork>& work,
                     const GroupShares& workers,
                     const std::function<void(const Item&)>& take) const {
    role.vector(setup_);
    const Index group = role.let("group", owner_of(workers, cluster_index()));
    const Index worker = role.let("worker", cluster_index() - share_of(workers, group).begin);
    const auto of_group = [&](const char* name, const auto& field) {
      return role.let(name, Lookup::of(std::string(name) + "_in_group", work, field)[group]);
    };
    const WorkPartition<Index> partition{
        of_group("tiles", [](const GroupWork& one) { return one.partition.tiles; }),
        work.front().partition.steps_per_tile,
        of_group("workers", [](const GroupWork& one) { return one.partition.workers; }),
        of_group("split_tiles",
                 [](const GroupWork& one) { return one.partition.cooperative_tiles; }),
        work.front().partition.splits};
    const Index first_tile =
        of_group("first_tile", [](const GroupWork& one) { return one.first_tile; });
    const Index waves = item_count_of(partition, worker);
    const Index steps_before = waves.is(1) ? Index(0) : role.variable("steps_before");
    role.loop("wave", waves, [&](const Index& wave) {
      const WorkItem<Index> item = item_of(partition, worker, wave);
      const Index tile = role.let("tile", item.tile);
      const Span<Index> steps{role.let("first_step", item.steps.begin),
                              role.let("end_step", item.steps.end)};
      take({{tiles_.place(role, group, first_tile + tile), steps, steps_before},
            tile,
            worker,
            partition,
            (tile * cluster_size_ + rank()) * workers.groups() + group});
      if (!waves.is(1)) {
        role.set(steps_before, steps_before + steps.size());
      }
    });
  }

  // The warp of which one thread issues all of the block's MMAs.
  Role issuer(const std::vector<GroupWork>& work, const GroupShares& workers) const {
    RoleBuilder role("issuer", 1);
    pipeline_.start(role);
    accumulators_->start(role);
    for_each_item(role, work, workers, [&](const Item& item) {
      accumulators_->fill(role, [&](const Index& slot) {
        GemmPipeline::Pass pass = item.pass;
        pass.target_slot = slot;
        role.label("main loop", [&] { pipeline_.consume(role, pass); });
      });
    });
    return std::move(role).finish();
  }

  Index rank() const { return cluster_size_ > 1 ? rank_index() : 0; }

  void compute(RoleBuilder& role, GemmPipeline::Pass pass, bool peel_last_step) const {
    if (producer_warps_ > 0) {
      pipeline_.consume(role, pass);
      return;
    }
    if (peel_last_step) {
      pass.steps.end = pass.steps.end - 1;
      pipeline_.load_and_compute(role, pass);
      pass.steps_before = pass.steps_before + pass.steps.size();
      pass.steps = {pass.steps.end, pass.steps.end + 1};
      pass.accumulates = true;
    }
    pipeline_.load_and_compute(role, pass);
  }

  void declare_workspace(Program& program, Launch& launch) {
    const BufferId sum = pipeline_.accumulator();
    const Dtype dtype = launch.buffers[sum].dtype;
    const Extent tile = launch.buffers[sum].extent;
    const TensorId workspace = program.tensors.add(
        {"workspace", dtype, std::reduce(resident_.begin(), resident_.end()) * cluster_size_, tile,
         Contents::Undefined, tile});
    if (level_ > Level::Sip) {
      program.tensors[workspace].placement = down_to(at_every_level(Sharding::BatchWise), level_);
    }
    const BufferId part = launch.buffers.add({"part", Space::Registers, dtype, tile});
    store_part_ = add_plain_copy(program, launch, CopyKind::Store, workspace, sum);
    load_part_ = add_plain_copy(program, launch, CopyKind::Load, workspace, part);
    part_loaded_ = launch.barriers.add({"part loaded"});
    add_part_ = add_elementwise(launch,
                                {.activity = Activity::Epilogue,
                                 .name = "add part",
                                 .meaning = {"x = x + part", {{"x", sum}, {"part", part}}}},
                                1);
  }

  void hand_on(RoleBuilder& role, const Item& item) const {
    const TilePlace& place = item.pass.place;
    const WorkPartition<Index>& partition = item.partition;
    if (join_ == Join::BySecondLaunch) {
      role.copy(place.in_split(item.worker / partition.tiles, partition.splits).copy(store_part_));
    } else if (partition.splits.is(1) && partition.cooperative_tiles.is(0)) {
      writer_.write(role, place);
    } else if (join_ == Join::InMemory) {
      join_in_memory(role, item);
    } else {
      join_by_first_part(role, item);
    }
  }

  // The part that is ready first stores, and the others then add theirs. In Stream-K that is a
  // tile's last part, which its block starts with; in split-K it is the one dispatched first.
  void join_in_memory(RoleBuilder& role, const Item& item) const {
    const Span<Index>& steps = item.pass.steps;
    const Index& all_steps = item.partition.steps_per_tile;
    const Index adds =
        role.let("adds", item.partition.splits.is(1) ? steps.end < all_steps : steps.begin > 0);
    role.branch(adds, [&] { role.wait_for_lock(item.lock); });
    writer_.write(role, item.pass.place, adds);
    role.branch(!adds && steps.size() < all_steps, [&] {
      role.fence();
      role.set_lock(item.lock);
    });
  }

  void join_by_first_part(RoleBuilder& role, const Item& item) const {
    const WorkPartition<Index>& partition = item.partition;
    const auto leave_part = [&] {
      const Index own = role.let("own", cluster_index() * cluster_size_ + rank());
      role.vector(rearrange_);
      role.copy({store_part_, own});
      role.fence();
      role.set_lock(own);
    };
    const auto add_parts = [&] {
      const Index last =
          owner_of(partition.cooperative_tiles * partition.steps_per_tile, partition.workers,
                   (item.tile + 1) * partition.steps_per_tile - 1);
      role.loop("later", 1, last - item.worker + 1, 1, [&](const Index& later) {
        const Index peer = role.let("peer", (cluster_index() + later) * cluster_size_ + rank());
        role.wait_for_lock(peer);
        role.copy({.spec = load_part_, .matrix = peer, .barrier = part_loaded_});
        role.set(parts_loaded_, parts_loaded_ + 1);
        role.wait(part_loaded_, parts_loaded_);
        role.vector(rearrange_);
        role.vector(add_part_);
      });
    };
    role.branch(item.pass.steps.begin > 0, leave_part, [&] {
      role.branch(item.pass.steps.end < partition.steps_per_tile, add_parts);
      writer_.write(role, item.pass.place);
    });
  }

  GemmTiles tiles_;
  GemmPipeline pipeline_;
  std::optional<AccumulatorRing> accumulators_;
  TileWriter writer_;
  Join join_;
  Level level_;
  Count warps_;
  Count producer_warps_;
  int cluster_size_;
  std::vector<Count> resident_;

  VectorId setup_;
  VectorId rearrange_;
  CopyId store_part_;
  CopyId load_part_;
  BarrierId part_loaded_;
  VectorId add_part_;
  Variable parts_loaded_{"parts_loaded"};
};

}  // namespace

void lower_gemm(const KernelRequest& request, Program& program) {
  lower_tiled_gemm(request, program, [](GemmProblem&) {});
}

void lower_tiled_gemm(const KernelRequest& request, Program& program,
                      const std::function<void(GemmProblem&)>& adapt) {
  const Tiling& tiling = request.tiling;
  const Workload& workload = request.workload;
  const Join join = join_of(request);
  const Extent tile{*tiling.tile_m, *tiling.tile_n};
  const Extent c_granule =
      join == Join::BySecondLaunch
          ? split_k_band(tile)
          : Extent{TileWriter::slice_rows(request, tile, stores_of(request)), tile.columns};
  GemmProblem problem(workload, program, GemmPipeline::a_box(request), GemmPipeline::b_box(request),
                      c_granule);
  adapt(problem);
  problem.place_for_blocks(request, program);
  const Count steps = ceil_div(problem.k, *tiling.tile_k);
  const Count splits = std::min(gemm_tiling(tiling).split_k.value_or(1), steps);
  const TensorId split_sums =
      join == Join::BySecondLaunch ? add_split_sums(program, problem, splits) : TensorId{};

  Launch launch{"gemm"};
  const GemmKernel kernel(request, problem, program, launch, join, split_sums);
  std::vector<GroupWork> work;
  work.reserve(static_cast<std::size_t>(kernel.tiles().patches().groups()));
  for (Count group = 0; group < kernel.tiles().patches().groups(); ++group) {
    work.push_back({WorkPartition<Count>::make(*gemm_tiling(tiling).schedule,
                                               kernel.tiles().patches().of(group).size(), steps,
                                               kernel.resident(group), splits)});
  }
  const bool peel = gemm_style(request.style).loads.peel_last_step;
  if (gemm_tiling(tiling).schedule != Schedule::StreamK ||
      !gemm_style(request.style).schedule.separate_launch) {
    kernel.add_launch(program, std::move(launch), work, peel && join == Join::None);
    if (join == Join::BySecondLaunch) {
      add_split_k_sum(request, problem, program, split_sums, splits);
    }
    return;
  }

  std::vector<GroupWork> whole_tiles;
  for (GroupWork& share : work) {
    const Count split = share.partition.cooperative_tiles;
    const Count rest = std::exchange(share.partition.tiles, split) - split;
    whole_tiles.push_back(
        {WorkPartition<Count>::make(Schedule::DataParallel, rest, steps, rest, 1), split});
  }
  Launch first = launch;
  first.name = "stream_k";
  kernel.add_launch(program, std::move(first), work, false);
  kernel.add_launch(program, std::move(launch), whole_tiles, peel);
}

}  // namespace tilesim
