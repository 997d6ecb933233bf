#include "sim/model/pass.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/model/expert_exchange.hpp"
#include "sim/model/expert_steps.hpp"
#include "sim/model/mixer_steps.hpp"
#include "sim/model/stream_steps.hpp"

namespace tilesim {
namespace {

constexpr const char* kInputStage = "input";
constexpr const char* kEmbedding = "embedding";

// Follows the layout of serving engines: projections of one input are one GEMM, and a residual is
// added by the norm that follows it.
class PassWriter {
 public:
  PassWriter(const Model& model, PassKind phase, Stage& stage)
      : stage_(stage),
        writer_(model, phase, stage),
        model_(model.architecture),
        precision_(model.precision),
        tokens_(writer_.tokens()),
        hidden_(model_.hidden) {}

  void write_input() {
    const Count width = model_.embedding_width;
    x_ = look_up(kEmbedding, writer_.share(model_.vocabulary), width, precision_.embedding);
    x_ = writer_.collective("embedding_all_reduce", "all_reduce", x_, tokens_, width);
    if (width != hidden_) {
      x_ = writer_.linear("project_in", OpKind::Projection, x_, tokens_,
                          unquantised(hidden_, width));
    }
    if (model_.positions == Positions::Learned) {
      const Activations positions = look_up("position_embedding", model_.position_rows, hidden_,
                                            plain_format(precision_.dtype));
      x_ = add("position_add", x_, positions);
    }
    if (model_.embedding_norm) {
      x_ = norm("embedding_norm", x_);
    }
    if (model_.streams) {
      x_ = start_streams(writer_, *model_.streams, x_);
    }
    stage_.outputs = both(x_, model_.layer_input_width > 0 ? write_layer_inputs() : Activations{});
  }

  void write_layer(const LayerKind& layer, const LayerFormats& formats) {
    take_stream();
    if (model_.parallel_norms > 0) {
      write_parallel_layer(layer, formats);
    } else {
      if (layer.has_mixer()) {
        const std::string half = layer.attends ? "attention" : "mixer";
        open_half(half, layer);
        x_ = write_mixers(layer, formats);
        close_half(half, layer);
      }
      if (layer.has_feed_forward()) {
        open_half("mlp", layer);
        x_ = write_feed_forward(x_, layer, formats);
        close_half("mlp", layer);
      }
    }
    if (model_.layer_input_width > 0) {
      write_layer_input(formats);
    }
    stage_.outputs = defers_residual() ? both(x_, residual_) : x_;
  }

  // Each device sends the stream, and any inputs of later layers, to its peer in the next stage.
  // Links carry as much each way, so a gather between the two takes the time of that send.
  void write_transfer(const std::vector<Span<Count>>& pipeline) {
    take_stream();
    Count columns = model_.layer_input_width * std::ssize(model_.layers);
    const auto reuses_choice = [&](Span<Count> layers) {
      return model_.layers[static_cast<std::size_t>(layers.begin)].choice ==
             KeyChoice::EarlierLayer;
    };
    if (model_.indexer && std::ranges::any_of(pipeline, reuses_choice)) {
      columns +=
          size_of(Dtype::I32, model_.indexer->top_k).count() / size_of(precision_.dtype).count();
    }
    for (const std::size_t input : stage_.inputs) {
      columns += writer_[{input}].extent.columns;
    }
    stage_.outputs = writer_.exchange("stage_transfer", "all_gather", 2, stage_.inputs,
                                      2 * tokens_ * columns, writer_[x_].extent);
  }

  // Only each sequence's last token needs its logits.
  void write_output() {
    const Count rows = writer_.sequences();
    const Count width = model_.embedding_width;
    take_stream();
    if (model_.streams) {
      x_ = read_streams(writer_, *model_.streams, "final", x_).sum;
    }
    if (model_.final_norm) {
      x_ = norm("final_norm", x_, defers_residual() ? residual_ : Activations{});
    }
    writer_[x_].needed_rows = rows;
    if (width != hidden_) {
      x_ = writer_.linear("project_out", OpKind::Head, x_, rows, unquantised(width, hidden_));
    }
    Linear head{writer_.share(model_.vocabulary), width, precision_.head, model_.biases.head};
    // The last stage of a pipeline has its own copy of a tied head.
    const bool borrows = model_.tied_head && writer_.model().inference.pp == 1;
    head.borrowed_from = borrows ? std::string(kInputStage) + " " + kEmbedding : "";
    x_ = writer_.linear("lm_head", OpKind::Head, x_, rows, head);
    writer_.hold_weights(borrows && head.bias ? head.n : 0);
    writer_.collective("logits_all_gather", "all_gather", x_, rows,
                       head.n * writer_.model().inference.tp);
  }

