#include <algorithm>

#include "sim/model/key_steps.hpp"
#include "sim/model/mixer_steps.hpp"

namespace tilesim {
namespace {

// The keys that the first `tokens` tokens of a sequence see, all together.
Count keys_seen(const Architecture& model, AttentionReach reach, Count tokens) {
  const auto triangle = [](Count side) { return side * (side + 1) / 2; };
  if (reach == AttentionReach::Window && tokens > model.window) {
    return triangle(model.window) + (tokens - model.window) * model.window;
  }
  if (reach == AttentionReach::Chunk && tokens > model.chunk) {
    return tokens / model.chunk * triangle(model.chunk) + triangle(tokens % model.chunk);
  }
  return triangle(tokens);
}

// One device's heads.
struct Heads {
  Count queries = 0;
  Count keys = 0;
  Count width = 0;
  Count value_width = 0;
  bool latent = false;
};

class AttentionWriter {
 public:
  AttentionWriter(StageWriter& writer, const LayerKind& layer, const LayerFormats& formats)
      : writer_(writer),
        model_(writer.model().architecture),
        inference_(writer.model().inference),
        formats_(formats),
        layer_(layer),
        tokens_(writer.tokens()),
        q_heads_(writer.share(layer.q_heads)),
        kv_heads_(writer.share(layer.kv_heads)) {}

  Activations write_plain(const Activations& input) {
    const Count width = layer_.head_dim;
    const bool is_one = layer_.kv_source == KvSource::Keys;
    const Count new_heads = layer_.kv_source == KvSource::EarlierLayer ? 0 : kv_heads_;
    std::map<Projection, Activations> made =
        project_input(input, {{Projection::Q, q_heads_ * width},
                              {Projection::QDown, model_.q_rank},
                              {Projection::K, kv_heads_ * width},
                              {Projection::V, kv_heads_ * layer_.value_dim},
                              {Projection::OGate, gate_width()}});
    const Activations narrow = normed_queries(made[Projection::QDown]);
    const Activations queries =
        narrow.empty() ? made[Projection::Q]
                       : project(Projection::QUp, narrow, q_heads_ * width, model_.q_rank);
    const Activations fresh = both(made[Projection::K], made[Projection::V]);
    if (model_.qk_norm) {
      normalise_heads(*model_.qk_norm, new_heads, queries, fresh);
    }
    rotate("rotary", both(queries, fresh), q_heads_ + new_heads);
    if (new_heads > 0) {
      write_kv_cache(writer_, layer_, fresh, new_heads, width + (is_one ? 0 : layer_.value_dim));
    }
    const Activations pooled = choose_keys(input, narrow);
    const Activations mixed = attend({q_heads_, kv_heads_, width, layer_.value_dim, is_one},
                                     queries, is_sparse() ? both(fresh, pooled) : fresh);
    if (is_one) {
      // The values were turned with the keys.
      rotate("inverse_rotary", mixed, q_heads_);
    }
    return project_result(mixed, made[Projection::OGate]);
  }

  Activations write_latent(const Activations& input, const LatentAttention& latent) {
    const Count cached = latent.kv_rank + latent.rope_dim;
    const Count unturned = layer_.head_dim - latent.rope_dim;
    const bool narrows = model_.q_rank > 0;
    const Activations narrow = narrows
                                   ? normed_queries(project(Projection::QDown, input, model_.q_rank,
                                                            model_.hidden, model_.biases.qkv))
                                   : input;
    // Of both, the part that rotary leaves and the part that it turns.
    const std::vector<Activations> queries =
        writer_.split(project(narrows ? Projection::QUp : Projection::Q, narrow,
                              q_heads_ * layer_.head_dim, narrows ? model_.q_rank : model_.hidden),
                      {q_heads_ * unturned, q_heads_ * latent.rope_dim});
    const std::vector<Activations> keys =
        writer_.split(project(Projection::KvDown, input, cached, model_.hidden, model_.biases.qkv),
                      {latent.kv_rank, latent.rope_dim});
    const Activations normed =
        writer_.norm("kv_norm", {keys[0]}, tokens_, latent.kv_rank, latent.kv_rank);
    rotate("rotary", both(queries[1], keys[1]), q_heads_ + 1);
    write_kv_cache(writer_, layer_, both(normed, keys[1]), 1, cached);
    choose_keys(input, narrow);
    Activations mixed;
    if (writer_.phase() == PassKind::Prefill && !is_sparse()) {
      const Activations expanded = project(
          Projection::KvUp, normed, q_heads_ * (unturned + layer_.value_dim), latent.kv_rank);
      mixed = attend({q_heads_, q_heads_, layer_.head_dim, layer_.value_dim},
                     both(queries[0], queries[1]), both(expanded, keys[1]));
    } else {
      // Rather than expand the cache, it applies kv_up_proj to its query and result.
      const Activations absorbed = for_each_head("k_absorb", queries[0], latent.kv_rank, unturned);
      mixed = attend({q_heads_, 1, cached, latent.kv_rank, true}, both(absorbed, queries[1]),
                     both(normed, keys[1]));
      mixed = for_each_head("v_expand", mixed, layer_.value_dim, latent.kv_rank);
    }
    return project_result(
        mixed, gate_width() > 0 ? project(Projection::OGate, input, gate_width(), model_.hidden)
                                : Activations{});
  }

