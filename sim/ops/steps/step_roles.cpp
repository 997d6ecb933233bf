#include "sim/ops/steps/step_roles.hpp"

#include <set>

#include "sim/ops/steps/pe_barrier.hpp"

namespace tilesim {
namespace {

// As many as the collectives' own kernels have.
constexpr Count kCollectiveWarps = 16;

// One role, as it follows the tree of steps.
class StepRole {
 public:
  using StepLines = std::function<void(const UserStep&)>;
  using ActionLines = std::function<void(const StepRecord::Form&, const ActionCall&)>;

  StepRole(const std::string& name, Count warps, StepRecords& records)
      : role_(name, warps), records_(records) {
    records.start(role_);
  }

  RoleBuilder& role() { return role_; }

  void follow(const std::vector<UserStep>& steps, const StepLines& lines) {
    for (const UserStep& step : steps) {
      role_.label(step.origin, [&] {
        role_.branch(
            step.condition ? number_at(records_.of(step).condition) : 1, [&] { take(step, lines); },
            [&] { follow(step.otherwise, lines); });
      });
    }
  }

  void for_each_form(const UserStep& step, const ActionLines& lines) {
    StepRecord& record = records_.of(step);
    const Index taken = number_at(record.outcome);
    Count number = 0;
    for (StepRecord::Form& form : record.forms) {
      role_.branch(record.forms.size() == 1 ? taken : taken == ++number, [&] {
        lines(form, form.site.write(role_, rounds_, [&](Site::Numbers& numbers) {
          return call_of(form.example, records_.corners(), numbers);
        }));
      });
    }
  }

  void wait_for_handles(const UserStep& step) {
    StepRecord& record = records_.of(step);
    const Index unfinished = number_at(record.outcome);
    Count number = 0;
    for (Site& site : record.waits) {
      role_.branch(unfinished > number++, [&] {
        const WaitCall wait =
            site.write(role_, rounds_, [](Site::Numbers& numbers) { return wait_of(numbers); });
        role_.wait(wait.barrier, wait.phases);
        role_.branch(wait.fences, [&] { role_.fence(); });
      });
    }
  }

  void add_to(Launch& launch) && {
    Role role = std::move(role_).finish();
    if (!role.body.empty() || launch.roles.empty()) {
      launch.roles.push_back(std::move(role));
    }
  }

 private:
  Index number_at(Site& site) {
    if (!site.is_visited()) {
      return 0;
    }
    return site.write(role_, rounds_, [](Site::Numbers& numbers) { return numbers("", 0); });
  }

  void take(const UserStep& step, const StepLines& lines) {
    if (step.kind == StepVerb::Branch) {
      follow(step.body, lines);
    } else if (step.kind == StepVerb::Loop) {
      const bool counts_rounds = step.number.text() == "0" && step.stride.text() == "1";
      role_.loop(counts_rounds ? step.counter : step.counter + "_round",
                 number_at(records_.of(step).outcome), [&](const Index& round) {
                   rounds_.push_back(round);
                   follow(step.body, lines);
                   rounds_.pop_back();
                 });
    } else {
      lines(step);
    }
  }

  RoleBuilder role_;
  StepRecords& records_;
  // Of the loops that the line stands in.
  std::vector<Index> rounds_;
};

class StepRoles {
 public:
  StepRoles(const BoundProgram& bound, const UserLaunch& steps, StepRecords& records, Count width,
            Launch& launch)
      : pes_(bound.pes()),
        steps_(steps),
        records_(records),
        width_(width),
        launch_(launch),
        pipeline_(launch, static_cast<int>(bound.tiling().stages), streams_evenly()) {
    for_each_step(steps.steps, [&](const UserStep& step) { kinds_.insert(step.kind); });
    if (kinds_.contains(StepVerb::Compute)) {
      composites_issued_ = launch.barriers.add({"next step", 1, Awaited::Role});
    }
    if (kinds_.contains(StepVerb::Collective)) {
      collectives_issued_ = launch.barriers.add({"next collective", 1, Awaited::Role});
    }
  }

  void add() {
    add_cpu();
    add_stage("DMA_IN", &StepRoles::dma_in);
    add_stage("GEMM", &StepRoles::gemm);
    add_stage("MATH", &StepRoles::math);
    add_stage("DMA_WB", &StepRoles::dma_write_back);
    if (collectives_issued_) {
      add_collectives();
    }
  }

 private:
  using Form = StepRecord::Form;
  using Stage = void (StepRoles::*)(RoleBuilder&, const Form&, const ActionCall&);

  bool streams_evenly() const {
    std::set<int> factors{0};
    std::set<int> operands{0};
    for_each_step(steps_.steps, [&](const UserStep& step) {
      for (const Form& form : records_.of(step).forms) {
        if (const std::optional<CompositeStep>& composite = form.example.composite) {
          factors.insert(composite->streamed_factors());
          operands.insert(composite->fetched_operands());
        }
      }
    });
    return factors.size() <= 2 && operands.size() <= 2;
  }