 private:
  Linear unquantised(Count n, Count k, bool bias = false) const {
    return {n, k, plain_format(precision_.dtype), bias};
  }

  // Whether a layer leaves its result for the next one's norm to add to the residual.
  bool defers_residual() const {
    return !model_.streams &&
           (model_.parallel_norms > 0 || model_.norm_place == NormPlace::PreNorm ||
            model_.norm_place == NormPlace::Sandwich);
  }

  void take_stream() {
    stage_.inputs = residual_ = x_ = writer_.declare({tokens_, model_.residual_width()});
    if (defers_residual()) {
      residual_ = writer_.declare({tokens_, hidden_});
      stage_.inputs = both(x_, residual_);
    }
  }

  Activations look_up(const char* name, Count rows, Count width, const WeightFormat& format) {
    Activations found = writer_.rowwise(name, RowFunction::Gather, {}, tokens_, width,
                                        {{"k", print(rows)}, {"cache", "cold"}});
    if (format.dtype != precision_.dtype) {
      set_key(writer_.last().keys, "dtype", print_value(format.dtype));
      set_key(writer_.last().keys, "out_dtype", print_value(precision_.dtype));
    }
    writer_.hold_matrices({rows, width, format});
    return found;
  }

  // Each layer's own input is a second embedding plus a projection of the first.
  Activations write_layer_inputs() {
    const Count width = model_.layer_input_width;
    const Count layers = std::ssize(model_.layers);
    Activations looked_up = look_up("layer_embedding", writer_.share(model_.layer_input_vocabulary),
                                    layers * width, plain_format(precision_.dtype));
    looked_up = writer_.collective("layer_embedding_all_reduce", "all_reduce", looked_up, tokens_,
                                   layers * width);
    const Activations projected = writer_.linear("layer_embedding_proj", OpKind::Projection, x_,
                                                 tokens_, unquantised(layers * width, hidden_));
    Activations inputs =
        writer_.norm("layer_embedding_norm", {.a = projected, .b = looked_up, .heads = layers},
                     tokens_ * layers, width, width);
    writer_[inputs].is_stored = true;
    return inputs;
  }

  void write_layer_input(const LayerFormats& formats) {
    const Count width = model_.layer_input_width;
    const Activations own = writer_.declare({tokens_, width});
    writer_[own].is_stored = true;
    stage_.inputs = both(stage_.inputs, own);
    Activations gated =
        writer_.linear("input_gate_proj", OpKind::Projection, x_, tokens_,
                       {width, hidden_, formats.projections.at(Projection::InputGate)});
    gated = writer_.rowwise("input_activation", model_.activation, {gated, own}, tokens_, width);
    gated = writer_.linear("input_up_proj", OpKind::Projection, gated, tokens_,
                           {hidden_, width, formats.projections.at(Projection::InputUp)});
    x_ = norm("input_output_norm", gated, x_);
  }

  Activations norm(std::string name, const Activations& input, const Activations& added = {}) {
    return writer_.norm(std::move(name), {input, added}, tokens_, hidden_, hidden_);
  }

  Activations add(std::string name, const Activations& one, const Activations& other) {
    return writer_.rowwise(std::move(name), RowFunction::Add, {one, other}, tokens_, hidden_);
  }

  void open_half(const std::string& half, const LayerKind& layer) {
    if (model_.streams) {
      mixture_ = read_streams(writer_, *model_.streams, half, x_);
      x_ = norm(half + "_norm", mixture_.sum);
    } else if (!defers_residual()) {
      residual_ = x_;
    } else if (layer.norm_place == NormPlace::OutputNorm) {
      residual_ = x_ = add("residual_add", x_, residual_);
    } else {
      x_ = norm(half + "_norm", x_, residual_);
      residual_ = writer_.last().data.writes.back().parts;
    }
  }

