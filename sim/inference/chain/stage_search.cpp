#include "sim/inference/chain/stage_search.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <unordered_map>

#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// The states that go on to the next step.
constexpr std::size_t kStatesKept = 16;
// The rest of a scratchpad is for the kernels' buffers.
constexpr double kScratchpadForActivations = 0.5;
// A norm that adds the residual has this many matrices of the stream's size at once.
constexpr double kStreamsAtOnce = 4;

// Paths share their beginnings.
struct Trail {
  ChainLink link;
  std::shared_ptr<const Trail> before;
};

struct Path {
  double cost = 0;
  // Of each activation that has been written and is still needed.
  std::vector<std::optional<Layout>> layouts;
  // Those activations' bytes in the fullest of each home.
  std::array<double, names_of(Home{}).size()> held{};
  std::shared_ptr<const Trail> trail{};

  double& held_in(Home home) { return held[static_cast<std::size_t>(home)]; }
};

class StageSearch {
 public:
  StageSearch(const Device& device, const Stage& stage, std::deque<StepCosts>& steps,
              MoveCosts& moves, const PassRules& rules)
      : device_(device),
        stage_(stage),
        steps_(steps),
        moves_(moves),
        rules_(rules),
        last_read_(stage.activations.size()) {
    for (std::size_t step = 0; step < steps.size(); ++step) {
      for (const StepOperand& operand : stage.steps[step].data.reads) {
        for (const std::size_t part : operand.parts) {
          last_read_[part] = step;
        }
      }
    }
    for (const std::size_t part : stage.outputs) {
      last_read_[part] = steps.size();
    }
  }

  StageRoute run() {
    std::vector<Path> paths{{.layouts = {stage_.activations.size(), std::nullopt}}};
    for (const std::size_t part : stage_.inputs) {
      put(paths.front(), part, between_stages(part));
    }
    for (step_ = 0; step_ < steps_.size(); ++step_) {
      for (std::size_t mapping = 0; mapping < steps_[step_].mappings().size(); ++mapping) {
        const StepMapping& way = steps_[step_].mappings()[mapping];
        const std::optional<KeptMatrices>& weights = stage_.steps[step_].data.weights;
        price_ = weights ? rules_.price_of_weights(*weights, way.weights) : 0;
        for (const Path& path : paths) {
          if (way.cache.value_or(rules_.cache) == rules_.cache) {
            bring(path, {mapping}, 0);
          }
        }
      }
      paths = survivors();
    }
    StageRoute best{HUGE_VAL, {}};
    for (Path& path : paths) {
      for (const std::size_t part : stage_.outputs) {
        move(path, {part}, between_stages(part));
      }
      if (path.cost < best.cost) {
        best = {path.cost, {}};
        for (const Trail* trail = path.trail.get(); trail != nullptr; trail = trail->before.get()) {
          best.links.insert(best.links.begin(), trail->link);
        }
      }
    }
    return best;
  }

 private:
  double room_in(Home home) const {
    return capacity_of(device_.machine(), home).real() *
           (home == Home::Scratchpad ? kScratchpadForActivations : 1);
  }

  double share(std::size_t part, const Layout& layout) {
    const auto [known, is_new] =
        shares_.try_emplace(part << 16 | static_cast<std::size_t>(layout.code()));
    if (is_new) {
      const Activation& activation = stage_.activations[part];
      known->second = device_.share(tensor_at(activation.extent, activation.dtype, layout));
    }
    return known->second;
  }

  // `size` gives what would be added to a home.
  template <class Size>
  Home home_with_room(Path& path, const Size& size) const {
    const auto found = std::ranges::find_if(
        rules_.homes, [&](Home home) { return path.held_in(home) + size(home) <= room_in(home); });
    return found == rules_.homes.end() ? Home::Memory : *found;
  }

  Layout between_stages(std::size_t part) {
    if (stage_.activations[part].is_stored) {
      return device_.layout(at_every_level(Sharding::Interleaved), Home::Memory);
    }
    Path empty;
    const auto size = [&](Home home) {
      return kStreamsAtOnce * share(part, device_.layout(rules_.stream, home));
    };
    return device_.layout(rules_.stream, home_with_room(empty, size));
  }