  void add_cpu() {
    StepRole cpu("PE CPU", width_, records_);
    std::optional<PeBarrier> barrier;
    if (kinds_.contains(StepVerb::Barrier)) {
      barrier.emplace(launch_, cpu.role(), pes_, "barrier");
    }
    cpu.follow(steps_.steps, [&](const UserStep& step) {
      if (step.kind == StepVerb::Wait) {
        cpu.wait_for_handles(step);
      } else if (barrier && step.kind == StepVerb::Barrier) {
        barrier->meet(step.within);
      } else {
        cpu.for_each_form(step, [&](const Form& /*form*/, const ActionCall& call) {
          start(cpu.role(), step, call);
        });
      }
    });
    std::move(cpu).add_to(launch_);
  }

  void start(RoleBuilder& role, const UserStep& step, const ActionCall& call) const {
    if (step.kind == StepVerb::Compute || step.kind == StepVerb::Collective) {
      role.arrive(step.kind == StepVerb::Compute ? composites_issued_ : collectives_issued_);
    } else if (step.kind == StepVerb::Send) {
      role.send(call.message);
    } else if (step.kind == StepVerb::Receive) {
      role.receive(call.message);
    } else {
      role.copy(call.copy);
    }
    if (!step.handle) {
      role.wait(call.barrier, call.phases);
      if (step.kind == StepVerb::Store || step.kind == StepVerb::Atomic) {
        role.fence();
      }
    }
  }

  void add_stage(const std::string& name, Stage lines) {
    StepRole stage(name, width_, records_);
    pipeline_.start(stage.role());
    stage.follow(steps_.steps, [&](const UserStep& step) {
      if (step.kind == StepVerb::Compute) {
        stage.for_each_form(step, std::bind_front(lines, this, std::ref(stage.role())));
      }
    });
    std::move(stage).add_to(launch_);
  }

  void dma_in(RoleBuilder& role, const Form& /*form*/, const ActionCall& call) {
    if (const TileJob& job = call.formula.job;
        job.streamed_factors() + job.streamed_operands() > 0) {
      role.wait(composites_issued_, call.issued);
      pipeline_.load(role, job);
    }
  }

  void gemm(RoleBuilder& role, const Form& /*form*/, const ActionCall& call) {
    if (const TileJob& job = call.formula.job; !job.factors.empty()) {
      role.wait(composites_issued_, call.issued);
      pipeline_.multiply(role, job);
    }
  }

  void math(RoleBuilder& role, const Form& form, const ActionCall& call) {
    role.wait(composites_issued_, call.issued);
    pipeline_.finish(role, call.formula.job, [&](const JobTile& tile) {
      const TileMeaning work = meaning_of(call.formula, tile, launch_.buffers);
      for (const auto& [cost, vector] : form.vectors) {
        launch_.vectors[vector].meaning = work.meaning;
      }
      role.vector(call.vector, work.arguments);
    });
    if (!call.formula.job.target.is_streamed()) {
      role.arrive(call.barrier);
    }
  }

  void dma_write_back(RoleBuilder& role, const Form& /*form*/, const ActionCall& call) {
    if (const TileJob& job = call.formula.job; job.target.is_streamed()) {
      pipeline_.write_back(role, job);
      role.fence();
      role.arrive(call.barrier);
    }
  }

  // The PEs of a device share its data, so they meet before and after.
  void add_collectives() {
    StepRole worker("collective", kCollectiveWarps, records_);
    RoleBuilder& role = worker.role();
    const PeBarrier barrier(launch_, role, pes_, "the device's other PEs");
    worker.follow(steps_.steps, [&](const UserStep& step) {
      if (step.kind != StepVerb::Collective) {
        return;
      }
      worker.for_each_form(step, [&](const Form& form, const ActionCall& call) {
        role.wait(collectives_issued_, call.issued);
        barrier.meet(step.device);
        role.branch(call.has_seat,
                    [&] { form.example.collective.collective->write(role, call.part); });
        barrier.meet(step.device);
        role.arrive(call.barrier);
      });
    });
    std::move(worker).add_to(launch_);
  }

  const PeSet& pes_;
  const UserLaunch& steps_;
  StepRecords& records_;
  Count width_;
  Launch& launch_;
  TilePipeline pipeline_;
  std::set<StepVerb> kinds_;
  BarrierId composites_issued_;
  BarrierId collectives_issued_;
};

}  // namespace

void add_step_roles(const BoundProgram& bound, const UserLaunch& steps, StepRecords& records,
                    Count width, Launch& launch) {
  StepRoles(bound, steps, records, width, launch).add();
}

}  // namespace tilesim
