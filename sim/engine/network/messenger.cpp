#include "sim/engine/network/messenger.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/engine/pe/pe.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kStuckQueuesShown = 8;

Count pieces_in(const QueueShape& shape, Bytes piece) {
  return shape.slots * ceil_div(shape.slot.count(), piece.count());
}

}  // namespace

Messenger::Messenger(const sc_core::sc_module_name& name, Timeline& timeline, int rank,
                     RunContext& context, const Program& program)
    : Actor(name, timeline, rank), context_(context), program_(program) {
  const PeSpec& pe = context.machine.pe;
  send_port_ = ByteTime(pe.dma.write_bandwidth.value_or(pe.dma.bandwidth), pe.clock);
  receive_port_ = ByteTime(pe.dma.bandwidth, pe.clock);
  scratchpad_ = ByteTime(pe.scratchpad.bandwidth, pe.clock);
  context.messenger = this;
}

std::string Messenger::name_of_member(int member) const {
  return context_.memory.topology()
      .floorplan.pes[static_cast<std::size_t>(program_.pes.pe(member))]
      .name();
}

Messenger::Queue& Messenger::queue_between(QueueId id, int from, int to) {
  if (launch_ != context_.launch) {
    launch_ = context_.launch;
    by_ends_.clear();
    due_queues_ = {};
    queues_.clear();
  }
  require(launch_->pinned && std::min(from, to) >= 0 && std::max(from, to) < launch_->blocks(),
          "a message goes between blocks of a pinned launch");
  const std::uint64_t ends = std::uint64_t{id.index} << 48 |
                             static_cast<std::uint64_t>(from) << 24 |
                             static_cast<std::uint64_t>(to);
  Queue*& known = by_ends_[ends];
  if (known != nullptr) {
    return *known;
  }
  const Topology& topology = context_.memory.topology();
  const Machine& machine = context_.machine;
  const Wiring& wiring = topology.network.wiring();
  Queue& queue = queues_.emplace_back();
  known = &queue;
  queue.spec = &launch_->queues[id];
  queue.from = from;
  queue.to = to;
  queue.shape = queue.spec->shape.value_or(machine.network.queue);
  queue.shape.slot = queue.shape.slot * queue.spec->stands_for;
  queue.piece = std::min(queue.shape.slot, machine.pe.dma.chunk * program_.chunks_a_piece);
  queue.unused_slots = queue.shape.slots;
  queue.first_key = next_key_;
  next_key_ += static_cast<std::uint64_t>(pieces_in(queue.shape, queue.piece));

  const int receiver = program_.pes.pe(to);
  const int from_node = wiring.pe_nodes[static_cast<std::size_t>(program_.pes.pe(from))];
  const int to_node = wiring.pe_nodes[static_cast<std::size_t>(receiver)];
  queue.memory = queue.shape.home == Home::Sram
                     ? sram_of(machine, topology.floorplan, receiver)
                     : topology.floorplan.pes[static_cast<std::size_t>(receiver)].memory;
  Fabric& fabric = context_.memory.fabric();
  queue.data = queue.shape.home == Home::Scratchpad
                   ? &fabric.lane(from_node, to_node)
                   : &fabric.path(program_.pes.pe(from), queue.memory).to_memory;
  queue.credits = &fabric.lane(to_node, from_node);
  return queue;
}

void Messenger::post(const Send& send, const RoleRun& role, Resource& port) {
  Queue& queue = queue_between(send.queue, role.block->pe->member(), send.peer);
  queue.send_port = &port;
  enqueue(queue, queue.sends, send, role);
}

void Messenger::post(const Receive& receive, const RoleRun& role, Resource& port) {
  Queue& queue = queue_between(receive.queue, receive.peer, role.block->pe->member());
  queue.receive_port = &port;
  enqueue(queue, queue.receives, receive, role);
}

void Messenger::enqueue(Queue& queue, std::list<Posted>& list, const Message& message,
                        const RoleRun& role) {
  // A block lasts until its messages have been received, so one that never is shows as a deadlock.
  ++role.block->cluster->unfinished;
  const Bytes bytes = launch_->buffers[message.buffer].bytes_of(message.box.area());
  list.push_back({role.block, message.barrier, {role.time, role.trail}, bytes});
  schedule(queue);
}

