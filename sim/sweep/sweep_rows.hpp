#pragma once

#include <functional>

#include "sim/sweep/pareto.hpp"
#include "sim/sweep/sweep.hpp"

namespace tilesim {

// A finished sweep. Its rows stay in the journal, and are read again for each use.
class SweepRows {
 public:
  using Row = std::vector<std::string>;

  SweepRows(const Sweep& sweep, const Journal& journal);

  // With its notes, and the columns of the front and the label where due; still without rows.
  const Exploration& outline() const { return outline_; }
  // With them, for reports that need all at once.
  Exploration whole() const;
  void for_each(const std::function<void(const Row&)>& visit) const;

  Count size() const { return journal_.size(); }
  Count simulated() const { return simulated_; }
  // Of a sweep over splits: the points that are no way to serve the model.
  Count left_out() const { return left_out_; }
  bool is_left_out(const Row& row) const;
  // The first few reasons of rows that failed, and what else may surprise.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  bool is_ok(const Row& row) const;
  void take_stock();
  void describe_front();

  const Journal& journal_;
  Exploration outline_;
  std::size_t status_;
  ParetoFront front_;
  Count simulated_ = 0;
  Count left_out_ = 0;
  // Empty unless the rows are a shard's.
  std::string label_;
  std::vector<std::string> warnings_;
};

}  // namespace tilesim
