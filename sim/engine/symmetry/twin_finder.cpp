#include "sim/engine/symmetry/twin_finder.hpp"

#include <boost/container_hash/hash.hpp>
#include <ranges>
#include <unordered_map>

#include "sim/engine/symmetry/reach.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// A group is compared with only the latest few classes that look like it, or a launch whose groups
// all differ would take time in the square of their number.
constexpr std::size_t kClassesTried = 4;
// What a proof may take, in operations, of which a few dozen cost as much as a simulated step. One
// block may take twice its share.
constexpr double kEffortOfABlock = 4096;
constexpr double kEffortOfAStep = 8;

// Whether a group that the launch reaches later just does the same later.
bool is_timeless(const Machine& machine) {
  const Frequency clock = machine.pe.clock;
  return !remembers_launches(machine) && machine.launch.jitter.time(clock) == Time::zero() &&
         machine.launch.block_interval.time(clock) == Time::zero();
}

// Whether the group's part of the tensor lies in memories that are the group's alone.
bool is_held_by(Level level, const Machine& machine, const Program& program, const Tensor& tensor) {
  if (!tensor.memories.empty() || sharers_of(machine, tensor.home) < level) {
    return false;
  }
  if (!tensor.placement) {
    return level == Level::Sip && keeps_to_sips(program);
  }
  // Within a SIP, interleaving goes by the address.
  const Placement& placement = *tensor.placement;
  const auto cuts_matrices = [](Sharding sharding) {
    return sharding != Sharding::Replicate && sharding != Sharding::BatchWise;
  };
  return holders_of(placement) >= (level == Level::Sip ? Level::Sip : Level::Pe) &&
         (tensor.ragged.empty() ||
          std::none_of(placement.begin(), placement.begin() + static_cast<int>(level),
                       cuts_matrices));
}

// Whether only the launch's own addresses can tie one group at that level to another.
bool may_be_apart(Level level, const Topology& topology, const Program& program,
                  const Launch& launch) {
  const Machine& machine = topology.machine;
  const bool is_beside_data =
      launch.pinned || (launch.shares.groups() > 1 && launch.shared_among >= level);
  const bool has_own_hardware =
      level == Level::Sip ||
      (machine.network.sliced() && is_timeless(machine) && !machine.network.multicast);
  const bool host_leaves_traces =
      remembers_launches(machine) && !(launch.host_writes.empty() && launch.host_reads.empty());
  return is_beside_data && has_own_hardware && !host_leaves_traces &&
         std::ranges::all_of(launch.copies, [&](const CopySpec& copy) {
           return is_held_by(level, machine, program, program.tensors[copy.tensor]);
         });
}

// Sorts the groups at one level of one launch into classes.
class TwinFinder {
 public:
  TwinFinder(const Topology& topology, const Program& program, const Launch& launch, Level level,
             LaunchDelays& delays, SipCorners corners, const LaunchSymmetry* before)
      : topology_(topology),
        program_(program),
        launch_(launch),
        level_(level),
        delays_(delays),
        corners_(std::move(corners)),
        is_timeless_(is_timeless(topology.machine)),
        effort_left_(static_cast<Count>(kEffortOfABlock * real(launch.blocks()) +
                                        kEffortOfAStep * program.steps)),
        most_effort_(2 * effort_left_ / std::max<Count>(launch.blocks(), 1)),
        is_used_(program.tensors.size()),
        history_(static_cast<std::size_t>(before != nullptr ? program.pes.sips() : 0)) {
    for (const Role& role : launch.roles) {
      if (Lockstep steps(role); !steps.is_empty()) {
        roles_.push_back(std::move(steps));
      }
    }
    unrolled_.resize(roles_.size());
    for (const CopySpec& copy : launch.copies) {
      is_used_[copy.tensor.index] = true;
    }
    if (!launch.pinned) {
      queues_ = program.pes.groups(launch.shared_among);
      cubes_ = topology.machine.cube.lone_pes.empty() ? cubes_ : program.pes.cubes();
    }
    for (std::size_t index = 0; before != nullptr && index < before->classes.size(); ++index) {
      const TwinClass& old = before->classes[index];
      history_[sip_of(old.members.begin)] = static_cast<Count>(index);
      for (const Twin& twin : old.twins) {
        history_[sip_of(twin.first_member)] = static_cast<Count>(index);
      }
    }
  }

  std::optional<LaunchSymmetry> find(const LaunchSymmetry& so_far) {
    for (const Span<int> members : program_.pes.groups(level_)) {
      if (so_far.class_of(members.begin) != nullptr && !add(members)) {
        return std::nullopt;
      }
    }
    for (std::vector<ValueRange>& used : flags_) {
      std::ranges::sort(used, {}, &ValueRange::low);
      const auto overlap = [](ValueRange a, ValueRange b) { return a.high >= b.low; };
      if (std::ranges::adjacent_find(used, overlap) != used.end()) {
        return std::nullopt;
      }
    }
    if (std::ranges::all_of(classes_,
                            [](const Class& one) { return one.first_members.size() == 1; })) {
      return std::nullopt;
    }
    LaunchSymmetry found{level_, {}};
    for (const Class& one : classes_) {
      found.classes.push_back(led_by_latest(one));
    }
    std::ranges::sort(found.classes, {}, [](const TwinClass& one) { return one.members.begin; });
    return found;
  }