  void close_half(const std::string& half, const LayerKind& layer) {
    if (!is_summed_) {
      x_ = writer_.collective(half + "_all_reduce", "all_reduce", x_, tokens_, hidden_);
    }
    if (layer.norm_place != NormPlace::PreNorm) {
      x_ = norm(half + "_output_norm", x_,
                layer.norm_place == NormPlace::PostNorm ? residual_ : Activations{});
    }
    if (model_.streams) {
      x_ = update_streams(writer_, *model_.streams, mixture_, x_);
    } else if (layer.norm_place == NormPlace::OutputNorm && !defers_residual()) {
      x_ = add("residual_add", x_, residual_);
    }
  }

  Activations write_mixers(const LayerKind& layer, const LayerFormats& formats) {
    Activations attended =
        layer.attends ? write_attention(writer_, x_, layer, formats) : Activations{};
    if (!layer.recurs || !model_.recurrence) {
      return attended;
    }
    const Activations recurred = write_recurrence(writer_, x_, *model_.recurrence, formats);
    return layer.attends ? add("mixers_add", attended, recurred) : recurred;
  }

  void write_parallel_layer(const LayerKind& layer, const LayerFormats& formats) {
    open_half("attention", layer);
    const Activations attended = write_mixers(layer, formats);
    if (model_.parallel_norms > 1) {
      x_ = norm("mlp_norm", residual_);
    }
    x_ = add("parallel_add", attended, write_feed_forward(x_, layer, formats));
    x_ = writer_.collective("layer_all_reduce", "all_reduce", x_, tokens_, hidden_);
  }

  Activations write_feed_forward(const Activations& input, const LayerKind& layer,
                                 const LayerFormats& formats) {
    if (!layer.has_experts) {
      return write_mlp(writer_, "", input, layer.mlp_width, formats.mlp);
    }
    const Experts& experts = model_.experts;
    Activations routed = input;
    Activations dispatched = input;
    if (experts.own_norms) {
      routed = norm("router_norm", residual_);
      dispatched = norm("experts_norm", residual_);
      // Each expert's result has a scale.
      writer_.hold_weights(experts.count);
    }
    const Inference& inference = writer_.model().inference;
    const Count groups = routing_groups(inference);
    StageWriter group = writer_.in_groups(groups);
    Activations routes = write_router(group, routed);
    Activations shared;
    if (layer.mlp_width > 0) {
      shared = write_mlp(experts.own_norms ? writer_ : group, "shared_", input, layer.mlp_width,
                         formats.mlp);
    }
    if (experts.shared_gate) {
      routes = both(routes, group.linear("shared_gate", OpKind::Mlp, input, group.tokens(),
                                         unquantised(1, hidden_)));
    }
    Activations combined = experts.input_width != hidden_
                               ? write_latent_experts(group, dispatched, routes, formats, shared)
                               : write_spread_experts(group, dispatched, routes, formats.experts,
                                                      experts.own_norms ? Activations{} : shared);
    // A device that is a group by itself has whole sums for its tokens.
    is_summed_ = groups == inference.tp;
    if (is_summed_) {
      combined = writer_.collective("mlp_all_gather", "all_gather", combined, tokens_, hidden_);
    }
    if (!experts.own_norms) {
      return combined;
    }
    // A norm needs whole sums, so the two results cannot share one all-reduce.
    shared = writer_.collective("shared_all_reduce", "all_reduce",
                                shared.empty() ? combined : shared, tokens_, hidden_);
    return norm("experts_output_norm", combined, norm("shared_output_norm", shared));
  }

