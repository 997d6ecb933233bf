#include "sim/engine/memory/memory_system.hpp"

// The parts of the memory system that no GPU kernel meets: tensors in SRAM or in a scratchpad, and
// the host.
namespace tilesim {

Time MemorySystem::serve_on_chip(int memory, Bytes bytes, bool reads, bool is_own, Time now,
                                 Time carried) {
  const PeSpec& pe = topology_.machine.pe;
  const int owner = memory - first_scratchpad(topology_.machine, topology_.floorplan);
  (owner < 0 ? traffic_.sram : traffic_.scratchpad) += bytes;
  if (owner < 0) {
    return carried + topology_.machine.network.sram.latency.time(pe.clock);
  }
  const Bandwidth inner = reads ? pe.scratchpad.bandwidth
                                : pe.scratchpad.fill_bandwidth.value_or(pe.scratchpad.bandwidth);
  // What others read leaves the owner as its stores do, and what they write enters as its loads do.
  const Bandwidth outer =
      reads ? pe.dma.write_bandwidth.value_or(pe.dma.bandwidth) : pe.dma.bandwidth;
  const Time service = std::max(ByteTime(inner, pe.clock)(bytes.real()),
                                is_own ? Time{} : ByteTime(outer, pe.clock)(bytes.real()));
  const bool by_port = service > ByteTime(inner, pe.clock)(bytes.real());
  const Cause inside = reads || !pe.scratchpad.fill_bandwidth ? Cause::Scratchpad : Cause::FillPort;
  const Cause cause = !by_port ? inside : reads ? Cause::StorePort : Cause::LoadPort;
  Resource& port = scratchpad_ports_[owner][reads ? 1 : 0];
  return std::max(carried, meet(cause, port, port.reserve(now, service)));
}

[[gnu::noinline]] Time MemorySystem::use_on_chip(const Access& access, bool reads) {
  const Path& path = path_of(access);
  (reads ? traffic_.loaded : traffic_.stored) += access.bytes;
  begin_trip(Cause::SramTrip, path);
  const Time carried = cross(reads ? path.to_pe : path.to_memory, access.now, access.bytes.real());
  return serve_on_chip(access.memory, access.bytes, reads,
                       access.memory == scratchpad_of(access.member) && access.tree == nullptr,
                       access.now, std::max(carried, access.port_done)) +
         path.round_trip;
}

int MemorySystem::scratchpad_of(int member) const {
  return first_scratchpad(topology_.machine, topology_.floorplan) +
         clients_[static_cast<std::size_t>(member)].pe;
}

Time MemorySystem::serve_host(int memory, Bytes bytes, bool reads, Time now) {
  const Machine& machine = topology_.machine;
  const Wiring& wiring = topology_.network.wiring();
  const int node = node_of_memory(machine, topology_.floorplan, wiring, memory);
  const Lane& lane = reads ? fabric_.lane(node, wiring.host) : fabric_.lane(wiring.host, node);
  Time served = lane.carry(now, bytes.real());
  if (memory < topology_.floorplan.memories) {
    (reads ? traffic_.memory_read : traffic_.memory_written) += bytes;
    const Time service = (reads ? memory_read_ : memory_write_)(bytes.real());
    served = std::max(served,
                      memories_[static_cast<std::size_t>(memory)].channels.reserve(now, service)) +
             machine.memory.latency.time(machine.pe.clock);
  } else {
    served = serve_on_chip(memory, bytes, reads, false, now, served);
  }
  // PCIe posts its writes, so only a read makes the round trip.
  const Time request = reads ? fabric_.lane(wiring.host, node).latency() : Time::zero();
  return request + served + lane.latency();
}

}  // namespace tilesim