  const SipCorners& corners() const { return corners_; }

 private:
  struct Class {
    Territory example;
    std::vector<int> first_members;
  };
  // All that must be equal before two groups' roles are worth comparing.
  using Outline = std::vector<Count>;

  std::size_t sip_of(int member) const {
    return static_cast<std::size_t>(program_.pes.position(member)[0]);
  }
  Time delay_of(int member) const { return delays_.of(program_.pes.pe(member)); }

  bool add(Span<int> members) {
    outline_.clear();
    Territory own{members, clusters_of(members)};
    if (own.clusters.size() == 0 && !remembers_launches(topology_.machine)) {
      return true;
    }
    outline_hardware(members);
    own.parts = parts_of(members);
    std::vector<std::size_t>& similar = by_outline_[outline_];
    for (const std::size_t index :
         similar | std::views::reverse | std::views::take(kClassesTried)) {
      if (Territory twin = own; is_alike(classes_[index].example, twin)) {
        settle(twin);
        classes_[index].first_members.push_back(members.begin);
        return true;
      }
    }
    if (!has_own_routes(members) || !is_alike(Territory(own), own)) {
      return false;
    }
    settle(own);
    similar.push_back(classes_.size());
    classes_.push_back({std::move(own), {members.begin}});
    return true;
  }

  Span<Count> clusters_of(Span<int> members) {
    if (launch_.pinned) {
      const Span<Count> own{std::min<Count>(members.begin, launch_.clusters),
                            std::min<Count>(members.end, launch_.clusters)};
      outline_.push_back(own.size());
      return own;
    }
    const auto queue_at = [&](int member) {
      return std::min<Count>(
          std::ranges::lower_bound(queues_, member, {}, &Span<int>::begin) - queues_.begin(),
          launch_.shares.groups());
    };
    const auto start_of = [&](Count queue) {
      return queue == 0 ? 0 : launch_.shares.of(queue - 1).end;
    };
    const Span<Count> queues{queue_at(members.begin), queue_at(members.end)};
    outline_.push_back(queues.size());
    for (Count queue = queues.begin; queue < queues.end; ++queue) {
      outline_.push_back(launch_.shares.of(queue).size());
    }
    return {start_of(queues.begin), start_of(queues.end)};
  }

  void outline_hardware(Span<int> members) {
    const PeSet& pes = program_.pes;
    const std::vector<PeSite>& sites = topology_.floorplan.pes;
    const auto site_of = [&](int member) { return sites.begin() + pes.pe(member); };
    const Time first_delay = delay_of(members.begin);
    outline_.push_back(history_.empty() ? 0 : history_[sip_of(members.begin)]);
    outline_.push_back(is_timeless_ ? 0 : first_delay.count());
    if (level_ == Level::Pe) {
      return;
    }
    if (!cubes_.empty()) {
      const auto cube = std::ranges::lower_bound(cubes_, members.begin, {}, &Span<int>::begin);
      outline_.push_back((cube - cubes_.begin()) % std::ssize(topology_.machine.cube.lone_pes));
    }
    outline_.push_back(members.size());
    for (int member = members.begin; member < members.end; ++member) {
      const auto site = site_of(member);
      const Count place = level_ == Level::Sip
                              ? site->cube
                              : std::ranges::find(site + 1, sites.end(), 0, &PeSite::slot) - site;
      outline_.insert(outline_.end(),
                      {place, site->slot, (delay_of(member) - first_delay).count()});
    }
  }

  // Holes may cut a cube's mesh in two, so that its routes go round through its neighbours.
  bool has_own_routes(Span<int> members) const {
    if (level_ != Level::Cube) {
      return true;
    }
    const Wiring& wiring = topology_.network.wiring();
    const auto node_of = [&](int member) {
      return wiring.pe_nodes[static_cast<std::size_t>(program_.pes.pe(member))];
    };
    std::vector<int> ends;
    for (int member = members.begin; member < members.end; ++member) {
      ends.push_back(node_of(member));
    }
    if (topology_.machine.network.sram.capacity > Bytes(0)) {
      ends.push_back(wiring.memory_nodes[static_cast<std::size_t>(
          sram_of(topology_.machine, topology_.floorplan, program_.pes.pe(members.begin)))]);
    }
    return std::ranges::all_of(ends, [&](int end) {
      return std::ranges::all_of(topology_.network.route(ends.front(), end),
                                 [&](int link) { return wiring.link(link).tier == Tier::InCube; });
    });
  }

