#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/base/errors.hpp"
#include "sim/ops/steps/program_operation.hpp"
#include "sim/ops/steps/step_roles.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// What the copies of each step move of each tensor: in all, and in the largest box.
struct Moved {
  double elements = 0;
  Extent box;
};
using MovedByTensor = std::vector<std::map<std::pair<std::string_view, std::size_t>, Moved>>;

// Takes each kind of PE through a launch, which declares what it needs and finds what is wrong with
// it.
class Survey {
 public:
  Survey(const KernelRequest& request, const Program& program, const UserLaunch& steps,
         const PeKinds& kinds, bool streams)
      : machine_(request.machine()),
        pes_(program.pes),
        steps_(steps),
        bound_(*program.source),
        kinds_(kinds),
        streams_(streams),
        declarations_(request, program, steps),
        moved_(program.tensors.size()) {
    for (const PeKinds::Kind& kind : kinds.all()) {
      alike_ = kind.pes;
      walk(kind.member);
    }
    collectives_.build(request, program, declarations_);
  }

  bool fits() const { return scratchpad() <= real(machine_.pe.scratchpad.capacity.count()); }

  // Names the first value that does not fit beside those before it.
  [[noreturn]] void refuse() const {
    const Bytes capacity = machine_.pe.scratchpad.capacity;
    const std::string limit =
        fmt::format("a PE of {} has {} B", machine_.name, with_commas(capacity.count()));
    double held = working_space().real();
    for (const Held& value : fullest_.values) {
      if (working_space() <= capacity && held + value.bytes > capacity.real()) {
        throw Refusal(
            "", fmt::format(
                    "{} does not fit the scratchpad: it needs {} B beside {} B of other "
                    "values and buffers, and {}. Load a slice at a time, or stream it with ref.",
                    value.step, with_commas(static_cast<Count>(value.bytes)),
                    with_commas(static_cast<Count>(held)), limit));
      }
      held += value.bytes;
    }
    throw Refusal(
        "stages",
        fmt::format(
            "in launch '{}', the tiles in flight and the queues need {} B of scratchpad, and {}. "
            "Use smaller tiles or fewer stages.",
            steps_.name, with_commas(working_space().count()), limit));
  }

  void add_to(Program& program, MovedByTensor& moved) {
    StepRecords records(bound_, steps_, kinds_, streams_, declarations_, collectives_);
    Launch launch = declarations_.launch();
    add_step_roles(bound_, steps_, records, machine_.pe.partitions, launch);
    launch.host_writes = steps_.host_writes;
    launch.host_reads = steps_.host_reads;
    launch.footprint = {Bytes(static_cast<Count>(scratchpad()))};
    for (const MmaSpec& mma : launch.mmas) {
      // The fastest type, for bounds on the time.
      if ((program.useful_flops == 0 && &mma == &*launch.mmas.begin()) ||
          machine_.matrix_rate(mma.dtype) > machine_.matrix_rate(program.compute_dtype)) {
        program.compute_dtype = mma.dtype;
      }
    }
    program.launches.push_back(std::move(launch));
    program.useful_flops = checked_sum(program.useful_flops, flops_, kFlops);
    for (std::size_t tensor = 0; tensor < moved.size(); ++tensor) {
      moved[tensor].merge(moved_[tensor]);
    }
    for (const auto& [tensor, slice] : collectives_.slices()) {
      moved[tensor].insert({{"", 0}, {0, slice}});
    }
  }

 private:
  static constexpr std::string_view kFlops = "the number of FLOPs";

  struct Held {
    double bytes;
    // The one that needs most.
    std::string_view step;
  };

  // What one PE keeps in its scratchpad for the whole launch.
  struct Holdings {
    std::map<SlotOf, std::size_t> places;
    std::vector<Held> values;
    std::set<int> senders;
    double bytes = 0;
  };

  Bytes working_space() const {
    const QueueShape& queue = machine_.network.queue;
    const Count queues = queue.home == Home::Scratchpad ? most_senders_ : 0;
    return declarations_.ring_bytes() + collectives_.scratchpad() +
           queue.slot * (queue.slots * queues);
  }

  double scratchpad() const { return working_space().real() + fullest_.bytes; }

  void walk(int member) {
    holdings_ = {};
    Walker walker(bound_, steps_, member, streams_);
    while (const Action* action = walker.next()) {
      note(member, *action);
    }
    steps_taken_ += walker.steps_taken();
    if (steps_taken_ > kMostStepsTaken) {
      throw Refusal(
          "", fmt::format("in launch '{}', the PEs together take more than the limit of {} steps. "
                          "Give each step more to do.",
                          steps_.name, with_commas(kMostStepsTaken)));
    }
    most_senders_ = std::max(most_senders_, std::ssize(holdings_.senders));
    if (holdings_.bytes > fullest_.bytes) {
      fullest_ = std::move(holdings_);
    }
  }