 private:
  Activations project(Projection projection, const Activations& input, Count n, Count k,
                      bool bias = false) {
    return writer_.project(projection, formats_, input, n, k, bias);
  }

  // By those of the projections that the layer has, each to its width.
  std::map<Projection, Activations> project_input(
      const Activations& input, std::vector<std::pair<Projection, Count>> widths) {
    std::erase_if(widths,
                  [&](const auto& part) { return !formats_.projections.contains(part.first); });
    std::vector<NamedLinear> parts;
    parts.reserve(widths.size());
    for (const auto& [projection, width] : widths) {
      parts.push_back(
          {projection == Projection::OGate ? "g" : std::string(name_of(projection)),
           {width, model_.hidden, formats_.projections.at(projection), model_.biases.qkv}});
    }
    const std::vector<Activations> results =
        writer_.project_all(parts, model_.q_rank > 0 ? "_" : "", input);
    std::map<Projection, Activations> made;
    for (std::size_t part = 0; part < widths.size(); ++part) {
      made[widths[part].first] = results[part];
    }
    return made;
  }

  Activations normed_queries(const Activations& narrow) {
    return narrow.empty() ? narrow
                          : writer_.norm("q_norm", {narrow}, tokens_, model_.q_rank, model_.q_rank);
  }

  Count gate_width() const {
    return model_.gate == AttentionGate::None
               ? 0
               : q_heads_ * (model_.gate == AttentionGate::Head ? 1 : layer_.value_dim);
  }

  Activations project_result(Activations mixed, const Activations& gate) {
    Count width = q_heads_ * layer_.value_dim;
    writer_.hold_weights(layer_.sinks ? q_heads_ : 0);
    if (model_.gate == AttentionGate::Column) {
      // A sigmoid costs what SiLU does.
      mixed =
          writer_.rowwise("attention_gate", RowFunction::GatedSilu, {gate, mixed}, tokens_, width);
    } else if (model_.gate == AttentionGate::Head) {
      mixed = writer_.rowwise("attention_gate", RowFunction::WeightedSum,
                              {.a = mixed, .table = gate, .heads = q_heads_, .own_terms = true},
                              tokens_ * q_heads_, layer_.value_dim, {{"k", "1"}});
    }
    if (model_.output_rank > 0) {
      const Count groups = writer_.share(model_.output_groups);
      mixed = writer_.linear("o_down_proj", OpKind::Projection, mixed, tokens_,
                             {model_.output_rank, ceil_div(width, groups),
                              formats_.projections.at(Projection::ODown), false, groups});
      width = groups * model_.output_rank;
    }
    return project(Projection::O, mixed, model_.hidden, width, model_.biases.output);
  }

  Activations for_each_head(const char* name, const Activations& input, Count n, Count k) {
    return writer_.linear(name, OpKind::Projection, input, tokens_,
                          {n, k, formats_.projections.at(Projection::KvUp), false, q_heads_});
  }

  void normalise_heads(QkNorm kind, Count key_heads, const Activations& queries,
                       const Activations& fresh) {
    const Count heads = q_heads_ + key_heads * (kind == QkNorm::HeadAndValues ? 2 : 1);
    const Count width = layer_.head_dim;
    const RowInputs all{.a = both(queries, fresh), .heads = heads, .in_place = true};
    if (kind == QkNorm::AllHeads) {
      writer_.norm("q_norm", {.a = queries, .in_place = true}, tokens_, q_heads_ * width,
                   q_heads_ * width);
      if (key_heads > 0) {
        writer_.norm("k_norm", {.a = fresh, .in_place = true}, tokens_, key_heads * width,
                     key_heads * width);
      }
    } else if (kind == QkNorm::EachHead) {
      // These have no bias, even where the layer's other norms do.
      writer_.norm("qk_norm", all, tokens_ * heads, width, 0);
      writer_.hold_weights(heads * width);
    } else if (kind != QkNorm::Unweighted) {
      const bool weighs_both = key_heads > 0 && kind != QkNorm::WeightedKeys;
      writer_.norm("qk_norm", all, tokens_ * heads, width, weighs_both ? 2 * width : width);
    } else if (layer_.rotary_dim > 0) {
      writer_.norm("qk_norm", all, tokens_ * heads, width, 0);
    }
  }

  void rotate(const char* name, const Activations& turned, Count heads) {
    write_rotary(writer_, name, turned, tokens_, heads, layer_.rotary_dim);
  }