void Messenger::schedule(Queue& queue) {
  const Time due = std::min(send_time(queue), receive_time(queue));
  if (due < queue.due) {
    queue.due = due;
    due_queues_.emplace(due, tickets_++, &queue);
    wake_at(due);
  }
}

Time Messenger::send_time(const Queue& queue) {
  if (queue.sends.empty()) {
    return kNever;
  }
  const Posted& send = queue.sends.front();
  const Time ready = std::max(send.issued.time, queue.next_piece.time);
  if (send.moved.count() % queue.shape.slot.count() != 0 || queue.unused_slots > 0) {
    return ready;
  }
  return queue.returning.empty() ? kNever : std::max(ready, queue.returning.front().time);
}

Time Messenger::receive_time(const Queue& queue) {
  if (queue.receives.empty() || queue.parcels.empty()) {
    return kNever;
  }
  return std::max(queue.receives.front().issued.time, queue.parcels.front().arrival.time);
}

void Messenger::act() {
  if (now() >= context_.next_epoch) {
    context_.on_epoch();
  }
  while (!due_queues_.empty() && std::get<Time>(due_queues_.top()) <= now()) {
    const auto [due, ticket, queue] = due_queues_.top();
    due_queues_.pop();
    if (due != queue->due) {
      continue;
    }
    if (send_time(*queue) <= now()) {
      send_piece(*queue);
    }
    while (receive_time(*queue) <= now()) {
      receive_piece(*queue);
    }
    queue->due = std::min(send_time(*queue), receive_time(*queue));
    if (queue->due != kNever) {
      queue->due = std::max(queue->due, now());
      due_queues_.emplace(queue->due, tickets_++, queue);
    }
  }
  wake_at(due_queues_.empty() ? kNever : std::get<Time>(due_queues_.top()));
}

void Messenger::send_piece(Queue& queue) {
  const QueueSpec& spec = *queue.spec;
  Posted& send = queue.sends.front();
  const Bytes in_slot(send.moved.count() % queue.shape.slot.count());
  CriticalPath& path = context_.path;
  Moment ready = queue.next_piece;
  ready.keep_later(send.issued);
  if (in_slot == Bytes(0) && queue.unused_slots > 0) {
    --queue.unused_slots;
  } else if (in_slot == Bytes(0)) {
    if (const Moment credit = queue.returning.front(); credit.time > ready.time) {
      ready.trail =
          path.add(credit.trail, Cause::Slots, std::min(send.issued.time, queue.next_piece.time));
    }
    queue.returning.pop_front();
  }
  const Bytes bytes = std::min({queue.piece, queue.shape.slot - in_slot, send.bytes - send.moved});
  const double sent = bytes.real() * spec.sent_bytes;
  const std::uint64_t key =
      queue.first_key +
      static_cast<std::uint64_t>(queue.pieces_sent++ % pieces_in(queue.shape, queue.piece));
  const Time left = context_.reserve(*queue.send_port, ResourceKind::StorePort, queue.from, now(),
                                     send_port_(sent));
  const Time one_way = queue.data->latency();
  const Moment port{left, path.add(ready.trail, Cause::StorePort, queue.send_port->busy_since())};
  Moment held_until{};
  Moment arrival{};
  if (queue.shape.home == Home::Scratchpad) {
    const Time passed = queue.data->carry(now(), sent, bytes.real() * spec.received_bytes);
    Holdup link;
    queue.data->blame(link, passed);
    const Moment served = link.until >= left ? Moment{passed, path.add(ready.trail, link)} : port;
    arrival = {served.time + one_way, path.add(served.trail, Cause::NetworkTrip, served.time)};
    held_until = {passed - queue.data->slack(), served.trail};
  } else {
    const Access access{queue.from, queue.memory, key, Bytes(static_cast<Count>(sent)),
                        now(),      left};
    const Time acknowledged = context_.memory.write(access, 1);
    const Trail trail = context_.memory.explain(path, ready.trail, port, acknowledged);
    arrival = {acknowledged - one_way, trail};
    held_until = {context_.memory.pushed_back_until(access, acknowledged), trail};
  }
  queue.next_piece = held_until;
  queue.next_piece.keep_later(port);

  send.moved += bytes;
  const bool last = send.moved == send.bytes;
  const Time handover = spec.handover.time(context_.machine.pe.clock);
  arrival.time += one_way * (spec.stands_for - 1);
  if (handover > Time::zero()) {
    arrival = {arrival.time + handover * spec.stands_for,
               path.add(arrival.trail, Cause::Handover, arrival.time)};
  }
  queue.parcels.push_back({arrival, bytes, send.bytes, key,
                           last || in_slot + bytes == queue.shape.slot,
                           last ? send.block : nullptr});
  if (last) {
    if (send.barrier) {
      Pe::arrive(*send.block, send.barrier, 0, queue.next_piece, Time::zero());
    }
    queue.sends.pop_front();
  }
}

