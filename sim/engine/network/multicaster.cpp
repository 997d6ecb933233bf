#include "sim/engine/network/multicaster.hpp"

#include <boost/container_hash/hash.hpp>

#include "sim/engine/pe/pe.hpp"

namespace tilesim {
namespace {

// Blocks that come and go keep forming new groups, so their trees are forgotten now and then.
constexpr std::size_t kMostGroups = 2048;

}  // namespace

Multicaster::Multicaster(RunContext& context, const Program& program)
    : context_(context), program_(program), is_written_(program.tensors.size()) {
  for (const Launch& launch : program.launches) {
    for (const CopySpec& copy : launch.copies) {
      if (copy.kind != CopyKind::Load) {
        is_written_[copy.tensor.index] = true;
      }
    }
  }
}

std::size_t Multicaster::NameHash::operator()(const Name& name) const {
  return boost::hash_range(name.begin(), name.end());
}

Extent Multicaster::shareable(const Copy& copy) const {
  const CopyCost& cost = context_.costs->copies[copy.spec.index];
  const bool is_plain_load = cost.spec->kind == CopyKind::Load && !cost.spec->cached &&
                             copy.ranks == 0 && copy.runs == nullptr;
  return is_plain_load ? clipped(copy, *cost.spec, *cost.tensor) : Extent{};
}

// The replicas of an input are alike, but those that the program writes may hold partial sums.
int Multicaster::replica_of(TensorId id, const Copy& copy, int member) const {
  const Tensor& tensor = program_.tensors[id];
  if (!is_written_[id.index] || !tensor.placement) {
    return 0;
  }
  return program_.pes
      .shard_at(copy.in_tensor.row, copy.in_tensor.column, member, tensor.extent_of(copy.matrix),
                *tensor.placement, copy.matrix, tensor.batch)
      .holders.begin;
}

void Multicaster::admit(Block& block) {
  for (const RoleRun& role : block.roles) {
    if (std::ranges::count(role.cursor.code().operations, Verb::Copy, &RoleCode::Operation::verb) ==
        0) {
      continue;
    }
    Reader& reader = readers_.try_emplace(&role, Reader{&block, role.cursor}).first->second;
    look_ahead(reader);
    if (reader.coming.empty()) {
      readers_.erase(&role);
    }
  }
}

void Multicaster::look_ahead(Reader& reader) {
  const int member = reader.block->pe->member();
  while (reader.ahead && std::ssize(reader.coming) < kReach) {
    const Instruction* next = reader.ahead->next();
    // What follows an update depends on its answer.
    if (next == nullptr || std::holds_alternative<Update>(*next)) {
      reader.ahead.reset();
      return;
    }
    const auto* copy = std::get_if<Copy>(next);
    const Extent box = copy != nullptr ? shareable(*copy) : Extent{};
    if (box.area() == 0) {
      continue;
    }
    const TensorId tensor = context_.launch->copies[copy->spec].tensor;
    const Offset at = copy->in_tensor;
    // PEs that read from different memories share nothing.
    const int memory = context_.addresses.piece(tensor, copy->matrix, at, box, member).memory;
    const Name name{program_.pes.position(member)[0],
                    memory,
                    replica_of(tensor, *copy, member),
                    static_cast<Count>(tensor.index),
                    reader.loads_of_tensor[tensor.index]++,
                    copy->matrix,
                    at.row,
                    at.column,
                    box.rows,
                    box.columns};
    SharedLoad& load = loads_.try_emplace(name, SharedLoad{name}).first->second;
    reader.coming.emplace_back(&load, load.sharers.size());
    load.sharers.push_back({&reader});
    ++load.yet_to_ask;
  }
}

[[gnu::noinline]] Multicaster::Outcome Multicaster::ask(RoleRun& role, const Transfer& load,
                                                        Time now) {
  const auto found = readers_.find(&role);
  if (found == readers_.end() || load.gathered || shareable(load.copy).area() == 0) {
    return Outcome::Alone;
  }
  Reader& reader = found->second;
  const auto [shared, place] = reader.coming.front();
  reader.coming.pop_front();
  shared->awaited -= shared->sharers[place].awaited ? 1 : 0;
  shared->sharers[place] = {};
  --shared->yet_to_ask;
  look_ahead(reader);
  if (reader.coming.empty()) {
    readers_.erase(found);
  }

  ++role.block->loads;
  if (shared->roles.empty()) {
    open(*shared, *role.block);
    if (shared->awaited == 0) {
      close(*shared);
      return Outcome::Alone;
    }
    open_.emplace(shared->opened = ++opened_, shared);
  }
  shared->roles.push_back(&role);
  shared->loads.push_back(load);
  if (shared->awaited > 0) {
    return Outcome::Waits;
  }
  send(*shared, &role, now);
  return Outcome::Sent;
}

void Multicaster::open(SharedLoad& load, const Block& first) {
  for (auto& [reader, awaited] : load.sharers) {
    awaited = reader != nullptr && reader->is_waited_for && reader->block != &first &&
              reader->block->loads + kReach >= first.loads;
    load.awaited += awaited ? 1 : 0;
  }
}

void Multicaster::send(SharedLoad& load, const RoleRun* running, Time now) {
  const auto member_of = [](const Transfer& transfer) { return transfer.block->pe->member(); };
  // The last to ask is what the others have waited for.
  const Moment issued =
      std::ranges::max(load.loads, {}, [](const Transfer& one) { return one.issued.time; }).issued;
  const Trail trail = load.loads.back().trail;
  std::ranges::stable_sort(load.loads, {}, member_of);
  std::vector<int> pes;
  for (Transfer& transfer : load.loads) {
    transfer.issuer = nullptr;
    pes.push_back(program_.pes.pe(member_of(transfer)));
  }
  if (groups_.size() == kMostGroups) {
    groups_.clear();
  }
  std::shared_ptr<MulticastGroup>& group = groups_[pes];
  if (!group) {
    group = std::make_shared<MulticastGroup>(context_.memory.fabric(), pes);
  }

  // The first PE's DMA engine asks for all of them.
  Transfer first = load.loads.front();
  first.issued = issued;
  first.trail = trail;
  first.multicast =
      std::make_shared<Multicast>(Multicast{group, {load.loads.begin() + 1, load.loads.end()}});
  for (const Transfer& other : first.multicast->others) {
    ++other.block->cluster->unfinished;
  }
  first.block->pe->loads().submit(first, now);
  for (RoleRun* role : load.roles) {
    if (role != running) {
      role->trail = trail;
      role->block->pe->release(*role, now);
    }
  }
  open_.erase(load.opened);
  close(load);
}

void Multicaster::close(SharedLoad& load) {
  load.roles.clear();
  load.loads.clear();
  if (load.yet_to_ask == 0) {
    loads_.erase(Name(load.name));
  }
}

bool Multicaster::stop_waiting(Time now) {
  if (open_.empty()) {
    return false;
  }
  for (const auto& [reader, awaited] : open_.begin()->second->sharers) {
    if (awaited) {
      reader->is_waited_for = false;
    }
  }
  for (const auto& [opened, load] : std::map(open_)) {
    for (auto& [reader, awaited] : load->sharers) {
      if (awaited && !reader->is_waited_for) {
        awaited = false;
        --load->awaited;
      }
    }
    if (load->awaited == 0) {
      send(*load, nullptr, now);
    }
  }
  return true;
}

}  // namespace tilesim
