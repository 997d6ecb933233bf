#pragma once

#include <set>

#include "sim/inference/model_kernels.hpp"
#include "sim/inference/model_run.hpp"

namespace tilesim {

// Times a model's operations, each distinct case once.
class ModelSimulator {
 public:
  ModelSimulator(const Topology& topology, const Model& model, StyleLibrary& styles,
                 const Workers& workers, KnownCases& known);

  // Lists its stages and operations, still without times.
  void add_pass(const Pass& pass, ModelRun& run) const;
  // `is_tried` says that every one of them is known to run.
  void time(std::vector<OpRun>& ops, std::vector<std::string>& notes, bool is_tried = false);
  // As a `StepTimer`. Only the likeliest tiling of each step is simulated.
  std::vector<double> try_steps(const std::vector<Pass>& passes);
  Count cases() const { return std::ssize(used_); }

 private:
  enum class Tilings { All, Likeliest };

  static std::string name_of_case(const Settings& keys, Tilings tilings);
  void simulate_new(const std::vector<Settings>& cases, Tilings tilings);
  LongTime gaps_before(Count launches) const;
  OpRun op_of(PassKind phase, ModelStep step) const;
  std::string attempt(const Workload& workload, Tilings tilings) const;
  std::string outcome_of(const Workload& workload, Tilings tilings) const;
  void record(OpRun& op, std::vector<std::string>& notes);

  Topology topology_;
  const Inference& inference_;
  StyleLibrary& styles_;
  const Workers& workers_;
  KnownCases& known_;
  std::set<std::string> used_;
};

}  // namespace tilesim