void Messenger::receive_piece(Queue& queue) {
  const QueueSpec& spec = *queue.spec;
  Posted& receive = queue.receives.front();
  const Parcel parcel = queue.parcels.front();
  queue.parcels.pop_front();
  if (parcel.message_bytes != receive.bytes) {
    throw Refusal("", fmt::format("on queue {}, {} sends {} B where {} receives {} B. Make them "
                                  "equal.",
                                  printable(spec.name), name_of_member(queue.from),
                                  with_commas(parcel.message_bytes.count()),
                                  name_of_member(queue.to), with_commas(receive.bytes.count())));
  }
  const double received = parcel.bytes.real() * spec.received_bytes;
  CriticalPath& path = context_.path;
  Moment ready = receive.issued;
  ready.keep_later(parcel.arrival);
  if (queue.shape.home == Home::Scratchpad) {
    ready.keep_later(receive.done);
    const Time start = std::max(now(), ready.time);
    receive.done = {start + scratchpad_(received), path.add(ready.trail, Cause::Scratchpad, start)};
  } else {
    const Time port = context_.reserve(*queue.receive_port, ResourceKind::LoadPort, queue.to, now(),
                                       receive_port_(received));
    const Time emptied = context_.memory.read(
        {queue.to, queue.memory, parcel.key, Bytes(static_cast<Count>(received)), now(), port});
    const Trail passed = path.add(ready.trail, Cause::LoadPort, queue.receive_port->busy_since());
    receive.done.keep_later(
        {emptied, context_.memory.explain(path, ready.trail, {port, passed}, emptied)});
  }
  if (parcel.ends_slot) {
    // Credits take their time from the links, but overtake the data that waits there.
    queue.credits->carry(now(), (context_.machine.network.credit * spec.stands_for).real());
    queue.returning.push_back(
        {receive.done.time + queue.credits->latency() * spec.stands_for,
         path.add(receive.done.trail, Cause::NetworkTrip, receive.done.time)});
  }
  if (parcel.sender != nullptr) {
    if (receive.barrier) {
      Pe::arrive(*receive.block, receive.barrier, 0, receive.done, Time::zero());
    }
    context_.finish(*parcel.sender->cluster, now());
    receive.block->pe->note_end(receive.done, receive.done);
    context_.finish(*receive.block->cluster, receive.done.time);
    queue.receives.pop_front();
  }
}

std::string Messenger::describe_deadlock() const {
  std::string lines;
  std::size_t stuck = 0;
  for (const Queue& queue : queues_) {
    const bool unmet = !queue.receives.empty();
    if ((unmet || !queue.parcels.empty()) && ++stuck <= kStuckQueuesShown) {
      lines += fmt::format(
          fmt::runtime(unmet ? "\n  on queue {0}, {2} waits for a message that {1} "
                               "has not sent"
                             : "\n  on queue {0}, {1} has sent a message that {2} "
                               "does not receive"),
          printable(queue.spec->name), name_of_member(queue.from), name_of_member(queue.to));
    }
  }
  if (stuck > kStuckQueuesShown) {
    lines += fmt::format("\n  and {} more queues", stuck - kStuckQueuesShown);
  }
  return lines;
}

}  // namespace tilesim
