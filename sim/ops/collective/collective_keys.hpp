#pragma once

#include <array>
#include <optional>

#include "sim/ops/workload.hpp"

namespace tilesim {

enum class CollectiveOp { AllReduce, AllGather, ReduceScatter, AllToAll };
constexpr auto names_of(CollectiveOp) {
  return std::array{"all_reduce", "all_gather", "reduce_scatter", "all_to_all"};
}

constexpr bool adds_up(CollectiveOp op) {
  return op == CollectiveOp::AllReduce || op == CollectiveOp::ReduceScatter;
}

enum class Algorithm { Ring, Hierarchical, Switch, OneShot, TwoShot };
constexpr auto names_of(Algorithm) {
  return std::array{"ring", "hierarchical", "switch", "one_shot", "two_shot"};
}

constexpr bool can_carry(Algorithm algorithm, CollectiveOp op) {
  return algorithm < Algorithm::OneShot || op == CollectiveOp::AllReduce;
}

// Whether each shard goes straight to its owner. Only in `switch` may a switch add it on the way.
constexpr bool is_direct(Algorithm algorithm) {
  return algorithm == Algorithm::Switch || algorithm == Algorithm::TwoShot;
}

// How a receiver learns that data has come: by a flag for each slot, for each 128 B, or in each 8
// B.
enum class Protocol { Simple, Ll128, Ll };
constexpr auto names_of(Protocol) {
  return std::array{"simple", "ll128", "ll"};
}

enum class DeviceKind { Sip, Cube, Pe };
constexpr auto names_of(DeviceKind) {
  return std::array{"sip", "cube", "pe"};
}

// The size of a collective.
struct CollectiveKeys {
  CollectiveOp op = CollectiveOp::AllReduce;
  std::optional<Count> devices;
  std::optional<DeviceKind> device;
  std::optional<Count> bytes;

  void declare(Parameters& keys) {
    keys.required("devices", devices, "Devices that take part in a collective", {1, 65536});
    keys.optional("device", device,
                  "What one of them is. Absent: the largest unit that the machine has enough of");
    Parameter& key = keys.required(
        "bytes", bytes,
        "The larger of one device's input and output, as in nccl-tests. It may have a unit: 64 MiB",
        {1, 0x1p40});
    key.read = [read = key.read](std::string_view text) {
      Bytes size;
      return read(text) || (parse(text, size) && read(print(size.count())));
    };
  }
};

struct CollectiveTiling {
  std::optional<Algorithm> algorithm;
  std::optional<Protocol> protocol;
  std::optional<Count> channels;

  void declare(Parameters& keys) {
    keys.optional("algorithm", algorithm, "The way that the data takes");
    keys.optional("protocol", protocol, "How its receivers learn that data has come");
    keys.optional("channels", channels, "The PEs of each device that move the data", {1, 65536});
  }
};

inline const CollectiveKeys& collective_keys(const Workload& workload) {
  return workload.own<CollectiveKeys>();
}
inline const CollectiveTiling& collective_tiling(const Tiling& tiling) {
  return tiling.own<CollectiveTiling>();
}

}  // namespace tilesim