  void put(Path& path, std::size_t part, const std::optional<Layout>& layout) {
    if (const std::optional<Layout> before = std::exchange(path.layouts[part], layout)) {
      path.held_in(before->home) -= share(part, *before);
    }
    if (layout) {
      path.held_in(layout->home) += share(part, *layout);
    }
  }

  void add(Path& path, ChainLink link, double new_memory) const {
    link.step = step_;
    path.cost += link.cost->time(rules_.distrust) + rules_.price_of_byte * new_memory;
    path.trail = std::make_shared<const Trail>(link, path.trail);
  }

  // Parts that lie alike and have the same rows go in one reshard, side by side.
  std::vector<std::pair<Move, Activations>> moves_of(const Path& path, const Activations& parts,
                                                     const Layout& to) const {
    std::vector<std::pair<Move, Activations>> moves;
    for (const std::size_t part : parts) {
      const Activation& activation = stage_.activations[part];
      const Move move{{activation.needed_rows, activation.extent.columns},
                      activation.dtype,
                      *path.layouts[part],
                      to};
      const auto alike = std::ranges::find_if(moves, [&](const auto& other) {
        return other.first.from == move.from && other.first.extent.rows == move.extent.rows &&
               other.first.dtype == move.dtype;
      });
      if (alike != moves.end()) {
        alike->first.extent.columns += move.extent.columns;
        alike->second.push_back(part);
      } else if (move.from != to) {
        moves.emplace_back(move, Activations{part});
      }
    }
    return moves;
  }

  double room_for(const Path& path, const Activations& parts, const Layout& to) {
    double room = 0;
    for (const auto& [one, moved] : moves_of(path, parts, to)) {
      room += moves_.of(one).room;
    }
    return room;
  }

  void move(Path& path, const Activations& parts, const Layout& to) {
    for (const auto& [one, moved] : moves_of(path, parts, to)) {
      MoveCosts::Known& known = moves_.of(one);
      const double new_memory = to.home == Home::Memory ? known.room : 0;
      double source = 0;
      for (const std::size_t part : moved) {
        source += one.from.home == Home::Scratchpad ? share(part, one.from) : 0;
      }
      add(path,
          {.cost = &known.cost,
           .move = one,
           .other_scratchpad = path.held_in(Home::Scratchpad) - source,
           .memory = path.held_in(Home::Memory) + new_memory},
          new_memory);
      for (const std::size_t part : moved) {
        put(path, part, to);
      }
    }
  }

  // Each operand is read where it lies, or is moved first: beside its PEs, or only to their cubes.
  void bring(const Path& path, StepChoice choice, std::size_t operand) {
    StepCosts& step = steps_[step_];
    const std::vector<StepOperand>& reads = step.step().data.reads;
    if (operand == reads.size()) {
      finish(path, choice);
      return;
    }
    const Activations& parts = reads[operand].parts;
    const OperandMapping& use = step.mappings()[choice.mapping].reads[operand];
    std::vector<Layout> places{*path.layouts[parts.front()]};
    const auto consider = [&](const Placement& placement) {
      Path now{.held = path.held};
      const auto size = [&](Home home) {
        return room_for(path, parts, device_.layout(placement, home));
      };
      const Layout layout = device_.layout(placement, home_with_room(now, size));
      if (std::ranges::count(places, layout) == 0) {
        places.push_back(layout);
      }
    };
    consider(use.beside);
    if (Placement in_cube = use.beside;
        !use.key.empty() && device_.levels().size() > 1 && in_cube.back() == Sharding::Replicate) {
      in_cube.back() = Sharding::ColumnWise;
      consider(in_cube);
    }
    for (const Layout& place : places) {
      if (!step.can_read(choice.mapping, operand, place)) {
        continue;
      }
      choice.reads.at(operand) = place;
      if (std::ranges::all_of(parts,
                              [&](std::size_t part) { return path.layouts[part] == place; })) {
        bring(path, choice, operand + 1);
      } else {
        Path moved = path;
        move(moved, parts, place);
        bring(moved, choice, operand + 1);
      }
    }
  }

