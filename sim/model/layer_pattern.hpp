#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/model/architecture.hpp"
#include "sim/model/family_rules.hpp"

namespace tilesim {

// Says which parts each layer has, from a list in the config or else by the family's rule. Every
// method throws InputError.
class LayerPattern {
 public:
  LayerPattern(const Config& config, const Architecture& model);

  Count layers() const { return layers_; }
  // Without its sizes.
  LayerKind parts_of(Count layer) const;
  bool has_rotary(Count layer, AttentionReach reach) const;

 private:
  // A word for each layer, or none at all.
  struct LayerList {
    std::string_view keys;
    std::vector<std::string> words;

    std::string of(Count layer) const {
      return words.empty() ? "" : words[static_cast<std::size_t>(layer)];
    }
  };

  LayerList checked(LayerList list) const;
  LayerList listed(std::string_view keys) const;
  LayerList listed_kinds() const;
  Count count_layers() const;
  [[noreturn]] void refuse(const LayerList& list, Count layer, const std::string& kind,
                           std::string_view reason) const;
  std::string kind_of(Count layer) const;
  void check_parts(Count layer, const std::string& name, const LayerKind& parts) const;
  KeyChoice choice_of(Count layer) const;
  bool has_experts(Count layer) const;
  bool keeps_rotary(Count layer) const;
  bool ends_period(std::string_view keys, Count layer) const;

  const Config& config_;
  const Architecture& model_;
  FamilyRules rules_;
  Count layers_;
  LayerList kinds_;
  LayerList softmax_;
  LayerList rotary_;
  LayerList indexers_;
  LayerList mlp_kinds_;
  std::optional<std::vector<Count>> expert_layers_;
  std::optional<std::vector<Count>> dense_layers_;
};

}  // namespace tilesim
