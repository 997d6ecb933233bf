#pragma once

#include <boost/circular_buffer.hpp>
#include <deque>

#include "sim/engine/network/multicast_group.hpp"
#include "sim/engine/pe/gathered_boxes.hpp"
#include "sim/engine/pe/l1_cache.hpp"
#include "sim/engine/run_context.hpp"

namespace tilesim {

struct Multicast;

// A copy that has been issued.
struct Transfer {
  Copy copy;
  const CopyCost* cost = nullptr;
  Block* block = nullptr;
  // The role to hold up until the port has taken all of it; none if it goes on at once.
  RoleRun* issuer = nullptr;
  // What lies inside the tensor, and how far it has been sent.
  Extent extent;
  // When its last instruction has been issued.
  Moment issued{};
  // What its next piece has waited for.
  Trail trail = 0;
  Offset sent{};
  // When its first piece left.
  Time left{};
  Moment port_done{};
  Moment done{};
  // If it is gathered, the members above describe one box after another.
  std::shared_ptr<GatheredBoxes> gathered{};
  std::shared_ptr<Multicast> multicast{};

  bool is_at_start() const {
    return sent.row + sent.column == 0 && (!gathered || gathered->next == 1);
  }
  // False if there is none.
  bool take_next_box() {
    if (!gathered || gathered->next == gathered->boxes.size()) {
      return false;
    }
    const GatheredBoxes::Box& box = gathered->boxes[gathered->next++];
    copy.matrix = box.matrix;
    copy.in_tensor = box.at;
    extent = box.extent;
    sent = {};
    return true;
  }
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

  void enqueue(const Transfer& transfer);
  bool send(Transfer& transfer, Time now);
  void send_piece(Transfer& transfer, const Piece& piece, Time now);
  // Of a box that lies wholly outside its tensor.
  void send_padding(Transfer& transfer, Time now);
  // What the lines of the PE's other blocks add to a piece that has left the port.
  Time mixed_in(const Transfer& transfer, Time now) const;
  // When the transfer's next piece, of this size, may leave.
  Moment admission(const Transfer& transfer, Bytes bytes, Time now);
  // Holds the port and the scratchpad of every block that the transfer reaches.
  Holdup pass_ports(const Transfer& transfer, Cycles port, Cycles filling, Time now);
  // Moves the transfer's `port_done` on to a piece that passes the ports so.
  void leave_ports(Transfer& transfer, const Holdup& ports, bool last);
  void complete(const Transfer& transfer);

  RunContext& context_;
  int member_;
  int own_scratchpad_;
  Cycles chunk_;
  Count transfer_limit_;
  Resource port_;
  Resource& scratchpad_;
  Resource fill_port_;
  L1Cache l1_;

  std::deque<Transfer> queue_;
  Moment next_attempt_{kNever};
  // Why the port is taken.
  Trail backlog_ = 0;
  boost::circular_buffer<InFlight> in_flight_;
  Bytes bytes_in_flight_;
  Count transfers_in_flight_ = 0;
  Time transfers_flew_{};
  // In picoseconds.
  double bytes_flew_ = 0;
};

}  // namespace tilesim
