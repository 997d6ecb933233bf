// The part of MemorySystem that serves atomics and fences.

#include <cmath>

#include "sim/engine/memory/memory_system.hpp"

namespace tilesim {

Resource& MemorySystem::update_queue(Memory& memory) const {
  if (memory.cache == nullptr) {
    return memory.channels;
  }
  return topology_.machine.cache.halves ? memory.bridge : memory.banks.half(0);
}

Updated MemorySystem::peek(Memory& memory, const Access& access, Time carried) {
  const Time now = access.now;
  const Time round_trip = path_of(access).round_trip;
  traffic_.loaded += access.bytes;
  if (memory.cache == nullptr) {
    traffic_.memory_read += access.bytes;
    const Time served =
        std::max(carried, meet(Cause::Memory, memory.channels,
                               memory.channels.reserve(now, memory_read_(access.bytes.real()))));
    return {served, served + memory.latency.at(now, memory.channels) + round_trip};
  }
  TileCache::Tile& tile = memory.cache->touch(access.key);
  traffic_.missed += fill(memory, tile, access);
  traffic_.cache_read += access.bytes;
  const Time served =
      std::max(carried, meet(Cause::Cache, memory.banks.half(0),
                             memory.banks.reserve(now, cache_read_(access.bytes.real()))));
  const Time filled = std::min(tile.ready[0], tile.ready[1]) + line_miss_offset_;
  return {served, std::max(served, filled) + memory.banks.latency(now) + round_trip};
}

[[gnu::noinline]] Updated MemorySystem::update(const Access& access, const UpdatePattern& pattern,
                                               const RowAddresses& box) {
  if (is_on_chip(access)) [[unlikely]] {
    const Time done = use_on_chip(access, pattern.kind == AtomicKind::Load);
    return {done, done};
  }
  const Path& path = path_of(access);
  Memory& memory = memories_[static_cast<std::size_t>(access.memory)];
  const Time now = access.now;
  const double bytes = access.bytes.real();
  begin_trip(nearest_trip(), path);
  Time carried = std::max(access.port_done, cross(path.to_memory, now, bytes * pattern.sent));
  if (pattern.returned > 0) {
    carried = std::max(carried, cross(path.to_pe, now, bytes * pattern.returned));
  }
  if (pattern.kind == AtomicKind::Load) {
    return peek(memory, access, carried);
  }
  const bool fetches = pattern.kind != AtomicKind::Store;
  const Time requests = atomic_update_(bytes * pattern.request_work);
  const Time answers = atomic_update_(bytes * pattern.answer_work);
  traffic_.stored += access.bytes;
  if (memory.cache == nullptr) {
    const Bytes read = fetches ? access.bytes : Bytes(0);
    traffic_.memory_read += read;
    traffic_.memory_written += access.bytes;
    const Time accesses = (memory_read_(read.real()) + memory_write_(bytes)) * pattern.passes;
    const Time served = std::max(
        carried,
        meet(requests + answers > accesses ? Cause::Updates : Cause::Memory, memory.channels,
             memory.channels.reserve(now, std::max(requests + answers, accesses))));
    return {served, served + memory.latency.at(now, memory.channels) + path.round_trip};
  }

  TileCache::Tile& tile = memory.cache->touch(access.key);
  tile.halves = 0;
  Time has_room = now;
  // Updates are served in order, so one that follows a miss on its own line holds up the rest.
  Time held_up{};
  if (const Bytes missing = fetches ? fill(memory, tile, access) : Bytes(0); missing > Bytes(0)) {
    held_up = memory_read_(missing.real() * pattern.miss_cost);
    has_room = memory.channels.free_at();
  } else if (memory.cache->hold(tile, access.box) > Bytes(0)) {
    has_room = make_room(memory, tile, now);
  }
  tile.dirty = true;
  // Updates of one line go one at a time, and a slice has several of a tile's lines.
  const double shared = std::min(
      bytes / (topology_.machine.atomics.slice_lines * topology_.machine.pe.dma.request.real()),
      1.0);
  const double turns = fetches ? shared * pattern.passes : 0;
  tile.updated = std::max(tile.updated, now) + scaled(line_interval_, turns);
  Resource& queue = update_queue(memory);
  const bool has_own_rate = topology_.machine.atomics.bandwidth.has_value();
  const Time served = queue.reserve(
      now, has_own_rate ? requests + answers + held_up : cache_write_(bytes * pattern.passes));
  const PageLinks::Crossing crossing =
      memory.links.carry(box, now, requests, answers, queue.busy());
  latest_.holdup.meet(Cause::UpdatesOfLine, now, tile.updated);
  latest_.holdup.meet(Cause::UpdatesOfPage, now, crossing.done);
  if (has_room > now) {
    meet(Cause::Memory, memory.channels, has_room);
  }
  meet(has_own_rate ? Cause::Updates : Cause::Cache, queue, served);
  const Time accepted = std::max({carried, served, crossing.done, tile.updated, has_room});
  const Time way_back = memory.banks.latency(now) + path.round_trip;
  // The cache acknowledges an update at once, even one that misses.
  if (pattern.returned == 0) {
    return {accepted, accepted + way_back};
  }
  // `atomics.latency` is the mean of a home in the PE's own half and one in the other. A warp
  // waits for the slowest of its lines.
  Time detour{};
  if (topology_.machine.cache.halves) {
    const bool in_second_half = clients_[static_cast<std::size_t>(access.member)].half != 0;
    const double near = in_second_half ? crossing.in_second_half : 1 - crossing.in_second_half;
    const double far = 1 - std::pow(near, pattern.pages);
    detour = scaled(far_latency_, far - 0.5);
  }
  const Time filled = std::min(tile.ready[0], tile.ready[1]) +
                      (pattern.is_one_line ? line_miss_offset_ : Time::zero());
  return {accepted,
          std::max(std::max(accepted + update_latency_, filled) + detour, accepted) + way_back};
}

Time MemorySystem::sweep(int member, Time now) {
  const Client& client = clients_[static_cast<std::size_t>(member)];
  Memory& memory = memories_[static_cast<std::size_t>(client.memory)];
  const Time service = atomic_update_(topology_.machine.atomics.sweep_traffic.real());
  const Time served = update_queue(memory).reserve(now, service);
  return std::max({served - service, memory.links.free_at(), client.path->to_memory.carry(now, 0)});
}

}  // namespace tilesim