  void note(int member, const Action& action) {
    const StepVerb kind = action.step->kind;
    if (!action.has_work()) {
      return;
    }
    declarations_.barrier_of(action);
    if (kind == StepVerb::Collective) {
      collectives_.note(pes_, member, action);
      return;
    }
    if (kind == StepVerb::Compute) {
      note_composite(action);
    } else if (kind == StepVerb::Send || kind == StepVerb::Receive) {
      declarations_.message_of(action);
    } else {
      declarations_.copy_of(action);
      const Place& memory = kind == StepVerb::Load ? action.source : action.target;
      note_copies(*action.step, 0, memory, 1);
    }
    if (kind == StepVerb::Receive) {
      holdings_.senders.insert(action.peer);
    }
    if (kind != StepVerb::Send && !action.target.in_memory) {
      hold(*action.step, action.target);
    }
    if (action.previous) {
      hold(*action.step, *action.previous);
    }
  }

  void note_composite(const Action& action) {
    CompositeStep step(action, bound_.tiling());
    declarations_.complete(step);
    const auto tiles = real(step.tiles());
    const double mmas = tiles * real(step.depth_steps());
    for (std::size_t index = 0; index < step.operands.size(); ++index) {
      if (step.is_fetched(index)) {
        note_copies(*action.step, index, step.part(step.operands[index]), tiles);
      }
    }
    for (std::size_t side = 0; side < 2 && step.mma; ++side) {
      note_copies(*action.step, (*step.formula->factors)[side], step.factor_part(side), mmas);
    }
    note_copies(*action.step, step.operands.size(), step.part(step.target), tiles);
    const Extent result = action.target.extent;
    flops_ = checked_sum(
        flops_, checked_product({2, alike_, result.rows, result.columns, step.k}, kFlops), kFlops);
  }

  void note_copies(const UserStep& step, std::size_t operand, const Place& box, double copies) {
    if (box.in_memory) {
      Moved& moved = moved_[box.index][{step.origin, operand}];
      moved.elements += real(alike_) * copies * real(box.extent.area());
      moved.box = box.extent.area() > moved.box.area() ? box.extent : moved.box;
    }
  }

  void hold(const UserStep& step, const Place& value) {
    const auto [place, is_new] =
        holdings_.places.try_emplace({value.index, value.matrix}, holdings_.values.size());
    Held& held = is_new ? holdings_.values.emplace_back() : holdings_.values[place->second];
    const double bytes = size_of(value.dtype).real() * real(value.extent.area());
    if (bytes > held.bytes) {
      holdings_.bytes += bytes - held.bytes;
      held = {bytes, step.name};
    }
  }

  const Machine& machine_;
  const PeSet& pes_;
  const UserLaunch& steps_;
  const BoundProgram& bound_;
  const PeKinds& kinds_;
  bool streams_;
  StepDeclarations declarations_;
  StepCollectives collectives_;
  MovedByTensor moved_;
  // Of the PE that is being taken through: how many it stands for, and what it holds.
  Count alike_ = 1;
  Holdings holdings_;
  Holdings fullest_;
  Count most_senders_ = 0;
  Count steps_taken_ = 0;
  Count flops_ = 0;
};

bool may_stream(const UserLaunch& steps) {
  bool may = false;
  for_each_step(steps.steps, [&](const UserStep& step) { may = may || step.or_stream; });
  return may;
}

}  // namespace

void lower_steps(const KernelRequest& request, Program& program) {
  const Tiling& tiling = request.tiling;
  program.source = std::make_shared<const BoundProgram>(
      request.workload.program, program.pes,
      PipelineTiling{{*tiling.tile_m, *tiling.tile_n}, *tiling.tile_k, *tiling.stages});
  for (const Tensor& tensor : program.source->tensors()) {
    program.tensors.add(tensor);
  }
  check_size(request.machine(), program);
  MovedByTensor moved(program.tensors.size());
  for (const UserLaunch& steps : program.source->program().launches) {
    const PeKinds kinds(*program.source, steps);
    std::optional<Survey> survey(std::in_place, request, program, steps, kinds, false);
    if (!survey->fits() && may_stream(steps)) {
      survey.emplace(request, program, steps, kinds, true);
    }
    if (!survey->fits()) {
      survey->refuse();
    }
    survey->add_to(program, moved);
  }
  // The caches track a tensor in the boxes of the step that moves most of it.
  for (TensorId tensor{0}; tensor.index < moved.size(); tensor = tensor + 1) {
    if (const auto& steps = moved[tensor.index]; !steps.empty()) {
      program.tensors[tensor].granule = std::ranges::max_element(steps, {}, [](const auto& one) {
                                          return one.second.elements;
                                        })->second.box;
    }
  }
}

}  // namespace tilesim
