#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sim/program/group_shares.hpp"
#include "sim/program/instruction.hpp"
#include "sim/program/statement.hpp"

namespace tilesim {

struct BlockIndex {
  Count cluster = 0;
  int rank = 0;
};

// Some of a block's warps, which run its statements in order.
struct Role {
  std::string name;
  Count warps = 1;
  std::vector<Statement> body{};
};

// What one block holds while it is resident.
struct Footprint {
  Bytes scratchpad;
  Count warps = 1;
  // Both for each thread, in 4-byte words.
  Count registers = 0;
  Count spills = 0;
  // What the tensors that live in a PE's scratchpad take of it, however many blocks are there.
  Bytes set_aside{};
  Bytes tensor_memory{};
};

// One kernel: a grid of clusters of blocks, dispatched in order.
struct Launch {
  std::string name;
  Count clusters = 0;
  int cluster_size = 1;
  // Whether block i must run on member i of the program's PEs.
  bool pinned = false;
  Footprint footprint{};
  std::vector<Role> roles{};
  // The clusters that each SIP, cube or PE runs, so that they are beside their data. Empty: any
  // runs anywhere.
  GroupShares shares{};
  Level shared_among = Level::Sip;

  Declarations<Buffer> buffers{};
  Declarations<Barrier> barriers{};
  Declarations<CopySpec> copies{};
  Declarations<MmaSpec> mmas{};
  Declarations<VectorSpec> vectors{};
  Declarations<QueueSpec> queues{};

  // What the host copies to every replica before the launch, and from one after it.
  std::vector<TensorId> host_writes{};
  std::vector<TensorId> host_reads{};

  Count blocks() const { return clusters * cluster_size; }

  void share_out(GroupShares of_groups, Level among = Level::Sip) {
    clusters = of_groups.total();
    shares = std::move(of_groups);
    shared_among = among;
  }

  Count warps_of_roles() const;
  // Of those in the scratchpad that overlay no others.
  Bytes room_of_buffers() const;

  // One barrier for each slot of a ring. Returns the first.
  BarrierId add_barriers(const Barrier& barrier, int slots);
};

class BoundProgram;

// The tile program: launches that run one after another over the same tensors.
struct Program {
  PeSet pes;
  Declarations<Tensor> tensors{};
  std::vector<Launch> launches{};
  // Without padding or masked work.
  Count useful_flops = 0;
  Dtype compute_dtype = Dtype::F16;
  // `count_work` works these out: about how many MMAs or copies all blocks make together, which
  // sets the cost of simulating; and the FLOPs with padding and masked work.
  double steps = 0;
  double padded_flops = 0;
  // The steps that it was lowered from, if a user wrote them.
  std::shared_ptr<const BoundProgram> source{};
  // Very long transfers move in pieces of this many `pe.dma.chunk`, which simulates faster.
  Count chunks_a_piece = 1;
  // What whoever made it wants a reader of its results to know.
  std::vector<std::string> notes{};

  // Whether every operand is checked as it is used, as it must be in a program that was read.
  bool is_checked = false;

  // Throws std::logic_error if there is none.
  TensorId tensor_named(std::string_view name) const;
};

// What the roles of a stuck block wait for, for deadlock reports.
std::string describe_wait(const Launch& launch, BlockIndex block, const Role& role,
                          const Instruction& instruction, const std::string& source);

}  // namespace tilesim
