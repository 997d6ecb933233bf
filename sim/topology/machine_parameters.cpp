#include "sim/topology/machine_parameters.hpp"

#include "sim/topology/power_parameters.hpp"

namespace tilesim {
namespace {

constexpr Range kCost{0, 100};
constexpr Range kCostOfOneOrMore{1, 100};
constexpr Range kSize{0, 0x1p50};
constexpr Range kPositiveSize{1, 0x1p50};
constexpr Range kThreads{1, 65536};

void declare_identity(Parameters& keys, Machine& machine) {
  keys.optional("name", machine.name, "Shown in results. Absent: the file's name");
  keys.optional("description", machine.description, "One line for `tilesim list`");
  keys.optional("validated", machine.validated,
                "Whether this very file has been checked against hardware. Not inherited");
  keys.optional("note", machine.note,
                "What every result says about how far to trust this very file. Not inherited");
  keys.optional("gpu_names", machine.gpu_names,
                "Values of a measurement's `gpu` column that mean this machine");
}

void declare_cube(Parameters& keys, CubeSpec& cube) {
  keys.optional("cube.count", cube.count, "Cubes (GPCs) in a SIP", {1, 4096});
  keys.optional("cube.sizes", cube.sizes,
                "Relative sizes of the cubes, repeated as needed, when PEs are counted by the SIP. "
                "Absent: even",
                {1, 65536});
  keys.optional("cube.lone_pes", cube.lone_pes,
                "For each cube, PEs that cannot join a cluster of more than two", {0, 65536});
  keys.optional("cube.cluster_blocks", cube.cluster_blocks,
                "Most blocks in a cluster, which runs inside one cube", {1, 32});
  keys.optional("cube.cluster_latency", cube.cluster_latency,
                "What an arrival at another block's barrier adds to `pe.handoff_latency`");
  keys.optional("cube.bandwidth", cube.bandwidth,
                "A cube's link to the crossbar, each way. Absent: unlimited");
  keys.optional("cube.share_window", cube.share_window,
                "How long after a hit, or after a miss is filled, the cache still merges other "
                "requests of the same cube with it");
  keys.optional("cube.share_saving", cube.share_saving,
                "The most that merging saves the cache and the cube's link; 0.75 is four requests "
                "to an answer",
                kFraction);
  keys.optional("cube.share_backlog", cube.share_backlog,
                "The part of a request's wait in the queues during which others can still merge",
                kFraction)
      .fit_within("0", "1");
  keys.optional("cube.unfairness", cube.unfairness,
                "A PE's reads wait longer for the cache by up to this part, by its place in the "
                "cube's arbiters",
                kFraction)
      .fit_within("0", "1");
}

void declare_pe(Parameters& keys, PeSpec& pe) {
  keys.required("pe.count", pe.count, "PEs (SMs) in a SIP or a cube; see `pe.count_per`",
                {1, 65536});
  keys.optional("pe.count_per", pe.count_per, "What `pe.count` counts the PEs of");
  keys.required("pe.clock", pe.clock, "The unloaded clock. `cycle` in any unit means this clock");
  keys.optional("pe.blocks", pe.blocks, "Most blocks resident on a PE", {1, 256});
  keys.optional("pe.threads", pe.threads, "Most threads resident on a PE", kThreads);
  keys.optional("pe.block_threads", pe.block_threads, "Most threads in a block", kThreads);
  keys.optional("pe.warp_size", pe.warp_size, "Threads in a warp", {1, 1024});
  keys.optional("pe.partitions", pe.partitions,
                "Equal parts of the register file and matrix unit; a warp uses one", {1, 64});
  keys.optional("pe.registers", pe.registers, "32-bit registers in a PE. Absent: unlimited",
                {1, 0x1p30});
  keys.optional("pe.thread_registers", pe.thread_registers,
                "Most registers a thread; the rest spill", {16, 65536});
  keys.optional("pe.barrier_latency", pe.barrier_latency, "Passing a barrier that is open");
  keys.optional("pe.handoff_latency", pe.handoff_latency,
                "An arrival at a barrier of the same block");
}

void declare_scratchpad(Parameters& keys, ScratchpadSpec& scratchpad) {
  keys.required("pe.scratchpad.capacity",
                scratchpad.built ? *scratchpad.built : scratchpad.capacity,
                "Shared memory (SMEM, TCM) that one block may use", kPositiveSize);
  keys.optional("pe.scratchpad.streams", scratchpad.streams,
                "Whether tiles pass through it as they are used, and so need not fit. This is an "
                "ideal, as in SCALE-Sim: the capacity then counts only in area and energy");
  keys.optional("pe.scratchpad.reserved", scratchpad.reserved,
                "Set aside for each resident block. The PE holds the capacity plus one of these",
                kSize);
  keys.optional("pe.scratchpad.allocation_unit", scratchpad.allocation_unit,
                "A block's part, with what is set aside, is rounded up to a multiple of this",
                {1, 0x1p30});
  keys.optional("pe.scratchpad.with_cache", scratchpad.with_cache,
                "The scratchpad and the L1 cache together; the cache has what resident blocks "
                "leave. Absent: there is no L1",
                kSize);
  keys.required("pe.scratchpad.bandwidth", scratchpad.bandwidth,
                "For the matrix and vector units, stores, and the loads that threads issue");
  keys.optional(
      "pe.scratchpad.fill_bandwidth", scratchpad.fill_bandwidth,
      "A port of its own for what TMA loads. Absent: they take their time from the other uses");
  keys.optional("pe.scratchpad.async_fill_cost", scratchpad.async_fill_cost,
                "The time that a byte of `cp.async` takes from the other uses, over a read byte's",
                kCost)
      .fit_within("0.5", "2");
}

void declare_matrix(Parameters& keys, MatrixUnitSpec& matrix) {
  keys.required("pe.matrix.rate", matrix.rate,
                "Dense f16 rate of one PE's matrix unit. Systolic arrays may leave it out: each "
                "cell then multiplies and adds once a cycle");
  for (std::size_t index = 1; index < kDtypeCount; ++index) {
    const bool may_lack = is_packed(static_cast<Dtype>(index));
    keys.optional(std::string("pe.matrix.dtype_rates.") + names_of(Dtype{})[index],
                  matrix.dtype_rates[index],
                  may_lack ? "The same, or 0 if the unit lacks it. A unit with fp4 applies the "
                             "scales of blocks of up to 32 elements itself"
                           : "This dtype's rate over the f16 rate",
                  {may_lack ? 0 : 1e-4, 100});
  }
  keys.optional("pe.matrix.async", matrix.async,
                "Whether it has asynchronous MMAs that read the scratchpad (WGMMA)");
  keys.optional("pe.matrix.any_layout", matrix.any_layout,
                "Whether those read every type in either layout. WGMMA reads all but the 16-bit "
                "ones only K-major, so threads must transpose the others");
  keys.optional(
      "pe.matrix.pairs", matrix.pairs,
      "Whether two PEs of a cluster can run one such MMA, for which each holds half of B");
  keys.optional(
      "pe.matrix.rows", matrix.rows,
      "Rows of one asynchronous MMA, or of a systolic array. Each such band reads B again",
      {1, 4096});
  keys.optional("pe.matrix.columns", matrix.columns,
                "Most columns of the same. Each such band reads A again", {1, 4096})
      .fit_within("8", "512");
  keys.optional("pe.matrix.dataflow", matrix.dataflow,
                "Makes the unit systolic, and says whether the sums, B or A stay in its cells");
  keys.optional("pe.matrix.arrays", matrix.arrays, "Systolic arrays in a PE", {1, 1024});
  keys.optional("pe.matrix.overlaps_folds", matrix.overlaps_folds,
                "Whether an array starts on its next fold while the last drains, as a second "
                "register in each cell allows");
  keys.optional("pe.matrix.latency", matrix.latency, "The tail of an asynchronous MMA");
  keys.optional("pe.matrix.issue_share", matrix.issue_share,
                "The part of the vector issue slots that an asynchronous MMA takes, by using "
                "the registers",
                {0, 0.95})
      .fit_within("0.5", "0.85");
  keys.optional("pe.matrix.queue_depth", matrix.queue_depth,
                "Asynchronous instructions that a partition can have waiting before issue blocks",
                {0, 1024})
      .fit_within("2", "12");
  keys.optional("pe.matrix.warp_rate", matrix.warp_rate,
                "The rate of warp-level MMAs (`mma.sync`), as a part of `pe.matrix.rate`",
                kPositiveFraction);
  keys.optional("pe.matrix.warp_latency", matrix.warp_latency,
                "The fill and drain of a tile of warp-level MMAs")
      .fit_within("0 cycles", "300 cycles");
  keys.optional("pe.matrix.shares_vector_slot", matrix.shares_vector_slot,
                "Whether matrix and vector work (GEMM and MATH) exclude each other");
}

void declare_tensor_memory(Parameters& keys, TensorMemorySpec& memory) {
  keys.optional("pe.tensor_memory.capacity", memory.capacity,
                "Holds the accumulators of asynchronous MMAs, which one thread then issues for its "
                "block. A block's part is a power of two. 0 B: registers hold them",
                {0, 0x1p40});
  keys.optional("pe.tensor_memory.lanes", memory.lanes,
                "The rows that such an MMA computes at once. One with fewer takes as long",
                {1, 4096});
}

void declare_vector(Parameters& keys, VectorUnitSpec& vector) {
  keys.required("pe.vector.rate", vector.rate, "Element-wise operations of one PE");
  keys.required("pe.vector.special_rate", vector.special_rate, "Special functions, such as exp2");
  keys.optional("pe.vector.warp_interval", vector.warp_interval,
                "The least time between two instructions of one warp");
  keys.optional("pe.vector.latency", vector.latency, "The fill and drain of a tile of vector work");
}

void declare_dma(Parameters& keys, DmaSpec& dma) {
  keys.optional("pe.dma.tma", dma.tma, "Whether an engine copies whole tiles (TMA)");
  keys.optional("pe.dma.async", dma.async, "Whether threads can copy asynchronously (`cp.async`)");
  keys.required("pe.dma.bandwidth", dma.bandwidth, "The PE's port for loads");
  keys.optional("pe.dma.thread_bandwidth", dma.thread_bandwidth,
                "The same port for loads that threads issue. Absent: as fast");
  keys.optional("pe.dma.write_bandwidth", dma.write_bandwidth,
                "Its port for stores and atomics. Absent: as for loads");
  keys.optional("pe.dma.request", dma.request, "The most bytes that one load request asks for",
                {1, 4096});
  keys.optional("pe.dma.request_interval", dma.request_interval,
                "The least that a request takes the port. Absent: as long as a full one");
  keys.optional("pe.dma.chunk", dma.chunk, "A long transfer reserves its route this much at a time",
                {256, 0x1p24});
  keys.optional("pe.dma.interleaving", dma.interleaving,
                "How far the loads of a PE's blocks pass its port mixed line by line, and not in "
                "turn, so that each ends later",
                kFraction)
      .fit_within("0", "1");
  keys.optional("pe.dma.in_flight", dma.in_flight, "Most bytes in flight from one PE, each way",
                kPositiveSize)
      .fit_within("32 KiB", "256 KiB");
  keys.optional("pe.dma.thread_in_flight", dma.thread_in_flight,
                "The same for loads that threads issue. Absent: as many", kPositiveSize)
      .fit_within("32 KiB", "256 KiB");
  keys.optional("pe.dma.transfers", dma.transfers,
                "Most transfers in flight from one PE, each way. Absent: unlimited", {1, 65536});
  keys.optional("pe.dma.tma_issue", dma.tma_issue, "What issuing one box costs the issuing warp")
      .fit_within("10 cycles", "120 cycles");
  keys.optional("pe.dma.tma_latency", dma.tma_latency, "What the engine adds to a copy's latency");
  keys.optional("pe.dma.thread_issue", dma.thread_issue,
                "What one per-thread copy or asynchronous MMA instruction costs its warp")
      .fit_within("1 cycles", "40 cycles");
  keys.optional("pe.dma.thread_operations", dma.thread_operations,
                "The vector operations of one thread's copy, with its address and predicate", kCost)
      .fit_within("1", "8");
  keys.optional("pe.dma.thread_queue", dma.thread_queue,
                "Threads stall while more than this waits for the port", kSize)
      .fit_within("0 KiB", "32 KiB");
}

void declare_cache(Parameters& keys, CacheSpec& cache) {
  keys.optional("cache.capacity", cache.capacity, "The L2 in front of a SIP's memory; 0 B for none",
                {0, 0x1p40});
  keys.optional("cache.usable", cache.usable, "The part of it that behaves as an ideal LRU cache",
                kPositiveFraction);
  keys.optional("cache.halves", cache.halves,
                "Whether it has two halves, each of which copies what its cubes read of the other");
  keys.optional("cache.copy_cost", cache.copy_cost,
                "The extra room that data takes when both halves read it", kFraction)
      .fit_within("0", "1");
  keys.optional("cache.bandwidth", cache.bandwidth, "Reads, all PEs together. Absent: unlimited");
  keys.optional("cache.write_cost", cache.write_cost, "A written byte's time over a read byte's",
                kCostOfOneOrMore);
  keys.optional("cache.padding_cost", cache.padding_cost,
                "The same for a byte in an out-of-bounds row of a TMA box, since a few slices "
                "serve all those",
                kCost)
      .fit_within("0", "6");
  keys.optional("cache.padding_wait", cache.padding_wait,
                "The queue beyond which a cube's requests for such rows merge. Absent: never")
      .fit_within("500 ns", "5000 ns");
  keys.optional("cache.smallest_request", cache.smallest_request,
                "A shorter request takes the cache and the links as long as one of this size",
                {1, 4096})
      .fit_within("32 B", "128 B");
  keys.optional("cache.latency", cache.latency, "A hit, from the PE and back");
  keys.optional("cache.loaded_latency", cache.loaded_latency,
                "Added to that for a box of 16 KiB, times the square of the utilisation")
      .fit_within("0 ns", "600 ns");
  keys.optional("cache.box_exponent", cache.box_exponent,
                "The power of a box's size with which that grows, since it waits for its slowest "
                "line",
                kFraction)
      .fit_within("0", "1");
  keys.optional("cache.latency_spread", cache.latency_spread,
                "The part of that by which one read differs from the next, up or down", kFraction)
      .fit_within("0", "1");
  keys.optional("cache.load_smoothing", cache.load_smoothing,
                "The time constant of that utilisation")
      .fit_within("100 ns", "5000 ns");
  keys.optional("cache.far_latency", cache.far_latency, "Added for lines in the other half");
  keys.optional("cache.far_bandwidth", cache.far_bandwidth,
                "Between the halves, both ways together. Absent: unlimited");
}

void declare_memory(Parameters& keys, MemorySpec& memory) {
  keys.optional("memory.kind", memory.kind, "Its kind of DRAM, which sets only energy and area");
  keys.optional("memory.capacity", memory.capacity,
                "One memory: a SIP's on a crossbar, a PE's slice on a mesh, or a controller's",
                kPositiveSize);
  keys.required("memory.bandwidth", memory.bandwidth, "The peak of one memory");
  keys.optional("memory.channels", memory.channels,
                "Without a cache, the channels that share that peak", {1, 256});
  keys.optional("memory.burst", memory.burst, "What one of them reads or writes at once",
                {1, 65536});
  keys.optional("memory.efficiency", memory.efficiency, "The part of the peak that reads reach",
                kPositiveFraction);
  keys.optional("memory.strided_cost", memory.strided_cost,
                "The time to read a tile whose rows lie apart, over a contiguous one's",
                kCostOfOneOrMore)
      .fit_within("1", "1.5");
  keys.optional("memory.part_line_cost", memory.part_line_cost,
                "The same for rows of half a line or less, if the copy is `by_sector`",
                kCostOfOneOrMore)
      .fit_within("1", "2");
  keys.optional("memory.write_cost", memory.write_cost, "A written byte's time over a read byte's",
                kCostOfOneOrMore);
  keys.required("memory.latency", memory.latency, "What memory adds to the network and the cache");
  keys.optional("memory.loaded_latency", memory.loaded_latency,
                "Added to that, times the square of the utilisation")
      .fit_within("0 ns", "1000 ns");
  keys.optional(
          "memory.box_exponent", memory.box_exponent,
          "For a miss of the cache: the power of its size, over 16 KiB, with which that grows",
          kFraction)
      .fit_within("0", "1");
  keys.optional("memory.load_smoothing", memory.load_smoothing,
                "The time constant of that utilisation")
      .fit_within("100 ns", "5000 ns");
}

void declare_launch(Parameters& keys, LaunchSpec& launch) {
  keys.optional("launch.latency", launch.latency, "From a kernel's start to its first block");
  keys.optional("launch.cluster_latency", launch.cluster_latency,
                "What a launch of clusters adds to it")
      .fit_within("0 ns", "2000 ns");
  keys.optional("launch.block_latency", launch.block_latency,
                "From a block's end to the start of the block that takes its place");
  keys.optional("launch.block_interval", launch.block_interval,
                "The least time between two block starts in a SIP");
  keys.optional("launch.jitter", launch.jitter,
                "A block starts, and frees its place, up to this much late; the same on every run")
      .fit_within("0 ns", "500 ns");
  keys.optional("launch.gap", launch.gap,
                "From a kernel's end to the start of the next, in a graph of launches. Absent: "
                "`launch.latency`");
}

}  // namespace

Parameters parameters_of(Machine& machine) {
  Parameters keys;
  declare_identity(keys, machine);
  declare_sip_spec(keys, machine.sip);
  declare_cube(keys, machine.cube);
  declare_pe(keys, machine.pe);
  declare_throttle(keys, machine.pe.throttle);
  declare_scratchpad(keys, machine.pe.scratchpad);
  declare_matrix(keys, machine.pe.matrix);
  declare_tensor_memory(keys, machine.pe.tensor_memory);
  declare_vector(keys, machine.pe.vector);
  declare_dma(keys, machine.pe.dma);
  declare_cache(keys, machine.cache);
  declare_memory(keys, machine.memory);
  declare_atomic_spec(keys, machine.atomics);
  declare_launch(keys, machine.launch);
  declare_power(keys, machine.power);
  declare_technology(keys, machine.technology);
  declare_network_spec(keys, machine.network);
  for (auto& [lowering, style] : machine.styles) {
    keys.optional("styles." + lowering, style,
                  "The style of such a kernel, where a workload names none. Absent on a GPU: the "
                  "vendor's library or a CUDA kernel, if there is one");
  }
  return keys;
}

}  // namespace tilesim
