#include "sim/ops/steps/step_records.hpp"

namespace tilesim {
namespace {

// Calls `visit` with each rectangle of memory that an action reads or writes.
template <class SomeAction, class Visit>
void for_each_in_memory(SomeAction& action, const Visit& visit) {
  const auto take = [&](auto& place) {
    if (place.in_memory) {
      visit(place);
    }
  };
  take(action.target);
  if (action.step->kind == StepVerb::Compute) {
    std::ranges::for_each(action.operands, take);
  } else {
    take(action.source);
  }
}

IndexPair corner_of(const Place& place, const ShardCorners& corners) {
  return place.in_memory ? corners[place.index] : IndexPair{};
}

// What decides the lines that an action needs.
std::vector<Count> form_of(const DeclaredAction& declared, const PeKinds& kinds) {
  if (declared.collective.collective != nullptr) {
    return {declared.collective.collective->queues().index};
  }
  std::vector<Count> form;
  if (const StepVerb verb = declared.action.step->kind;
      verb != StepVerb::Send && verb != StepVerb::Receive) {
    for_each_in_memory(declared.action, [&](const Place& place) {
      const std::optional<std::size_t> cut = kinds.cut_of(place.index);
      form.push_back(cut ? static_cast<Count>(*cut) : -1);
    });
  }
  if (const std::optional<CompositeStep>& step = declared.composite) {
    const auto add = [&](const Feed& feed, bool is_factor) {
      const Place& place = feed.place;
      form.push_back(feed.buffer.index);
      for (const bool flag :
           {place.transposed, place.extent.area() == 0, !is_factor && place.shape().rows == 1,
            !is_factor && step->takes_all_columns(feed)}) {
        form.push_back(flag ? 1 : 0);
      }
    };
    for (std::size_t operand = 0; operand < step->operands.size(); ++operand) {
      add(step->operands[operand], step->formula->is_factor(operand));
    }
    add(step->target, false);
    form.push_back(step->accumulator.index);
  }
  return form;
}

TileFeed feed_of(const Feed& feed, std::string_view name, const ShardCorners& corners,
                 Site::Numbers& numbers) {
  const Place& place = feed.place;
  return {.buffer = place.extent.area() > 0 ? feed.buffer : BufferId{},
          .copy = feed.copy ? numbers("copy", feed.copy) : Chosen<CopySpec>{},
          .matrix = numbers(place.in_memory ? "batch" : "slot", place.matrix),
          .origin = numbers(name, place.origin, corner_of(place, corners)),
          .transposed = place.transposed};
}

FormulaJob job_of(const CompositeStep& step, std::span<const double> scalars,
                  const ShardCorners& corners, Site::Numbers& numbers) {
  const auto tiled = [&](const Feed& feed, std::string_view name) {
    TileFeed made = feed_of(feed, name, corners, numbers);
    made.is_row = feed.place.shape().rows == 1;
    if (step.takes_all_columns(feed)) {
      made.width = numbers("width", feed.place.shape().columns);
    }
    return made;
  };
  FormulaJob made{step.formula,
                  {numbers("result", step.target.place.extent), numbers("tile", step.tile),
                   tiled(step.target, "target")},
                  step.accumulator};
  TileJob& job = made.job;
  if (step.mma) {
    job.factors = {feed_of(step.factor(0), "a", corners, numbers),
                   feed_of(step.factor(1), "b", corners, numbers)};
    job.k = numbers("k", step.k);
    job.depth = numbers("tile_depth", step.depth);
    job.mma = numbers("mma", step.mma);
  }
  for (std::size_t operand = 0; operand < step.operands.size(); ++operand) {
    if (!step.formula->is_factor(operand)) {
      job.operands.push_back(tiled(step.operands[operand], "operand"));
    }
  }
  for (const double scalar : scalars) {
    const ExactReal<Count> exact = exactly(scalar);
    made.scalars.push_back({numbers("scalar", exact.digits), numbers("power", exact.power)});
  }
  return made;
}

Collective::Part part_in_collective(const DeclaredAction& declared, Site::Numbers& numbers) {
  const Collective::Seat seat = declared.seat.value_or(Collective::Seat{});
  const Action& action = declared.action;
  return {numbers("first_member", declared.collective.first_member),
          numbers("device", seat.device),
          numbers("lane", seat.lane),
          {numbers("input_batch", action.source.matrix), numbers("input", action.source.origin)},
          {numbers("output_batch", action.target.matrix), numbers("output", action.target.origin)},
          numbers("queues", declared.collective.queues)};
}

}  // namespace

ActionCall call_of(const DeclaredAction& declared, const ShardCorners& corners,
                   Site::Numbers& numbers) {
  const Action& action = declared.action;
  ActionCall call{numbers("handle", declared.barrier),
                  action.handle ? 0 : numbers("started", declared.phases),
                  numbers("issued", declared.issued)};
  if (const std::optional<CompositeStep>& step = declared.composite) {
    call.formula = job_of(*step, action.scalars, corners, numbers);
    call.vector = numbers("vector", step->vector);
  } else if (action.step->kind == StepVerb::Collective) {
    call.has_seat = numbers("has_seat", declared.seat ? 1 : 0);
    call.part = part_in_collective(declared, numbers);
  } else if (const Copy& copy = declared.copy; copy.spec) {
    const Place& memory = action.step->kind == StepVerb::Load ? action.source : action.target;
    call.copy = {numbers("copy", copy.spec),
                 numbers("batch", copy.matrix),
                 numbers("tensor", copy.in_tensor, corner_of(memory, corners)),
                 numbers("slot", copy.slot),
                 call.barrier,
                 numbers("value", copy.in_buffer)};
  } else {
    const Message& message = declared.message;
    call.message = {message.queue,
                    numbers("peer", message.peer),
                    numbers("buffer", message.buffer),
                    numbers("slot", message.slot),
                    numbers("value", message.in_buffer),
                    numbers("box", message.box),
                    call.barrier};
  }
  return call;
}

WaitCall wait_of(Site::Numbers& numbers, BarrierId barrier, Count phases, bool fences) {
  return {numbers("handle", barrier), numbers("started", phases),
          numbers("fences", fences ? 1 : 0)};
}

// One PE's way through the steps.
class StepRecords::Pass {
 public:
  Pass(StepRecords& records, const BoundProgram& bound, int kind, bool streams,
       StepDeclarations& declarations, const StepCollectives& collectives)
      : records_(records),
        bound_(bound),
        kind_(kind),
        member_(records.kinds_.all()[static_cast<std::size_t>(kind)].member),
        declarations_(declarations),
        collectives_(collectives),
        walker_(bound, records.steps_, member_, streams) {}

