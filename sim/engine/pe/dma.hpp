#pragma once

#include <deque>

#include "sim/engine/network/multicast_group.hpp"
#include "sim/engine/pe/gathered_pieces.hpp"
#include "sim/engine/pe/l1_cache.hpp"
#include "sim/engine/pe/short_queue.hpp"
#include "sim/engine/run_context.hpp"

namespace tilesim {

struct Multicast;

// A copy that has been issued.
struct Transfer {
  Transfer(const Copy& asked, const CopyCost& its_cost, RoleRun& role, Moment when_issued)
      : copy(asked),
        cost(&its_cost),
        block(role.block),
        issuer(cost->holds_role ? &role : nullptr),
        extent(clipped(asked, *cost->spec, *cost->tensor)),
        issued(when_issued),
        trail(role.trail) {}

  Copy copy;
  const CopyCost* cost;
  Block* block;
  // The role to hold up until the port has taken all of it; none if it goes on at once.
  RoleRun* issuer;
  // What lies inside the tensor, and how far it has been sent.
  Extent extent;
  Offset sent{};
  // When its last instruction has been issued.
  Moment issued;
  // What its next piece has waited for.
  Trail trail;
  // When its first piece left.
  Time left = kNever;
  Moment port_done{};
  Moment done{};
  std::shared_ptr<GatheredPieces> gathered;
  std::shared_ptr<Multicast> multicast;
};

// The loads of other blocks that a load stands for.
struct Multicast {
  std::shared_ptr<MulticastGroup> group;
  std::vector<Transfer> others;
};

// One direction of a PE's DMA. It sends transfers in order, a piece at a time, no further ahead of
// its port than a chunk, and with no more in flight than the limits allow.
class DmaChannel {
 public:
  DmaChannel(RunContext& context, int member, Bandwidth port, Resource& scratchpad);

  // For the usual transfer, which is one piece that can leave now. False, and nothing is sent, for
  // any other. Inlined, this keeps the transfer in registers and drops what it does not need.
  bool send_at_once(Transfer transfer, Time now);
  // True if all of the transfer has been sent; if not, it waits in the queue.
  bool submit(Transfer& transfer, Time now);
  // When the queue can move; kNever if it is empty.
  Time next_attempt() const { return next_attempt_.time; }
  void resume(Time now);

  L1Cache& l1() { return l1_; }
  Resource& port() { return port_; }
  const Resource& port() const { return port_; }
  const Resource& fill_port() const { return fill_port_; }
  // How long all that was in flight would have kept each limit full.
  Time time_at_transfer_limit() const { return transfers_flew_ / transfer_limit_; }
  Time time_at_byte_limit() const { return picoseconds(bytes_flew_); }

 private:
  struct InFlight {
    Moment done;
    Bytes bytes;
    bool ends_transfer;
  };

  // A piece as it leaves.
  struct Leaving {
    Piece piece;
    const PieceCost& cost;
    // Where it starts in the tensor.
    Count matrix;
    Offset at;
    bool is_last;
    // If the piece is gathered from several tiles of the cache.
    std::span<const CachedPart> tiles{};
  };

  // Its block now has to wait for it.
  static void count_in(const Transfer& transfer);
  void enqueue(const Transfer& transfer);
  bool send(Transfer& transfer, Time now);
  bool send_gathered(Transfer& transfer, Time now);
  // Whether the transfer's next piece, of this size, may leave now.
  bool admit(const Transfer& transfer, Bytes bytes, Time now);
  // If not, this sets the next attempt.
  void wait_for_room(const Transfer& transfer, Bytes bytes, Time now);
  bool has_too_many(const Transfer& transfer) const {
    return transfer.left == kNever && transfers_in_flight_ >= transfer_limit_;
  }
  void retire_oldest();
  // All of it has been sent. Returns when it will be over.
  Time complete(const Transfer& transfer);
  // Also tells the observer.
  void complete_and_tell(const Transfer& transfer);
  // For the blocks that a multicast stands for.
  static void complete_others(Multicast& multicast, Moment done);

  // dma_pieces.cpp.
  void send_piece(Transfer& transfer, const Leaving& leaving, Time now);
  void send_parts(Transfer& transfer, std::span<const GatheredPieces::Part> parts,
                  const PieceCost& price, Time now);
  // The part of a box outside its tensor goes with the last piece. Returns what it asks for.
  static Bytes add_padding(const Transfer& transfer, Cycles& port, Cycles& filling);
  // Of a box that lies wholly outside its tensor.
  void send_padding(Transfer& transfer, Time now);
  Updated send_update(const Transfer& transfer, const Leaving& leaving, const Access& access);
  // What the lines of the PE's other blocks add to a piece that has left the port.
  Time mixed_in(const Transfer& transfer, Time now) const;
  // Holds the port and the scratchpad of every block that the transfer reaches.
  Holdup pass_ports(const Transfer& transfer, Cycles port, Cycles filling, Time now);
  static Holdup pass_ports_of(const Cluster& cluster, Ranks ranks, const CopyCost& cost,
                              Cycles port, Cycles filling, Time now);
  void pass_own_ports(const CopyCost& cost, Cycles port, Cycles filling, Time now, Holdup& last);
  // Moves the transfer's `port_done` on to a piece that passes the ports so.
  void leave_ports(Transfer& transfer, const Holdup& ports, bool last);

  RunContext& context_;
  int member_;
  int own_scratchpad_;
  Cycles chunk_;
  Count transfer_limit_;
  Resource port_;
  Resource& scratchpad_;
  Resource fill_port_;

  Moment next_attempt_{kNever};
  // Why the port is taken.
  Trail backlog_ = 0;
  ShortQueue<InFlight> in_flight_;
  Bytes bytes_in_flight_;
  Count transfers_in_flight_ = 0;
  Time transfers_flew_{};
  // In picoseconds.
  double bytes_flew_ = 0;
  L1Cache l1_;
  std::vector<CachedPart> tiles_;
  std::deque<Transfer> queue_;
};

}  // namespace tilesim