  std::vector<Territory::Part> parts_of(Span<int> members) {
    std::vector<Territory::Part> parts(program_.tensors.size());
    for (TensorId id{0}; id.index < program_.tensors.size(); id = id + 1) {
      if (!is_used_[id.index]) {
        continue;
      }
      const Tensor& tensor = program_.tensors[id];
      const Shard shard = part_held(program_.pes, members.begin, level_, tensor);
      Territory::Part& part = parts[id.index];
      part.axes = {shard.matrices, shard.rows, shard.columns};
      if (tensor.placement) {
        part.corner = {shard.matrices.begin, shard.rows.begin, shard.columns.begin};
      } else if (const auto known = corners_.find({id.index, sip_of(members.begin)});
                 known != corners_.end()) {
        part.corner = known->second;
      }
      outline_.insert(outline_.end(),
                      {shard.matrices.size(), shard.rows.size(), shard.columns.size()});
    }
    return parts;
  }

  bool is_alike(const Territory& first, Territory& second) {
    ReachJudge reach(topology_.machine, program_, launch_, first, second);
    const Lockstep::Judge judge = std::ref(reach);
    std::vector<int> unrolled = unrolled_;
    bool are_replicas = false;
    for (Count offset = 0; offset < first.clusters.size(); ++offset) {
      const TwinValue cluster =
          TwinValue::of(first.clusters.begin + offset, second.clusters.begin + offset);
      // The first cluster shows the corners that are not known.
      if (offset < 2 && cluster.shift != 0) {
        are_replicas = std::ranges::equal(first.parts, second.parts, {}, &Territory::Part::corner,
                                          &Territory::Part::corner);
      }
      for (int rank = 0; rank < launch_.cluster_size; ++rank) {
        if (!is_alike({cluster, rank, are_replicas}, judge, unrolled)) {
          return false;
        }
      }
    }
    unrolled_ = std::move(unrolled);
    return true;
  }

  bool is_alike(const Lockstep::Pair& blocks, const Lockstep::Judge& judge,
                std::vector<int>& unrolled) {
    for (std::size_t role = 0; role < roles_.size();) {
      const Count allowed = std::min(effort_left_, most_effort_);
      Count left = allowed;
      const Likeness likeness = roles_[role].compare(blocks, unrolled[role], left, judge);
      effort_left_ -= allowed - left;
      if (likeness == Likeness::Alike) {
        ++role;
      } else if (likeness == Likeness::Unlike || ++unrolled[role] > roles_[role].depth()) {
        return false;
      }
    }
    return true;
  }

  void settle(const Territory& own) {
    for (TensorId id{0}; id.index < program_.tensors.size(); id = id + 1) {
      if (const std::optional<Corner>& corner = own.parts[id.index].corner;
          corner && !program_.tensors[id].placement) {
        corners_[{id.index, sip_of(own.members.begin)}] = *corner;
      }
    }
    for (std::size_t kind = 0; kind < flags_.size(); ++kind) {
      if (const std::optional<ValueRange>& used = own.flags[kind]) {
        flags_[kind].push_back(*used);
      }
    }
  }

  // The group that the launch reaches last is simulated, since it ends last.
  TwinClass led_by_latest(const Class& one) const {
    const int latest =
        std::ranges::max(one.first_members, {}, [&](int member) { return delay_of(member); });
    TwinClass made{{latest, latest + one.example.members.size()}};
    for (const int first : one.first_members) {
      if (first != latest) {
        made.twins.push_back({first, delay_of(latest) - delay_of(first)});
      }
    }
    return made;
  }

  const Topology& topology_;
  const Program& program_;
  const Launch& launch_;
  Level level_;
  LaunchDelays& delays_;
  SipCorners corners_;
  bool is_timeless_;
  Count effort_left_;
  Count most_effort_;
  std::vector<bool> is_used_;
  // By SIP, its class in the launch before.
  std::vector<Count> history_;
  // The members that each of the launch's shares goes to.
  std::vector<Span<int>> queues_;
  // All of them, if `cube.lone_pes` matters, which goes round the cubes of all SIPs.
  std::vector<Span<int>> cubes_;
  std::vector<Lockstep> roles_;
  // The levels of loops that each role has needed to be followed round by round.
  std::vector<int> unrolled_;

  Outline outline_;
  std::unordered_map<Outline, std::vector<std::size_t>, boost::hash<Outline>> by_outline_;
  std::vector<Class> classes_;
  std::array<std::vector<ValueRange>, 2> flags_;
};

}  // namespace

std::optional<LaunchSymmetry> find_twins(const TwinSearch& search, const Launch& launch,
                                         Level level, const LaunchSymmetry& so_far,
                                         const LaunchSymmetry* before, SipCorners& corners) {
  if (!may_be_apart(level, search.topology, search.program, launch)) {
    return std::nullopt;
  }
  TwinFinder finder(search.topology, search.program, launch, level, search.delays, corners, before);
  std::optional<LaunchSymmetry> found = finder.find(so_far);
  if (found) {
    corners = finder.corners();
  }
  return found;
}

}  // namespace tilesim