  void run() {
    walker_.on_condition = [&](const UserStep& step, bool holds) {
      visit(records_.of(step).condition)("holds", holds ? 1 : 0);
    };
    walker_.on_loop = [&](const UserStep& step, Count rounds) {
      visit(records_.of(step).outcome)("rounds", rounds);
    };
    while (const Action* action = walker_.next()) {
      StepRecord& record = records_.of(*action->step);
      if (action->step->kind == StepVerb::Wait) {
        visit(record.outcome)("unfinished", note_waits(*action, record));
      } else if (action->step->kind != StepVerb::Barrier) {
        visit(record.outcome)("form", action->has_work() ? note_work(*action, record) : 0);
      }
    }
  }

 private:
  // Under one barrier: the actions that the CPU has started, those that it has waited for, and
  // whether any of the rest is a store of its own.
  struct Started {
    Count actions = 0;
    Count awaited = 0;
    bool wrote = false;
  };

  Site::Numbers visit(Site& site) const { return site.visit(kind_, walker_.rounds()); }

  Count note_waits(const Action& action, StepRecord& record) {
    std::size_t waits = 0;
    const auto finish = [&](BarrierId barrier, Started& started) {
      if (std::exchange(started.awaited, started.actions) < started.actions) {
        record.waits.resize(std::max(record.waits.size(), waits + 1));
        Site::Numbers numbers = visit(record.waits[waits++]);
        wait_of(numbers, barrier, started.actions, std::exchange(started.wrote, false));
      }
    };
    for (const SlotOf& handle : action.awaited) {
      const BarrierId barrier = declarations_.barrier_of(handle);
      finish(barrier, started_[barrier.index]);
    }
    if (action.awaited.empty()) {
      for (auto& [barrier, started] : started_) {
        finish({barrier}, started);
      }
    }
    return static_cast<Count>(waits);
  }

