#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/model/model.hpp"
#include "sim/model/pass.hpp"

namespace tilesim {

// `matrices` products of rows of k by weights of n by k.
struct Linear {
  Count n = 0;
  Count k = 0;
  WeightFormat format;
  bool bias = false;
  Count matrices = 1;
  // The step that has counted its weights, if that is another.
  std::string borrowed_from{};
};

struct NamedLinear {
  std::string name;
  Linear linear;
};

// Some of a layer's experts.
struct ExpertGroup {
  Count count = 0;
  // The rows of those that get any token.
  std::vector<Count> loads{};
  // How many of the layer's experts, for one token, are counted here as idle.
  Count idle = 0;
};

// What a row-wise step reads.
struct RowInputs {
  Activations a{};
  Activations b{};
  Activations table{};
  // As in `StepData`.
  Count heads = 1;
  bool in_place = false;
  bool own_terms = false;
};

// Writes the steps of one stage, and counts what they hold.
class StageWriter {
 public:
  using Keys = std::initializer_list<std::pair<const char*, std::string>>;

  StageWriter(const Model& model, PassKind phase, Stage& stage);

  const Model& model() const { return model_; }
  PassKind phase() const { return phase_; }
  // Those that the device works on in one pass.
  Count sequences() const { return micro_batches_of(model_.inference, phase_).sequences; }
  // The rows of most steps: every new token of those sequences.
  Count tokens() const { return tokens_; }
  // Those of all the stage's replicas.
  Count all_tokens() const;
  // The new tokens of each sequence; and all its tokens, which in decoding is their mean.
  Count new_tokens() const { return phase_ == PassKind::Prefill ? model_.inference.prompt : 1; }
  Count context() const;
  // A device's part of a width, rounded up.
  Count share(Count width) const;
  // A writer of the same stage, for steps in which the `tp` devices form so many groups, each with
  // its part of the tokens.
  StageWriter in_groups(Count groups) const;

  ModelStep& add(std::string name, OpKind kind, Keys keys);
  // Each of these writes a step and returns its result.
  Activations linear(std::string name, OpKind kind, const Activations& input, Count rows,
                     const Linear& linear);
  // Of every token, by one of the layer's matrices, and named after it.
  Activations project(Projection projection, const LayerFormats& formats, const Activations& input,
                      Count n, Count k, bool bias = false);
  // `fused`, for every token.
  std::vector<Activations> project_all(const std::vector<NamedLinear>& parts,
                                       std::string_view separator, const Activations& input);
  // A grouped GEMM, if any of the experts gets a token.
  Activations experts(std::string name, const Activations& input, const Linear& one,
                      const ExpertGroup& group);
  // Projections of one input are one GEMM if they have one format. `separator` joins their names,
  // and `write` writes each GEMM. Returns the result of each part.
  std::vector<Activations> fused(const std::vector<NamedLinear>& parts, std::string_view separator,
                                 const std::function<Activations(const NamedLinear&)>& write);
  // An MLP's first projections. Returns the gate's result and the up-projection's, or that alone.
  RowInputs widen(Count width, Count input_width, const MlpFormats& formats, bool bias,
                  const std::function<Activations(const NamedLinear&)>& write);
  Activations rowwise(std::string name, RowFunction function, const RowInputs& inputs, Count rows,
                      Count columns, Keys keys = {});
  // With the weights of `weighted` columns, if its kind has any. It adds B if there is one.
  Activations norm(std::string name, const RowInputs& inputs, Count rows, Count columns,
                   Count weighted);
  // Among the `tp` devices, and so nothing on one.
  Activations collective(std::string name, const char* op, const Activations& input, Count rows,
                         Count columns);
  // Among any devices. The larger of one's input and output has `elements`, and its result
  // `extent`.
  Activations exchange(std::string name, const char* op, Count devices, const Activations& input,
                       Count elements, Extent extent, std::optional<Dtype> sent_as = {});

  Stage& stage() { return stage_; }
  ModelStep& last() { return stage_.steps.back(); }
  // An activation of the stage; and one that the last step writes.
  Activations declare(Extent extent, std::optional<Dtype> dtype = {});
  Activations result(const char* tensor, Extent extent, std::optional<Dtype> dtype = {});
  // Cuts what the last step has written into activations of these widths.
  std::vector<Activations> split(const Activations& whole, const std::vector<Count>& widths);
  Activation& operator[](const Activations& one) { return stage_.activations[one.front()]; }

  void hold_weights(Count parameters);
  // Both also say that the last step uses them.
  void hold_matrices(const Linear& linear);
  void hold_cache(Count tokens, Count heads, Count width, const WeightFormat& format);
  // Says that the cache just held is an indexer's.
  void count_as_index_cache() {
    stage_.holdings.index_cache += last().data.cache.value_or(KeptMatrices{}).size;
  }
  // Of each sequence.
  void hold_state(Count elements, Dtype dtype);

 private:
  Activations add_gemm(std::string name, OpKind kind, Activations input, Count rows,
                       const Linear& linear);
  void count_matrices(const Linear& linear);
  void use_matrices(const Linear& linear);
  void hold_activations(Count rows, Count columns);

  const Model& model_;
  PassKind phase_;
  Stage& stage_;
  Count tokens_;
  // The devices that share a width.
  Count sharers_;
};

}  // namespace tilesim