  void finish(Path path, StepChoice choice) {
    StepCosts& step = steps_[step_];
    const StepData& data = step.step().data;
    const Placement& result = step.mappings()[choice.mapping].result;
    Activations own;
    for (std::size_t operand = 0; operand < data.reads.size(); ++operand) {
      for (const std::size_t part : data.reads[operand].parts) {
        // A later operand may have moved one that it shares with this.
        if (path.layouts[part] != choice.reads[operand]) {
          return;
        }
        own.resize(own.size() + (std::ranges::count(own, part) == 0 ? 1 : 0), part);
      }
    }
    Activations written;
    for (const StepOperand& operand : data.writes) {
      written = both(std::move(written), operand.parts);
    }
    choice.home = written.empty() ? Home::Memory : home_with_room(path, [&](Home home) {
      double size = 0;
      for (const std::size_t part : written) {
        size += share(part, device_.layout(result, home));
      }
      return size;
    });
    const double memory_before = path.held_in(Home::Memory);
    for (const std::size_t part : written) {
      put(path, part, device_.layout(result, choice.home));
      own.push_back(part);
    }
    ChainLink link{
        .cost = &step.cost_of(choice), .choice = choice, .memory = path.held_in(Home::Memory)};
    double own_scratchpad = 0;
    for (const std::size_t part : own) {
      own_scratchpad +=
          path.layouts[part]->home == Home::Scratchpad ? share(part, *path.layouts[part]) : 0;
    }
    link.other_scratchpad = path.held_in(Home::Scratchpad) - own_scratchpad;
    add(path, link, link.memory - memory_before);
    path.cost += price_;
    for (std::size_t part = 0; part < path.layouts.size(); ++part) {
      if (last_read_[part] <= step_) {
        put(path, part, std::nullopt);
      }
    }
    if (const auto [known, is_new] = reached_.try_emplace(path.layouts, path);
        !is_new && path.cost < known->second.cost) {
      known->second = std::move(path);
    }
  }

  // What it would take one path to put its activations where another has them.
  double catching_up(const Path& one, const Path& other) {
    double time = 0;
    for (std::size_t part = 0; part < one.layouts.size(); ++part) {
      if (one.layouts[part] != other.layouts[part]) {
        time += moves_.of(moves_of(one, {part}, *other.layouts[part]).front().first)
                    .cost.time(rules_.distrust);
      }
    }
    return time;
  }

  std::vector<Path> survivors() {
    std::vector<Path> paths;
    for (auto& [layouts, path] : reached_) {
      if (std::isfinite(path.cost)) {
        paths.push_back(std::move(path));
      }
    }
    reached_.clear();
    std::ranges::stable_sort(paths, {}, &Path::cost);
    if (!paths.empty()) {
      const Path best = paths.front();
      std::erase_if(
          paths, [&](const Path& path) { return path.cost > best.cost + catching_up(best, path); });
    }
    paths.resize(std::min(paths.size(), kStatesKept));
    return paths;
  }

  const Device& device_;
  const Stage& stage_;
  std::deque<StepCosts>& steps_;
  MoveCosts& moves_;
  const PassRules& rules_;
  // The last step that needs each activation.
  std::vector<std::size_t> last_read_;
  std::unordered_map<std::size_t, double> shares_;

  std::size_t step_ = 0;
  // Of the weights, under the mapping that is being tried.
  double price_ = 0;
  std::map<std::vector<std::optional<Layout>>, Path> reached_;
};

}  // namespace

StageRoute quickest_route(const Device& device, const Stage& stage, std::deque<StepCosts>& steps,
                          MoveCosts& moves, const PassRules& rules) {
  return StageSearch(device, stage, steps, moves, rules).run();
}

}  // namespace tilesim