  DeclaredAction declared(const Action& taken) {
    const UserStep& step = *taken.step;
    DeclaredAction made{taken, declarations_.barrier_of(taken)};
    const Action& action = made.action;
    for_each_in_memory(made.action, [&](Place& place) {
      if (const std::optional<std::size_t> cut = records_.kinds_.cut_of(place.index)) {
        const Offset corner = records_.kinds_.corner(*cut, member_);
        place.origin = {place.origin.row - corner.row, place.origin.column - corner.column};
      }
    });
    Started& started = started_[made.barrier.index];
    made.phases = ++started.actions;
    started.awaited = action.handle ? started.awaited : started.actions;
    if (step.kind == StepVerb::Compute) {
      declarations_.complete(made.composite.emplace(action, bound_.tiling()));
      made.issued = ++composites_;
    } else if (step.kind == StepVerb::Collective) {
      made.collective = collectives_.find(bound_.pes(), member_, step, meetings_[&step]++);
      made.seat = made.collective.collective->seat_of(member_ - made.collective.first_member);
      made.issued = ++all_meetings_;
    } else if (step.kind == StepVerb::Send || step.kind == StepVerb::Receive) {
      made.message = declarations_.message_of(action);
    } else {
      made.copy = declarations_.copy_of(action);
      started.wrote = started.wrote || step.kind != StepVerb::Load;
    }
    return made;
  }

  Count note_work(const Action& action, StepRecord& record) {
    DeclaredAction work = declared(action);
    const auto [place, is_new] =
        record.form_places.try_emplace(form_of(work, records_.kinds_), record.forms.size());
    StepRecord::Form& form =
        is_new ? record.forms.emplace_back(StepRecord::Form{work}) : record.forms[place->second];
    if (std::optional<CompositeStep>& step = work.composite) {
      const VectorCost cost = declarations_.cost_of_a_tile(*step);
      VectorId& vector =
          form.vectors[{cost.operations, cost.special_operations, cost.scratchpad.count()}];
      step->vector = vector = vector ? vector : declarations_.add_vector(*step);
    }
    Site::Numbers numbers = visit(form.site);
    call_of(work, records_.corners_, numbers);
    return static_cast<Count>(place->second) + 1;
  }

  StepRecords& records_;
  const BoundProgram& bound_;
  int kind_;
  int member_;
  StepDeclarations& declarations_;
  const StepCollectives& collectives_;
  Walker walker_;
  std::map<std::uint16_t, Started> started_;
  std::map<const UserStep*, std::size_t> meetings_;
  Count all_meetings_ = 0;
  Count composites_ = 0;
};

StepRecords::StepRecords(const BoundProgram& bound, const UserLaunch& steps, const PeKinds& kinds,
                         bool streams, StepDeclarations& declarations,
                         const StepCollectives& collectives)
    : steps_(steps), kinds_(kinds), corners_(bound.tensors().size()) {
  const auto by_pe = [&](const std::string& name, const auto& entry) -> Index {
    const Index value = tabulated(name + "_by_pe", bound.pes().size(), entry)(cluster_index());
    return value.operands().empty() ? value : named_.emplace_back(Variable(name), value).first;
  };
  std::map<std::size_t, IndexPair> of_cuts;
  for (std::size_t tensor = 0; tensor < corners_.size(); ++tensor) {
    if (const std::optional<std::size_t> cut = kinds.cut_of(tensor)) {
      const auto [corner, is_new] = of_cuts.try_emplace(*cut);
      if (const std::string& name = bound.tensors()[tensor].name; is_new) {
        corner->second = {
            by_pe(name + "_row", [&](int pe) { return kinds.corner(*cut, pe).row; }),
            by_pe(name + "_column", [&](int pe) { return kinds.corner(*cut, pe).column; })};
      }
      corners_[tensor] = corner->second;
    }
  }
  const KindOfPe kind_of_pe{by_pe("kind", [&](int pe) { return kinds.kind_of(pe); }),
                            static_cast<int>(kinds.all().size())};
  const auto pass = [&] {
    for (int kind = 0; kind < kind_of_pe.count; ++kind) {
      Pass(*this, bound, kind, streams, declarations, collectives).run();
    }
    bool is_irregular = false;
    for_each_site([&](Site& site) { is_irregular = site.end_pass(kind_of_pe) || is_irregular; });
    return is_irregular;
  };
  if (pass()) {
    pass();
  }
}

void StepRecords::start(RoleBuilder& role) {
  for (const auto& [variable, value] : named_) {
    role.set(variable, value);
  }
  for_each_site([&](Site& site) { site.start(role); });
}

void StepRecords::for_each_site(const std::function<void(Site&)>& visit) {
  for_each_step(steps_.steps, [&](const UserStep& step) {
    StepRecord& record = of(step);
    visit(record.condition);
    visit(record.outcome);
    for (Site& wait : record.waits) {
      visit(wait);
    }
    for (StepRecord::Form& form : record.forms) {
      visit(form.site);
    }
  });
}

}  // namespace tilesim
