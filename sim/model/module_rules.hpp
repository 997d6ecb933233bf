#pragma once

#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "sim/model/weight_format.hpp"

namespace tilesim {

// Gives formats to a checkpoint's modules, by entries that are names, globs or `re:` patterns.
class ModuleRules {
 public:
  // Whether a name or a glob must be a module's whole name, as in compressed-tensors. Otherwise a
  // name may be any run of its parts, and a glob may match a module around it.
  enum class Match { Whole, Part };

  explicit ModuleRules(Match match) : match_(match) {}

  // Throws std::runtime_error for a pattern that cannot be read.
  void add(const std::string& entry, const WeightFormat& format);

  // The format of the longest name that matches any of a module's `names`, or else of the first
  // pattern that does. Null if there is none. Throws std::runtime_error for a pattern that
  // backtracks without end.
  const WeightFormat* find(const std::vector<std::string>& names) const;
  // Roughly what `find` takes for each name, in comparisons of two names.
  Count cost() const { return cost_; }
  // Whether an entry may treat one expert of a layer unlike another.
  bool numbers_experts() const { return numbers_experts_; }

 private:
  struct Pattern {
    std::function<bool(const std::string&)> matches;
    WeightFormat format;
  };

  const WeightFormat* find_name(std::string_view name) const;

  Match match_;
  std::unordered_map<std::string, WeightFormat> names_;
  // Of those names, since most runs of a name's parts have another.
  std::set<std::size_t> lengths_;
  std::vector<Pattern> patterns_;
  Count cost_ = 20;
  bool numbers_experts_ = false;
};

}  // namespace tilesim
