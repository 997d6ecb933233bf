#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/base/expression.hpp"
#include "sim/model/config.hpp"

namespace tilesim {

inline constexpr Range kModelWidth{1, 0x1p24};
inline constexpr Range kOptionalWidth{0, 0x1p24};
inline constexpr Range kModelHeads{1, 4096};

// What a rule can know of a layer.
struct LayerFacts {
  Count layer = 0;
  bool rotary = false;
  bool sliding = false;
};

// Works out what a family gives as a formula of its config's keys, or as a list of their spellings.
// docs/architecture.md lists a formula's variables. Every method throws InputError.
class FamilyRules {
 public:
  explicit FamilyRules(const Config& config) : config_(config) {}

  // Absent if the family has no such rule.
  std::optional<Count> find(std::string_view rule, Range range, const LayerFacts& facts = {}) const;
  bool holds(std::string_view rule, const LayerFacts& facts = {}) const {
    return find(rule, {0, 1}, facts) == 1;
  }

 private:
  Number value_of(const std::string& variable, const LayerFacts& facts) const;
  Number number_in(const std::string& key, const std::string& text) const;
  const std::vector<std::string>& list_at(const std::string& key) const;

  const Config& config_;
  mutable std::map<std::string, std::vector<std::string>> lists_;
};

}  // namespace tilesim
