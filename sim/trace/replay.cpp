#include "sim/trace/replay.hpp"

#include "sim/engine/engine.hpp"

namespace tilesim {
namespace {

class Audience : public Observer {
 public:
  explicit Audience(std::vector<Observer*> observers) : observers_(std::move(observers)) {}

  void launch_begins(const Launch& launch, Time time) override {
    tell(&Observer::launch_begins, launch, time);
  }
  void role_reaches(const RolePlace& place, const Instruction* instruction, Time time) override {
    tell(&Observer::role_reaches, place, instruction, time);
  }
  void unit_serves(int member, ResourceKind unit, Time from, Time to) override {
    tell(&Observer::unit_serves, member, unit, from, to);
  }
  void copy_flies(int member, const Copy& copy, Time issued, Time landed) override {
    tell(&Observer::copy_flies, member, copy, issued, landed);
  }
  void pe_spends(int member, PeState state, Time from, Time to) override {
    tell(&Observer::pe_spends, member, state, from, to);
  }
  void totals_reach(const Totals& totals, Time time) override {
    tell(&Observer::totals_reach, totals, time);
  }

 private:
  void tell(auto event, const auto&... arguments) const {
    for (Observer* observer : observers_) {
      (observer->*event)(arguments...);
    }
  }

  std::vector<Observer*> observers_;
};

}  // namespace

Time replay(const Topology& topology, const Workload& workload, const Result& result,
            const std::vector<Observer*>& observers, const Progress& progress) {
  Audience audience(observers);
  const RunOptions options{.warm = workload.cache == CacheState::Warm,
                           .pinned_clock = result.statistics.pinned_clock,
                           .progress = progress,
                           .observer = &audience,
                           .back_to_back = workload.duty == Duty::Sustained};
  return run_engine(topology, result.kernel.program, options)->time;
}

}  // namespace tilesim
