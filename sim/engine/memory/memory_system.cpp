#include "sim/engine/memory/memory_system.hpp"

#include <bit>

namespace tilesim {
namespace {

constexpr std::uint8_t kBothHalves = 0b11;

}  // namespace

MemorySystem::MemorySystem(const Topology& topology, const PeSet& pes,
                           std::span<const int> simulated, std::vector<TileCache>& caches)
    : topology_(topology), fabric_(topology) {
  const Machine& machine = topology.machine;
  const Frequency clock = machine.pe.clock;
  const MemorySpec& memory = machine.memory;
  const CacheSpec& cache = machine.cache;
  memory_read_ = ByteTime(memory.bandwidth, clock, 1 / memory.efficiency);
  memory_write_ = ByteTime(memory.bandwidth, clock, memory.write_cost / memory.efficiency);
  cache_read_ = ByteTime(cache.bandwidth, clock);
  cache_write_ = ByteTime(cache.bandwidth, clock, cache.write_cost);
  atomic_update_ = ByteTime(machine.atomics.bandwidth, clock);
  bridge_ = ByteTime(cache.halves ? cache.far_bandwidth : std::nullopt, clock);
  padding_wait_ = cache.padding_wait ? cache.padding_wait->time(clock) : kLongestRun;
  far_latency_ = cache.halves ? cache.far_latency.time(clock) : Time{};

  line_interval_ = machine.atomics.line_interval.time(clock);
  update_latency_ = machine.atomics.latency.time(clock);
  line_miss_offset_ = machine.atomics.miss_latency.value_or(memory.latency).time(clock) -
                      memory.latency.time(clock);

  const std::size_t in_sip =
      topology.floorplan.pes.size() / static_cast<std::size_t>(machine.sip.count);
  std::size_t cubes = 0;
  int cube_end = 0;
  clients_.resize(simulated.empty() ? 0 : static_cast<std::size_t>(simulated.back()) + 1);
  for (const int member : simulated) {
    const int pe = pes.pe(member);
    const PeSite& site = topology.floorplan.pes[static_cast<std::size_t>(pe)];
    cubes += member >= std::exchange(cube_end, pes.group_of(member, 2).end) ? 1U : 0U;
    clients_[static_cast<std::size_t>(member)] = {
        pe,
        site.memory,
        &fabric_.path(pe, site.memory),
        cache.halves ? static_cast<std::size_t>(site.cube % 2) : 0,
        cubes - 1,
        machine.cube.unfairness * scattered(static_cast<std::uint64_t>(pe % machine.pe.count)),
        static_cast<std::size_t>(pe) % in_sip};
  }
  merger_ = RequestMerger(machine, caches.empty() ? 0 : cubes);
  first_on_chip_ = topology.floorplan.memories_of(pes.pe(pes.size() - 1)).end;
  memories_.resize(static_cast<std::size_t>(first_on_chip_));
  for (std::size_t index = 0; index < memories_.size(); ++index) {
    memories_[index].latency = {memory.latency.time(clock), memory.loaded_latency.time(clock),
                                memory.load_smoothing.time(clock)};
    memories_[index].bursts = MemoryChannels(memory);
    memories_[index].links = PageLinks(machine);
    memories_[index].cache = caches.empty() ? nullptr : &caches[index];
    memories_[index].banks = CacheBanks(cache, clock);
  }
}

const Path& MemorySystem::path_of(const Access& access) {
  const Client& client = clients_[static_cast<std::size_t>(access.member)];
  if (access.memory == client.memory && access.tree == nullptr) [[likely]] {
    return *client.path;
  }
  return access.tree != nullptr ? *access.tree : fabric_.path(client.pe, access.memory);
}

Trail MemorySystem::explain(CriticalPath& path, Trail origin, Moment port, Time done,
                            LoadTag load) {
  if (!path.is_recording()) {
    return 0;
  }
  const Holdup& holdup = latest_.holdup;
  const Time served = std::max(holdup.until, port.time);
  const Trail queued = holdup.until >= port.time ? path.add(origin, holdup, load) : port.trail;
  const Trail trip = path.add(queued, latest_.cause, served, load);
  return latest_.in_network > Time::zero()
             ? path.add(trip, Cause::NetworkTrip, done - latest_.in_network, load)
             : trip;
}

Time MemorySystem::make_room(Memory& memory, const TileCache::Tile& tile, Time now) {
  const double copies = tile.halves == kBothHalves ? 1 + topology_.machine.cache.copy_cost : 1;
  const Bytes dirty =
      memory.cache->resize_newest(Bytes(static_cast<Count>(tile.held.real() * copies)));
  if (dirty == Bytes(0)) {
    return now;
  }
  traffic_.memory_written += dirty;
  return memory.channels.reserve(now, memory_write_(dirty.real()));
}

Bytes MemorySystem::fill(Memory& memory, TileCache::Tile& tile, const Access& access) {
  const Bytes missing = memory.cache->hold(tile, access.box);
  if (missing == Bytes(0)) {
    return missing;
  }
  tile.halves = 0;
  make_room(memory, tile, access.now);
  traffic_.memory_read += missing;
  const Time fetched =
      memory.channels.reserve(access.now, memory_read_(missing.real() * access.rows.memory_cost));
  tile.ready.fill(std::max(fetched, access.port_done) +
                  memory.latency.at(access.now, memory.channels, access.rows.memory_queueing));
  return missing;
}

Time MemorySystem::bring_near(Memory& memory, const Client& client, const Access& access) {
  TileCache::Tile& tile = memory.cache->touch(access.key);
  const Bytes missed = fill(memory, tile, access);
  traffic_.missed += missed;
  Time& ready = tile.ready[client.half];
  const auto half_bit = static_cast<std::uint8_t>(1U << client.half);
  if (topology_.machine.cache.halves && (tile.halves & half_bit) == 0) {
    // Every other line has its home in the other half, whose banks copy it over on first use.
    const Time crossed = memory.bridge.reserve(access.now, bridge_(access.bytes.real() / 2));
    memory.banks.reserve_half(1 - client.half, access.now, cache_read_(access.bytes.real() / 2));
    ready = std::max({ready, crossed, access.port_done}) + far_latency_;
    tile.halves |= from_both_halves_ ? kBothHalves : half_bit;
    if (tile.halves == kBothHalves) {
      ready = std::max(ready, make_room(memory, tile, access.now));
    }
  }
  if (access.rows.fewness > 0 && missed > Bytes(0)) {
    return ready - scaled(far_latency_ - line_miss_offset_, access.rows.fewness);
  }
  return ready;
}

[[gnu::noinline, gnu::flatten]] Time MemorySystem::bring_all_near(Memory& memory,
                                                                  const Client& client,
                                                                  const Access& access) {
  for (const CachedPart& part : access.tiles) {
    memory.cache->prefetch(part.key);
  }
  Access one = access;
  Time ready{};
  for (const CachedPart& part : access.tiles) {
    one.key = part.key;
    one.box = part.box;
    one.bytes = part.box.size();
    ready = std::max(ready, bring_near(memory, client, one));
  }
  return ready;
}

void MemorySystem::blame_fill(Memory& memory, Time now, Time ready) {
  const Time near = ready - far_latency_;
  const Time fetched = near - memory.latency.at_last();
  if (memory.bridge.free_at() == near) {
    meet(Cause::CacheBridge, memory.bridge, near);
  } else if (near > std::max(latest_.holdup.until, now)) {
    // The miss may have been another PE's.
    latest_.cause = Cause::MemoryTrip;
    if (fetched > now) {
      meet(Cause::Memory, memory.channels, fetched);
    }
  }
}

[[gnu::noinline, gnu::flatten]] void MemorySystem::blame_read(Memory& memory, const Access& access,
                                                              Time ready, Time served,
                                                              Time crossed) {
  const Path& path = path_of(access);
  begin_trip(Cause::CacheTrip, path);
  meet(Cause::Cache, memory.banks.half(clients_[static_cast<std::size_t>(access.member)].half),
       served);
  path.to_pe.blame(latest_.holdup, crossed);
  if (ready > std::max({served, crossed, access.port_done})) {
    blame_fill(memory, access.now, ready);
  }
}

double MemorySystem::padding_work(const Resource& banks, Bytes padding, Time now) const {
  // All such rows are the same few lines, so requests that wait long enough find others to join.
  const Machine& machine = topology_.machine;
  const bool joins = banks.free_at() - now > padding_wait_;
  return padding.real() * machine.cache.padding_cost * (joins ? 1 - machine.cube.share_saving : 1);
}

[[gnu::noinline]] Time MemorySystem::read_padding(const Access& access) {
  const Bytes padding = access.padding;
  const Client& client = clients_[static_cast<std::size_t>(access.member)];
  CacheBanks& banks = memories_[static_cast<std::size_t>(client.memory)].banks;
  const Time now = access.now;
  begin_trip(Cause::CacheTrip, *client.path);
  // Such a box is the same lines for every block.
  const double unmerged = access.rows.shareable ? 1 - topology_.machine.cube.share_saving : 1;
  const double served = padding_work(banks.half(client.half), padding, now) * unmerged;
  const Time read = meet(Cause::Cache, banks.half(client.half),
                         banks.reserve_half(client.half, now, cache_read_(served)));
  const Time sent = std::max(read, cross(client.path->to_pe, now, padding.real() * unmerged));
  return std::max(sent, access.port_done) + banks.latency(now, client.half) +
         client.path->round_trip;
}

[[gnu::noinline, gnu::flatten]] Time MemorySystem::read_without_cache(const Access& access) {
  const Path& path = path_of(access);
  Memory& memory = memories_[static_cast<std::size_t>(access.memory)];
  const Time now = access.now;
  begin_trip(Cause::MemoryTrip, path);
  traffic_.memory_read += access.bytes;
  const Time fetched =
      memory.bursts.serve(memory.channels, now, access.key, access.bytes,
                          memory_read_(access.bytes.real() * access.rows.memory_cost));
  meet(Cause::Memory, memory.channels, fetched);
  return std::max({fetched, access.port_done, cross(path.to_pe, now, access.bytes.real())}) +
         memory.latency.at(now, memory.channels) + path.round_trip;
}

[[gnu::noinline, gnu::flatten]] Time MemorySystem::read(const Access& access) {
  if (is_on_chip(access)) [[unlikely]] {
    return use_on_chip(access, true);
  }
  traffic_.loaded += access.bytes;
  Memory& memory = memories_[static_cast<std::size_t>(access.memory)];
  if (memory.cache == nullptr) {
    return read_without_cache(access);
  }
  const Client& client = clients_[static_cast<std::size_t>(access.member)];
  // Only requests for the same part of a tile merge, and each SIP has keys of its own.
  const Count part = Count{access.memory - client.memory} << 52 ^ access.box.row << 32;
  std::uint64_t request =
      access.key ^ hashed(static_cast<std::uint64_t>(part | access.box.byte), 64);
  for (const CachedPart& tile : access.tiles) {
    request = std::rotl(request, 7) + tile.key;
  }
  RequestMerger::Group& group = merger_.latest_group(client.cube, request);
  const Time ready = access.tiles.empty() ? bring_near(memory, client, access)
                                          : bring_all_near(memory, client, access);
  const Path& path = path_of(access);
  const Time now = access.now;
  const double merged =
      access.rows.shareable ? merger_.merged_part(group, request, access.port_done) : 0;
  const double unmerged = access.bytes.real() * (1 - merged);
  const double carried = unmerged * access.rows.request_cost;
  traffic_.cache_read += Bytes(static_cast<Count>(unmerged));
  double served = carried;
  double crossing = carried;
  if (access.padding > Bytes(0)) [[unlikely]] {
    served += padding_work(memory.banks.half(client.half), access.padding, now);
    crossing += access.padding.real() * (1 - merged);
  }
  const Time read = memory.banks.reserve_half(client.half, now, cache_read_(served));
  const Time crossed = path.to_pe.carry(now, crossing);
  const Time sent = std::max(read, crossed);
  if (access.is_explained) [[unlikely]] {
    blame_read(memory, access, ready, read, crossed);
  }
  const Time latency =
      memory.banks.latency(now, client.half, access.rows.queueing) + path.round_trip;
  // No two reads wait alike, so the blocks that share tiles drift apart, and merge less.
  const Time loaded = latency - path.round_trip - memory.banks.unloaded_latency();
  const double chance = 2 * scattered(request + client.place) - 1;
  const Time uneven = scaled(loaded, chance * topology_.machine.cache.latency_spread) +
                      scaled(loaded + std::max(sent - access.port_done, Time{}), client.handicap);
  Time answered = std::max({ready, sent, access.port_done}) + latency + uneven + access.mixed;
  if (merged > 0) {
    // Merged lines come with the group's, ahead of the queues. This keeps a cube's PEs in step.
    const Time with_group = std::max(group.answered, access.port_done + latency);
    answered = with_group + scaled(std::max(answered - with_group, Time{}), 1 - merged);
  }
  merger_.record(group, request, merged, {access.port_done, ready, sent, answered});
  return answered;
}

[[gnu::noinline, gnu::flatten]] Time MemorySystem::write(const Access& access, double passes) {
  if (is_on_chip(access)) [[unlikely]] {
    return use_on_chip(access, false);
  }
  const Path& path = path_of(access);
  Memory& memory = memories_[static_cast<std::size_t>(access.memory)];
  const Time now = access.now;
  const double carried = access.bytes.real() * passes;
  begin_trip(nearest_trip(), path);
  const Time sent = std::max(access.port_done, cross(path.to_memory, now, carried));
  traffic_.stored += access.bytes;
  if (memory.cache == nullptr) {
    traffic_.memory_written += access.bytes;
    const Time written = meet(Cause::Memory, memory.channels,
                              memory.bursts.serve(memory.channels, now, access.key, access.bytes,
                                                  memory_write_(carried)));
    return std::max(sent, written) + memory.latency.at(now, memory.channels) + path.round_trip;
  }
  TileCache::Tile& tile = memory.cache->touch(access.key);
  memory.cache->hold(tile, access.box);
  tile.dirty = true;
  tile.halves = 0;
  // Every other line has its home in the other half.
  const Time crossed =
      meet(Cause::CacheBridge, memory.bridge, memory.bridge.reserve(now, bridge_(carried / 2)));
  const Time has_room = make_room(memory, tile, now);
  if (has_room > now) {
    meet(Cause::Memory, memory.channels, has_room);
  }
  const Time stored =
      meet(Cause::Cache, memory.banks.half(0), memory.banks.reserve(now, cache_write_(carried)));
  return std::max({sent, crossed, has_room, stored}) + memory.banks.latency(now) + path.round_trip;
}

Time MemorySystem::round_trip(int member) const {
  const Client& client = clients_[static_cast<std::size_t>(member)];
  const Memory& memory = memories_[static_cast<std::size_t>(client.memory)];
  return client.path->round_trip + (memory.cache != nullptr
                                        ? memory.banks.unloaded_latency() + far_latency_
                                        : memory.latency.unloaded());
}

double MemorySystem::cache_fills() const {
  double most = 0;
  for (auto memory = memories_.begin(); memory != memories_.end() && memory->cache != nullptr;
       ++memory) {
    most = std::max(most, memory->cache->fills());
  }
  return most;
}

Time MemorySystem::mean_memory_busy() const {
  Time busy{};
  for (const Memory& memory : memories_) {
    busy += memory.channels.busy() / std::ssize(memories_);
  }
  return busy;
}

Traffic MemorySystem::served_by(Time now) const {
  const auto served = [&](Bytes bytes, auto Memory::*resource) {
    Time busy{};
    Time backlog{};
    for (const Memory& memory : memories_) {
      busy += (memory.*resource).busy();
      backlog += std::max((memory.*resource).free_at() - now, Time::zero());
    }
    return bytes - Bytes(static_cast<Count>(bytes.real() * ratio(backlog, busy)));
  };
  return {.cache_read = served(traffic_.cache_read, &Memory::banks),
          .memory_read = served(traffic_.memory_read, &Memory::channels),
          .memory_written = served(traffic_.memory_written, &Memory::channels)};
}

void MemorySystem::copy_state(int from, int to) {
  Memory& memory = memories_[static_cast<std::size_t>(to)];
  TileCache* const cache = memory.cache;
  memory = memories_[static_cast<std::size_t>(from)];
  if (cache != nullptr) {
    *cache = *std::exchange(memory.cache, cache);
  }
}

void MemorySystem::add_usage(Usage& usage) const {
  fabric_.add_usage(usage);
  for (const auto& [pe, ports] : scratchpad_ports_) {
    usage.ports[pe] = {ports[0].busy(), ports[1].busy()};
  }
  for (int index = 0; const Memory& memory : memories_) {
    const Usage::MemoryTimes busy{memory.channels.busy(), memory.banks.busy(),
                                  memory.bridge.busy()};
    if (std::ranges::max(busy) > Time::zero()) {
      usage.memories.emplace_hint(usage.memories.end(), index, busy);
    }
    ++index;
  }
}

}  // namespace tilesim