  // Returns any pooled keys.
  Activations choose_keys(const Activations& input, const Activations& narrow_queries) {
    Activations pooled =
        layer_.compression > 0 ? write_pooled_keys(writer_, layer_, input) : Activations{};
    if (layer_.choice == KeyChoice::OwnIndexer && model_.indexer) {
      write_indexer(writer_, layer_, *model_.indexer, formats_, input, narrow_queries);
    }
    return pooled;
  }

  // While a query sees every key, and none is pooled, dense attention gives the same result.
  bool is_sparse() const {
    return leaves_keys_out(writer_, layer_) ||
           (layer_.compression > 0 && writer_.context() >= layer_.compression);
  }

  void read_cache() {
    if (const Precision& types = writer_.model().precision; types.cache.dtype != types.dtype) {
      set_key(writer_.last().keys, "b_dtype", print_value(types.cache.dtype));
    }
  }

  Activations attend_sparsely(const Heads& heads, const Activations& queries,
                              const Activations& fresh) {
    Activations mixed = add_attention("sparse_attention", heads,
                                      reads_of(writer_, queries, heads.latent ? "K" : "K V", fresh),
                                      writer_.sequences(), writer_.new_tokens(), writer_.context());
    read_cache();
    Settings& keys = writer_.last().keys;
    if (layer_.compression > 0) {
      set_key(keys, "compression", print(layer_.compression));
    }
    if (model_.indexer && leaves_keys_out(writer_, layer_)) {
      set_key(keys, "top_k", print(model_.indexer->top_k));
      set_key(keys, "block_size", print(model_.indexer->block_size));
    }
    return mixed;
  }

  Activations attend_densely(Heads heads, std::vector<StepOperand> reads, Count sequences,
                             Count queries, Count context) {
    const bool prefills = writer_.phase() == PassKind::Prefill;
    heads.latent = heads.latent && !prefills;
    Activations mixed =
        add_attention("attention", heads, std::move(reads), sequences, queries, context);
    set_key(writer_.last().keys, "causal", print(prefills));
    if (model_.soft_cap) {
      set_key(writer_.last().keys, "soft_cap", print(*model_.soft_cap));
    }
    return mixed;
  }

  Activations attend(const Heads& heads, const Activations& queries, const Activations& fresh) {
    if (is_sparse()) {
      return attend_sparsely(heads, queries, fresh);
    }
    const Count prompt = inference_.prompt;
    if (writer_.phase() == PassKind::Decode) {
      const Count steps = std::max<Count>(inference_.generate, 1);
      const Count seen =
          keys_seen(model_, layer_.reach, prompt + steps) - keys_seen(model_, layer_.reach, prompt);
      Activations mixed = attend_densely(heads, {{"Q", queries}}, writer_.sequences(), 1,
                                         (seen + steps / 2) / steps);
      read_cache();
      return mixed;
    }
    const std::vector<StepOperand> reads = reads_of(writer_, queries, "K V", fresh);
    // Each chunk attends only to itself, as if it were a sequence.
    const Count length =
        layer_.reach == AttentionReach::Chunk ? std::min(model_.chunk, prompt) : prompt;
    Activations mixed =
        attend_densely(heads, reads, writer_.sequences() * (prompt / length), length, length);
    if (const Count rest = prompt % length; rest > 0) {
      mixed = both(mixed, attend_densely(heads, reads, writer_.sequences(), rest, rest));
    }
    return mixed;
  }

  Activations add_attention(const char* op, const Heads& heads, std::vector<StepOperand> reads,
                            Count sequences, Count queries, Count context) {
    Settings& keys = writer_
                         .add(op, OpKind::Attention,
                              {{"op", op},
                               {"batch", print(sequences)},
                               {"q_heads", print(heads.queries)},
                               {"kv_heads", print(heads.keys)},
                               {"seq_q", print(queries)},
                               {"seq_kv", print(context)},
                               {"head_dim", print(heads.width)}})
                         .keys;
    if (layer_.reach == AttentionReach::Window) {
      set_key(keys, "window", print(std::min(model_.window, kLongestWindow)));
    }
    if (heads.value_width != heads.width) {
      set_key(keys, "v_head_dim", print(heads.value_width));
    }
    if (heads.latent) {
      set_key(keys, "latent", "true");
    }
    writer_.last().data.reads = std::move(reads);
    return writer_.result("O", {sequences * queries, heads.queries * heads.value_width});
  }

  static constexpr Count kLongestWindow = Count{1} << 30;

  StageWriter& writer_;
  const Architecture& model_;
  const Inference& inference_;
  const LayerFormats& formats_;
  LayerKind layer_;
  Count tokens_;
  Count q_heads_;
  Count kv_heads_;
};

}  // namespace

Activations write_attention(StageWriter& writer, const Activations& input, const LayerKind& layer,
                            const LayerFormats& formats) {
  AttentionWriter attention(writer, layer, formats);
  const std::optional<LatentAttention>& latent = writer.model().architecture.latent;
  return latent ? attention.write_latent(input, *latent) : attention.write_plain(input);
}

}  // namespace tilesim
