#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/base/dtype.hpp"
#include "sim/base/settings.hpp"
#include "sim/base/units.hpp"
#include "sim/topology/atomic_spec.hpp"
#include "sim/topology/network_spec.hpp"
#include "sim/topology/power.hpp"
#include "sim/topology/technology.hpp"

// A machine as its topology file describes it. machine_parameters.cpp gives each field's meaning.
namespace tilesim {

enum class CountScope { Sip, Cube };
constexpr auto names_of(CountScope) {
  return std::array{"sip", "cube"};
}

struct ScratchpadSpec {
  Bytes capacity;
  Bytes reserved;
  Bytes allocation_unit{128};
  std::optional<Bytes> with_cache;
  Bandwidth bandwidth;
  std::optional<Bandwidth> fill_bandwidth;
  double async_fill_cost = 1;
  bool streams = false;
  // If it streams, its real size. `capacity`, which is what a block may use, then has no limit.
  std::optional<Bytes> built;
};

// What stays in the cells of a systolic array: the sums, B or A.
enum class Dataflow { OutputStationary, WeightStationary, InputStationary };
constexpr auto names_of(Dataflow) {
  return std::array{"output_stationary", "weight_stationary", "input_stationary"};
}

struct MatrixUnitSpec {
  FlopRate rate;
  // 0 for a 4-bit type that it lacks.
  std::array<double, kDtypeCount> dtype_rates{1, 1, 0.25, 0.5, 2, 2, 0.25, 0, 0};
  bool async = true;
  bool any_layout = false;
  bool pairs = false;
  Count rows = 64;
  Count columns = 256;
  std::optional<Dataflow> dataflow;
  Count arrays = 1;
  bool overlaps_folds = false;
  Delay latency;
  double queue_depth = 1024;
  double issue_share = 0;
  double warp_rate = 1;
  Delay warp_latency;

  bool shares_vector_slot = false;

  // The narrowest of its own types that holds this one.
  Dtype native(Dtype dtype) const {
    if (dtype_rates[table_index(dtype)] > 0) {
      return element_of(dtype);
    }
    return is_integer(dtype) ? Dtype::I8 : Dtype::Fp8;
  }
  double rate_of(Dtype dtype) const { return dtype_rates[table_index(native(dtype))]; }
};

struct TensorMemorySpec {
  Bytes capacity;
  Count lanes = 128;
};

struct VectorUnitSpec {
  OperationRate rate;
  OperationRate special_rate;
  Delay warp_interval;
  Delay latency;
};

struct DmaSpec {
  bool tma = true;
  bool async = true;
  Bandwidth bandwidth;
  std::optional<Bandwidth> thread_bandwidth;
  std::optional<Bandwidth> write_bandwidth;
  Bytes request{1};
  std::optional<Delay> request_interval;
  Bytes chunk{Count{32} << 10};
  double interleaving = 0;
  Bytes in_flight{Count{256} << 10};
  std::optional<Bytes> thread_in_flight;
  std::optional<Count> transfers;
  Delay tma_issue;
  Delay tma_latency;
  Delay thread_issue;
  double thread_operations = 3;
  Bytes thread_queue{Count{1} << 20};
};

struct PeSpec {
  Count count = 1;
  CountScope count_per = CountScope::Sip;
  Frequency clock;
  ThrottleSpec throttle;
  Count blocks = 1;
  Count threads = 1024;
  Count block_threads = 1024;
  Count warp_size = 32;
  Count partitions = 1;
  std::optional<Count> registers;
  Count thread_registers = 255;
  Delay barrier_latency;
  Delay handoff_latency;
  ScratchpadSpec scratchpad;
  MatrixUnitSpec matrix;
  TensorMemorySpec tensor_memory;
  VectorUnitSpec vector;
  DmaSpec dma;
};

struct CubeSpec {
  Count count = 1;
  std::vector<Count> sizes;
  std::vector<Count> lone_pes;
  Count cluster_blocks = 1;
  Delay cluster_latency;
  std::optional<Bandwidth> bandwidth;
  Delay share_window;
  double share_saving = 0;
  double share_backlog = 0;
  double unfairness = 0;
};

struct CacheSpec {
  Bytes capacity;
  double usable = 1;
  bool halves = false;
  double copy_cost = 1;
  std::optional<Bandwidth> bandwidth;
  double write_cost = 1;
  double padding_cost = 0;
  std::optional<Delay> padding_wait;
  Bytes smallest_request{1};
  Delay latency;
  Delay loaded_latency;
  double box_exponent = 0.5;
  double latency_spread = 0;
  Delay load_smoothing{750e-9};

  Delay far_latency;
  std::optional<Bandwidth> far_bandwidth;
};

struct MemorySpec {
  DramKind kind = DramKind::Hbm;
  Bytes capacity{Count{1} << 40};
  Bandwidth bandwidth;
  Count channels = 1;
  Bytes burst{1};
  double efficiency = 1;
  double strided_cost = 1;
  double part_line_cost = 1;
  double write_cost = 1;
  Delay latency;
  Delay loaded_latency;
  double box_exponent = 0;
  Delay load_smoothing{750e-9};
};

struct LaunchSpec {
  Delay latency;
  Delay cluster_latency;
  Delay block_latency;
  Delay block_interval;
  Delay jitter;
  std::optional<Delay> gap;
};

struct Machine {
  std::string name;
  std::string description;
  bool validated = false;
  std::string note;
  std::vector<std::string> gpu_names;
  SipSpec sip;
  CubeSpec cube;
  PeSpec pe;
  CacheSpec cache;
  MemorySpec memory;
  AtomicSpec atomics;
  LaunchSpec launch;
  PowerSpec power;
  Technology technology;
  NetworkSpec network;
  // Default kernel styles, by the name of their lowering.
  std::map<std::string, std::string, std::less<>> styles;

  // The values as written, with their lines and sources.
  Settings settings;

  bool has_cache() const { return cache.capacity > Bytes(0); }
  // FLOP a cycle of one PE.
  double matrix_rate(Dtype dtype) const {
    return pe.matrix.rate.per_cycle(pe.clock) * pe.matrix.rate_of(dtype);
  }
};

}  // namespace tilesim