  // Every device has the whole of both projections.
  Activations write_latent_experts(StageWriter& group, const Activations& input,
                                   const Activations& routes, const LayerFormats& formats,
                                   const Activations& shared) const {
    const Count width = model_.experts.input_width;
    const bool bias = model_.biases.mlp;
    Activations latent = group.project(Projection::ExpertsIn, formats, input, width, hidden_, bias);
    latent = write_spread_experts(group, latent, routes, formats.experts, {});
    if (model_.experts.result_norm) {
      if (group.share(width) < width) {
        latent = group.collective("latent_all_reduce", "all_reduce", latent, group.tokens(), width);
      }
      latent = group.norm("latent_norm", {latent}, group.tokens(), width, width);
    }
    Activations wide = group.project(Projection::ExpertsOut, formats, latent, hidden_, width, bias);
    return shared.empty() ? wide
                          : group.rowwise("shared_add", RowFunction::Add, {wide, shared},
                                          group.tokens(), hidden_);
  }

  Activations write_mlp(StageWriter& writer, const std::string& prefix, const Activations& input,
                        Count whole_width, const MlpFormats& formats) const {
    const Count width = writer.share(whole_width);
    const Count tokens = writer.tokens();
    const RowInputs wide =
        writer.widen(width, hidden_, formats, model_.biases.mlp, [&](const NamedLinear& gemm) {
          return writer.linear(prefix + gemm.name + "_proj", OpKind::Mlp, input, tokens,
                               gemm.linear);
        });
    const Activations active =
        writer.rowwise(prefix + "activation", model_.activation, wide, tokens, width);
    return writer.linear(prefix + "down_proj", OpKind::Mlp, active, tokens,
                         {hidden_, width, formats.down, model_.biases.mlp});
  }

  Stage& stage_;
  StageWriter writer_;
  const Architecture& model_;
  const Precision& precision_;
  Count tokens_;
  Count hidden_;
  // The latest result, and the residual that it has still to be added to.
  Activations x_;
  Activations residual_;
  Mixture mixture_;
  // Whether the experts have left no sum for the `tp` devices to make.
  bool is_summed_ = false;
};

}  // namespace

void set_key(Settings& keys, const std::string& key, std::string text) {
  keys.values[key] = {std::move(text), keys.origin};
}

Pass plan_pass(const Model& model, PassKind phase) {
  const std::vector<LayerKind>& layers = model.architecture.layers;
  Pass pass{phase};
  const std::vector<Span<Count>> pipeline = pipeline_layers(model.architecture, model.inference.pp);
  // A stage that runs once in each of the pipeline's from `first` up to `end`.
  const auto start = [&](std::string name, Count first, Count end) {
    std::vector<Count> counts(pipeline.size());
    std::fill(counts.begin() + first, counts.begin() + end, 1);
    return PassWriter(model, phase, pass.stages.emplace_back(Stage{std::move(name), counts}));
  };
  start(kInputStage, 0, 1).write_input();
  const std::vector<LayerFormats>& formats = model.precision.layers;
  std::map<std::string, Count> namesakes;
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    auto stage = std::find_if(pass.stages.begin() + 1, pass.stages.end(), [&](const Stage& other) {
      const auto first = static_cast<std::size_t>(other.layers.front());
      return layers[first] == layers[layer] && formats[first] == formats[layer];
    });
    if (stage == pass.stages.end()) {
      const std::string name = name_of_layer(model.architecture, layers[layer]);
      const Count variant = ++namesakes[name];
      start(variant > 1 ? fmt::format("{} ({})", name, variant) : name, 0, 0)
          .write_layer(layers[layer], formats[layer]);
      stage = pass.stages.end() - 1;
    }
    stage->layers.push_back(static_cast<Count>(layer));
    const auto holder =
        std::ranges::upper_bound(pipeline, stage->layers.back(), {}, &Span<Count>::end);
    ++stage->counts[static_cast<std::size_t>(holder - pipeline.begin())];
  }
  const Count last = model.inference.pp - 1;
  if (last > 0) {
    start("transfer", 0, last).write_transfer(pipeline);
  }
  start("output", last, last + 1).write_output();
  return pass;
}

std::vector<Pass> plan_passes(const Model& model) {
  std::vector<Pass> passes{plan_pass(model, PassKind::Prefill)};
  if (model.inference.generate > 0) {
    passes.push_back(plan_pass(model, PassKind::Decode));
  }
  return passes;
}

}  // namespace tilesim
