#pragma once

#include "sim/inference/model_run.hpp"
#include "sim/model/config_file.hpp"
#include "sim/sweep/subject.hpp"

namespace tilesim {

// A language model, whose rows are the leading figures of `model`.
class ModelSubject : public Subject {
 public:
  // Throws InputError.
  ModelSubject(const std::string& name_or_path, std::vector<Override> fixed);

  std::string name() const override { return file_.name; }
  std::vector<std::string> columns(const std::vector<std::string>& varied) const override;
  std::string time_column() const override { return "total_us"; }
  std::vector<std::string> shown_columns() const override;
  std::string identity() const override;
  void check(const Override& change) const override { check_model_override(change); }
  Cells evaluate(const Topology& topology, const std::vector<Override>& changes) override;
  Cells foresee(const Topology& topology, const std::vector<Override>& changes) override;
  void add_case(InertKeys& keys, const Topology& topology,
                const std::vector<Override>& changes) const override;

 private:
  // The fixed changes, and then those of a point.
  std::vector<Override> with(const std::vector<Override>& changes) const;
  ModelRun run(const Topology& topology, Model model, const std::vector<Override>& changes);
  // It leaves out a split that cannot be made or does not fit, if it can without simulating.
  Cells evaluate_split(const Topology& topology, const std::vector<Override>& changes);

  ConfigFile file_;
  std::vector<Override> fixed_;
  StyleLibrary styles_;
  // Neighbouring points share most of their operations if they share their machine.
  std::string known_machine_;
  KnownCases known_;
};

}  // namespace tilesim
