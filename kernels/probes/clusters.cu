// How SMs are grouped, how many clusters fit, and what Hopper's barriers cost.

#include <algorithm>
#include <functional>
#include <map>

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/probes/traffic.hpp"
#include "kernels/ptx/barrier.cuh"

namespace tilesim::gpu {
namespace {

constexpr int kRounds = 1000;

// Uneven lives make later clusters take new combinations of SMs.
__global__ void note_sm(int* sms) {
  sms[blockIdx.x] = sm_id();
  __nanosleep(blockIdx.x * 2654435761U >> 20);
}

template <bool OrdersMemory>
__global__ void repeat_cluster_barrier(Lap* laps) {
  cluster_sync();
  const Stopwatch stopwatch;
  for (int round = 0; round < kRounds; ++round) {
    if constexpr (OrdersMemory) {
      cluster_sync();
    } else {
      cluster_rendezvous();
    }
  }
  stopwatch.stop(laps);
}

// Two warps, of one block or of two, wake each other in turn.
__global__ void pass_mbarrier(Lap* laps, bool between_blocks) {
  const RingBarriers barriers{smem_address(dynamic_smem())};
  if (threadIdx.x == 0) {
    barriers.init(2, 1);
    publish_barriers();
  }
  cluster_sync();
  const int side = between_blocks ? blockIdx.x : warp_index();
  const Stopwatch stopwatch;
  if (lane_index() == 0) {
    for (int round = 0; round < kRounds; ++round) {
      barriers.full(side).wait((round + side + 1) % 2);
      if (between_blocks) {
        barriers.full(1 - side).arrive_at(1 - side);
      } else {
        barriers.full(1 - side).arrive();
      }
    }
  }
  stopwatch.stop(laps);
  cluster_sync();
}

std::vector<SmList> largest_first(std::vector<SmList> groups) {
  std::ranges::stable_sort(groups, std::greater(), [](const SmList& sms) { return sms.size(); });
  return groups;
}

// A cluster never spans GPCs, so SMs that ever share one belong together.
std::vector<SmList> find_cluster_groups(const Bench& bench) {
  std::map<int, int> gpc_of;
  for (const int sm : bench.all_sms) {
    gpc_of[sm] = sm;
  }
  for (int size = 2; size <= 8; ++size) {
    LaunchShape shape = bench.one_block_per_sm(1);
    shape.blocks *= 8 * size;
    shape.cluster = size;
    const Buffer noted(shape.blocks * std::int64_t{sizeof(int)});
    launch(note_sm, shape, noted.data<int>());
    const std::vector<int> sms = noted.read<int>();
    for (int block = 0; block < shape.blocks; ++block) {
      const int kept = gpc_of.at(sms[block - block % size]);
      const int merged = gpc_of.at(sms[block]);
      for (auto& [sm, gpc] : gpc_of) {
        gpc = gpc == merged ? kept : gpc;
      }
    }
  }
  std::map<int, SmList> members;
  for (const auto& [sm, gpc] : gpc_of) {
    members[gpc].push_back(sm);
  }
  std::vector<SmList> groups;
  for (const auto& [gpc, sms] : members) {
    groups.push_back(sms);
  }
  return largest_first(groups);
}

double reading_ns(const Bench& bench, const SmList& sms) {
  return run_traffic_warm(bench, {.sms = sms, .slice_bytes = 256 * kKiB, .passes = 16}).span_ns();
}

// How much longer the group takes to read from L2 when the stray does the same.
double slowdown(const Bench& bench, const SmList& group, const SmList& stray) {
  SmList both = group;
  both.insert(both.end(), stray.begin(), stray.end());
  return reading_ns(bench, both) / reading_ns(bench, group);
}

// So that all chips of a model fit the same clusters, some TPCs never join one larger than
// themselves. Each still sits in a GPC: the one that its traffic slows most.
std::vector<SmList> join_strays(const Bench& bench, const std::vector<SmList>& groups) {
  const auto is_stray = [](const SmList& sms) { return sms.size() <= 2; };
  std::vector<SmList> gpcs = groups;
  std::erase_if(gpcs, is_stray);
  if (gpcs.empty()) {
    return groups;
  }
  for (std::size_t stray = gpcs.size(); stray < groups.size(); ++stray) {
    std::vector<double> slowdowns;
    for (std::size_t gpc = 0; gpc < gpcs.size(); ++gpc) {
      slowdowns.push_back(slowdown(bench, groups[gpc], groups[stray]));
    }
    SmList& home = gpcs[std::ranges::max_element(slowdowns) - slowdowns.begin()];
    home.insert(home.end(), groups[stray].begin(), groups[stray].end());
  }
  return largest_first(gpcs);
}

void report_groups(Bench& bench, const std::string& name, const std::vector<SmList>& groups,
                   const std::string& method) {
  bench.report(name + "_count", static_cast<double>(groups.size()), Unit::Count, method);
  for (std::size_t index = 0; index < groups.size(); ++index) {
    bench.report(name + "_" + std::to_string(index) + "_sms",
                 static_cast<double>(groups[index].size()), Unit::Count, method);
  }
}

void probe_barriers(Bench& bench) {
  for (const int size : {2, 4, 8}) {
    LaunchShape shape = bench.one_block_per_sm(128);
    shape.blocks = size;
    shape.cluster = size;
    bench.report("cluster_barrier_" + std::to_string(size),
                 time_warm(repeat_cluster_barrier<true>, shape).mean_cycles() / kRounds,
                 Unit::Cycles, "barrier.cluster with release and acquire, 128 threads a block.");
    bench.report("cluster_barrier_relaxed_" + std::to_string(size),
                 time_warm(repeat_cluster_barrier<false>, shape).mean_cycles() / kRounds,
                 Unit::Cycles, "barrier.cluster with a relaxed arrival, 128 threads a block.");
  }
  const int smem_bytes = bench.one_block_per_sm(32).smem_bytes;
  const Laps local = time_warm(pass_mbarrier, {.threads = 64, .smem_bytes = smem_bytes}, false);
  bench.report("mbarrier_handoff", local.mean_cycles() / (2 * kRounds), Unit::Cycles,
               "From one warp's arrival until a waiting warp of the same block runs.");
  const Laps remote =
      time_warm(pass_mbarrier, {.blocks = 2, .smem_bytes = smem_bytes, .cluster = 2}, true);
  bench.report("mbarrier_remote_handoff", remote.mean_cycles() / (2 * kRounds), Unit::Cycles,
               "From one warp's arrival until a waiting warp of another block runs.");
}

}  // namespace

void probe_clusters(Bench& bench) {
  const std::vector<SmList> groups = find_cluster_groups(bench);
  report_groups(bench, "cluster_group", groups, "SMs that were seen to share clusters.");
  bench.gpcs = join_strays(bench, groups);
  report_groups(bench, "gpc", bench.gpcs, "A cluster group and the lone TPCs that share its port.");
  for (const int size : {2, 4, 8, 16}) {
    LaunchShape shape = bench.one_block_per_sm(128);
    shape.cluster = size;
    bench.report("resident_clusters_" + std::to_string(size),
                 resident_clusters(address_of(note_sm), shape), Unit::Count,
                 "Clusters of this size that the driver fits at one block an SM.");
  }
  probe_barriers(bench);
}

}  // namespace tilesim::gpu
