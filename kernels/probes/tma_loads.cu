// TMA loads: latency, bandwidth, sharing, multicast, rows out of bounds, and latency under load.

#include <algorithm>

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/ptx/tma.cuh"
#include "kernels/runtime/tensor_map.hpp"

namespace tilesim::gpu {
namespace {

// Boxes are cut from rows of 2 KiB, as they would be from a GEMM operand.
constexpr unsigned kColumns = 1024;
constexpr int kBarrierBytes = 1024;
// One thread cannot wait and issue fast enough to reach the limits of TMA.
constexpr int kMostIssuers = 4;

// Each SM, or each cluster, goes round its own boxes of the arena with some of them in flight.
struct Stream {
  SmList sms;
  int box_rows = 128;
  int row_bytes = 128;
  int in_flight = 8;
  // How many different boxes; the default stays in L2.
  int distinct = 8;
  int total = 512;
  int cluster = 1;
  int issuers = kMostIssuers;
  // Rows of each box that are inside the tensor; 0 for all.
  int valid_rows = 0;
  // SMs with the same entry here read the same boxes. Empty: each has its own.
  std::vector<int> groups{};

  int box_bytes() const { return box_rows * row_bytes; }
};

// Counts are for each issuer. The issuers take the boxes in turn.
struct StreamArguments {
  CUtensorMap map;
  const int* ranks;
  int box_bytes;
  int box_columns;
  int rows_per_block;
  int issuers;
  int in_flight;
  int distinct;
  int total;
  int cluster;
};

// A lone block refills a slot as soon as it is full; in a cluster, once it is full everywhere.
template <bool Clustered>
__device__ void issue_boxes(const StreamArguments& stream, int owner, int issuer,
                            RingBarriers barriers) {
  const int row = Clustered ? blockIdx.x % stream.cluster * stream.rows_per_block : 0;
  const SmemAddress slots = smem_address(dynamic_smem()) + kBarrierBytes +
                            issuer * stream.in_flight * stream.box_bytes +
                            row * stream.box_columns * 2;
  const unsigned stride = stream.issuers * stream.box_columns;
  const unsigned first = owner * stream.distinct * stride + issuer * stream.box_columns;
  const unsigned end = first + stream.distinct * stride;
  unsigned column = first;
  RingCursor cursor;
  for (int step = 0; step < stream.total; ++step) {
    const Mbarrier full = barriers.full(cursor.slot);
    const SmemAddress to = slots + cursor.slot * stream.box_bytes;
    const BoxOrigin at{static_cast<int>(column % kColumns), row,
                       static_cast<int>(column / kColumns)};
    (Clustered ? barriers.empty(cursor.slot) : full).wait(cursor.parity ^ 1);
    full.arrive_expecting(stream.box_bytes);
    if constexpr (Clustered) {
      tma_multicast(to, stream.map, at, full, (1 << stream.cluster) - 1);
    } else {
      tma_load(to, stream.map, at, full);
    }
    column = column + stride == end ? first : column + stride;
    cursor.advance(stream.in_flight);
  }
  for (int slot = 0; slot < stream.in_flight; ++slot) {
    barriers.full(cursor.slot).wait(cursor.parity ^ 1);
    cursor.advance(stream.in_flight);
  }
}

__device__ void release_boxes(const StreamArguments& stream, RingBarriers barriers) {
  RingCursor cursor;
  for (int step = 0; step < stream.total; ++step) {
    barriers.wait_full(cursor);
    barriers.empty(cursor.slot).arrive_at(lane_index());
    cursor.advance(stream.in_flight);
  }
}

// In a cluster each issuing warp has a partner, which releases its slots.
template <bool Clustered>
__global__ void stream_boxes(Lap* laps, const __grid_constant__ StreamArguments stream) {
  const int owner = Clustered ? blockIdx.x / stream.cluster
                              : __shfl_sync(kAllLanes, rank_or_linger(stream.ranks), 0);
  if (owner < 0) {
    return;
  }
  const int warp = warp_index();
  const bool issues = warp < stream.issuers;
  const int issuer = issues ? warp : warp - stream.issuers;
  const RingBarriers barriers{smem_address(dynamic_smem()) +
                              issuer * stream.in_flight * RingBarriers::kBytesPerStage};
  if (issues && elect_one()) {
    barriers.init(stream.in_flight, stream.cluster);
    publish_barriers();
    prefetch_tensor_map(stream.map);
  }
  cluster_sync();
  const Stopwatch stopwatch;
  if (issues) {
    if (elect_one()) {
      issue_boxes<Clustered>(stream, owner, issuer, barriers);
    }
  } else if (lane_index() < stream.cluster) {
    release_boxes(stream, barriers);
  }
  stopwatch.stop(laps);
  cluster_sync();
}

Laps run(const Bench& bench, const Stream& stream) {
  const int rows = stream.valid_rows > 0 ? stream.valid_rows : stream.box_rows;
  const TensorView tensor{.data = bench.arena.data(),
                          .matrices = bench.arena.bytes() / (2 * kColumns * rows),
                          .rows = rows,
                          .columns = kColumns};
  const Box box{.rows = stream.box_rows / stream.cluster, .columns = stream.row_bytes / 2};
  const Buffer ranks =
      stream.groups.empty() ? rank_table(stream.sms) : Buffer::holding(stream.groups);
  const int issuers = std::min(stream.issuers, stream.in_flight);
  const auto kernel = stream.cluster > 1 ? stream_boxes<true> : stream_boxes<false>;
  LaunchShape shape = bench.one_block_per_sm(issuers * kWarpSize);
  shape.smem_bytes = bench.device.smem_per_block;
  if (stream.cluster > 1) {
    shape.threads *= 2;
    shape.cluster = stream.cluster;
    shape.blocks = stream.cluster * std::min(static_cast<int>(stream.sms.size()) / stream.cluster,
                                             resident_clusters(address_of(kernel), shape));
  }
  return time_warm(kernel, shape,
                   {.map = make_tensor_map(tensor, box),
                    .ranks = ranks.data<int>(),
                    .box_bytes = stream.box_bytes(),
                    .box_columns = box.columns,
                    .rows_per_block = box.rows,
                    .issuers = issuers,
                    .in_flight = stream.in_flight / issuers,
                    .distinct = stream.distinct / issuers,
                    .total = stream.total / issuers,
                    .cluster = stream.cluster});
}

double gb_per_second(const Stream& stream, const Laps& laps) {
  return laps.count() * stream.total * stream.box_bytes() / laps.span_ns();
}

void report_total(Bench& bench, const std::string& name, const Stream& stream,
                  const std::string& method) {
  bench.report(name, gb_per_second(stream, run(bench, stream)), Unit::GbPerSecond, method);
}

void report_per_sm(Bench& bench, const std::string& name, const Stream& stream,
                   const std::string& method) {
  bench.report(name, stream.total * stream.box_bytes() / run(bench, stream).mean_cycles(),
               Unit::BytesPerCycle, method);
}

void probe_one_sm(Bench& bench) {
  for (const int rows : {8, 64, 128, 256}) {
    const Stream stream{.sms = {0}, .box_rows = rows, .in_flight = 1};
    bench.report("tma_latency_" + std::to_string(rows) + "_rows",
                 run(bench, stream).mean_ns() / stream.total, Unit::Ns,
                 "One box of 128 B rows at a time from L2, from issue to the end of the wait.");
  }
  const Stream small{.sms = {0}, .box_rows = 8, .in_flight = 32, .distinct = 64, .issuers = 1};
  bench.report("tma_issue_interval", run(bench, small).mean_cycles() / small.total, Unit::Cycles,
               "One thread waits, arms a barrier and issues a 1 KiB box, 32 in flight.");
  const Stream crowded{.sms = {0}, .box_rows = 8, .in_flight = 64, .distinct = 64};
  bench.report("tma_box_interval_8_rows", run(bench, crowded).mean_cycles() / crowded.total,
               Unit::Cycles, "Time a box of 1 KiB on one SM when four warps issue them.");
  report_per_sm(bench, "tma_bandwidth_one_sm", {.sms = {0}},
                "One SM keeps 8 boxes of 128 rows of 128 B in flight from L2.");
  for (const int bytes : {64, 32}) {
    report_per_sm(bench, "tma_bandwidth_one_sm_" + std::to_string(bytes) + "_byte_rows",
                  {.sms = {0}, .box_rows = 256, .row_bytes = bytes, .distinct = 16},
                  "One SM keeps 8 boxes of 256 narrower rows in flight from L2.");
  }
  for (const int rows : {128, 64, 32, 8, 1}) {
    const Stream stream{.sms = {0}, .in_flight = 12, .valid_rows = rows};
    bench.report("tma_box_interval_" + std::to_string(rows) + "_of_128_rows",
                 run(bench, stream).mean_cycles() / stream.total, Unit::Cycles,
                 "Time a box on one SM when only this many of its rows are inside the tensor.");
  }
}

void probe_sharing(Bench& bench) {
  const SmList& gpc = bench.gpcs.front();
  report_total(bench, "tma_bandwidth_two_sms", {.sms = {0, 1}},
               "The two SMs of a TPC each reread their own boxes from L2.");
  report_total(bench, "tma_bandwidth_one_gpc", {.sms = gpc},
               "The SMs of the largest GPC each reread their own boxes from L2.");
  report_total(bench, "tma_bandwidth", {.sms = bench.all_sms},
               "Every SM rereads its own boxes from L2, so the largest GPC ends last.");
  SmList even;
  for (const SmList& sms : bench.gpcs) {
    even.insert(even.end(), sms.begin(), sms.begin() + bench.gpcs.back().size());
  }
  report_total(bench, "tma_bandwidth_even_gpcs", {.sms = even},
               "As many SMs of each GPC as the smallest has reread their own boxes from L2.");
  for (const int sharers : {2, 4, 32}) {
    Stream stream{.sms = bench.all_sms, .distinct = 8 * std::min(sharers, 16)};
    stream.groups.assign(bench.all_sms.size(), -1);
    int group = -1;
    for (const SmList& sms : bench.gpcs) {
      for (std::size_t index = 0; index < sms.size(); ++index) {
        group += index % sharers == 0 ? 1 : 0;
        stream.groups.at(sms[index]) = group;
      }
    }
    const std::string who = sharers > 4 ? "gpc" : std::to_string(sharers);
    report_total(bench, "tma_bandwidth_shared_by_" + who, stream,
                 "Bytes delivered when neighbours in a GPC read the same boxes at about one time.");
  }
  report_total(bench, "tma_bandwidth_shared_by_all",
               {.sms = bench.all_sms, .distinct = 256, .groups = SmList(bench.all_sms.size(), 0)},
               "Bytes delivered when every SM reads the same boxes at about one time.");
  for (const int size : {2, 4}) {
    const std::string name = "tma_multicast_bandwidth_" + std::to_string(size);
    report_per_sm(bench, name + "_one_cluster", {.sms = SmList(size), .cluster = size},
                  "Bytes delivered to each SM of a lone cluster whose blocks each fetch a part.");
    report_total(bench, name, {.sms = bench.all_sms, .cluster = size},
                 "Bytes delivered to all the clusters that fit, whose blocks each fetch a part.");
  }
}

// With a fixed number of boxes in flight, a box's latency is that number times the time a box.
void probe_under_load(Bench& bench, const std::string& level, int distinct, int total) {
  constexpr int kBoxKib = 4;
  for (const int kib : {4, 8, 16, 32, 64, 128}) {
    const Stream stream{.sms = bench.all_sms,
                        .box_rows = 32,
                        .in_flight = kib / kBoxKib,
                        .distinct = distinct,
                        .total = total};
    const Laps laps = run(bench, stream);
    const std::string name = level + "_loaded_" + std::to_string(kib) + "_kib";
    const std::string method = "Every SM keeps this much in flight, in TMA boxes of 4 KiB.";
    bench.report(name + "_bandwidth", gb_per_second(stream, laps), Unit::GbPerSecond, method);
    bench.report(name + "_latency", laps.mean_ns() * stream.in_flight / total, Unit::Ns, method);
  }
}

}  // namespace

void probe_tma_loads(Bench& bench) {
  probe_one_sm(bench);
  probe_sharing(bench);
  probe_under_load(bench, "l2", 32, 2048);
  probe_under_load(bench, "dram", 2048, 2048);
}

}  // namespace tilesim::gpu
