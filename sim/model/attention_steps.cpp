#include <algorithm>

#include "sim/model/stage_writer.hpp"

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
        formats_(formats.projections),
        layer_(layer),
        tokens_(writer.tokens()),
        q_heads_(writer.share(model_.q_heads)),
        kv_heads_(writer.share(layer.kv_heads)) {}

  Activations write_plain(const Activations& input) {
    const Count width = layer_.head_dim;
    const Count new_heads = layer_.kv_source == KvSource::EarlierLayer ? 0 : kv_heads_;
    std::vector<NamedLinear> parts;
    for (const Projection part : {Projection::Q, Projection::K, Projection::V}) {
      if (formats_.contains(part)) {
        const Count heads = part == Projection::Q ? q_heads_ : kv_heads_;
        parts.push_back({std::string(name_of(part)),
                         {heads * width, model_.hidden, formats_.at(part), model_.biases.qkv}});
      }
    }
    std::vector<Activations> qkv = writer_.fused(parts, "", [&](const NamedLinear& gemm) {
      return writer_.linear(gemm.name + "_proj", OpKind::Projection, input, tokens_, gemm.linear);
    });
    qkv.resize(3);
    const Activations& queries = qkv[0];
    const Activations fresh = both(qkv[1], qkv[2]);
    if (model_.qk_norm) {
      normalise_heads(*model_.qk_norm, new_heads, queries, fresh);
    }
    rotate(both(queries, fresh), q_heads_ + new_heads);
    if (new_heads > 0) {
      write_cache(fresh, new_heads, 2 * width);
    }
    const Activations mixed = attend({q_heads_, kv_heads_, width, width}, queries, fresh);
    writer_.hold_weights(model_.sinks ? q_heads_ : 0);
    return project(Projection::O, mixed, model_.hidden, q_heads_ * width, model_.biases.output);
  }

  Activations write_latent(const Activations& input, const LatentAttention& latent) {
    const Count cached = latent.kv_rank + latent.rope_dim;
    const Count unturned = layer_.head_dim - latent.rope_dim;
    Activations narrowed = input;
    if (latent.q_rank) {
      narrowed =
          project(Projection::QDown, input, *latent.q_rank, model_.hidden, model_.biases.qkv);
      narrowed = writer_.norm("q_norm", {narrowed}, tokens_, *latent.q_rank, *latent.q_rank);
    }
    // Of both, the part that rotary leaves and the part that it turns.
    const std::vector<Activations> queries = writer_.split(
        project(latent.q_rank ? Projection::QUp : Projection::Q, narrowed,
                q_heads_ * layer_.head_dim, latent.q_rank.value_or(model_.hidden), false),
        {q_heads_ * unturned, q_heads_ * latent.rope_dim});
    const std::vector<Activations> keys =
        writer_.split(project(Projection::KvDown, input, cached, model_.hidden, model_.biases.qkv),
                      {latent.kv_rank, latent.rope_dim});
    const Activations normed =
        writer_.norm("kv_norm", {keys[0]}, tokens_, latent.kv_rank, latent.kv_rank);
    rotate(both(queries[1], keys[1]), q_heads_ + 1);
    write_cache(both(normed, keys[1]), 1, cached);
    Activations mixed;
    if (writer_.phase() == PassKind::Prefill) {
      const Activations expanded =
          project(Projection::KvUp, normed, q_heads_ * (unturned + latent.v_head_dim),
                  latent.kv_rank, false);
      mixed = attend({q_heads_, q_heads_, layer_.head_dim, latent.v_head_dim},
                     both(queries[0], queries[1]), both(expanded, keys[1]));
    } else {
      // Rather than expand the whole cache, decoding applies kv_up_proj to its query and result.
      const Activations absorbed = for_each_head("k_absorb", queries[0], latent.kv_rank, unturned);
      mixed = attend({q_heads_, 1, cached, latent.kv_rank, true}, both(absorbed, queries[1]), {});
      mixed = for_each_head("v_expand", mixed, latent.v_head_dim, latent.kv_rank);
    }
    return project(Projection::O, mixed, model_.hidden, q_heads_ * latent.v_head_dim,
                   model_.biases.output);
  }

 private:
  Activations project(Projection projection, const Activations& input, Count n, Count k,
                      bool bias) {
    return writer_.linear(std::string(name_of(projection)) + "_proj", OpKind::Projection, input,
                          tokens_, {n, k, formats_.at(projection), bias});
  }

  Activations for_each_head(const char* name, const Activations& input, Count n, Count k) {
    return writer_.linear(name, OpKind::Projection, input, tokens_,
                          {n, k, formats_.at(Projection::KvUp), false, q_heads_});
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
      writer_.norm("qk_norm", all, tokens_ * heads, width, key_heads > 0 ? 2 * width : width);
    } else if (layer_.rotary_dim > 0) {
      writer_.norm("qk_norm", all, tokens_ * heads, width, 0);
    }
  }

  void rotate(const Activations& turned, Count heads) {
    if (layer_.rotary_dim > 0) {
      writer_.rowwise("rotary", RowFunction::Rotary, {.a = turned, .in_place = true}, tokens_,
                      heads * layer_.rotary_dim, {{"head_dim", print(layer_.rotary_dim)}});
    }
  }

  void write_cache(const Activations& fresh, Count heads, Count width) {
    writer_.rowwise("kv_cache_write", RowFunction::Copy, {fresh}, tokens_, heads * width,
                    {{"out_dtype", print_value(writer_.model().precision.cache.dtype)}});
    const Count context = inference_.prompt + inference_.generate;
    const Count kept = layer_.reach == AttentionReach::Window  ? model_.window
                       : layer_.reach == AttentionReach::Chunk ? model_.chunk
                                                               : context;
    writer_.hold_cache(std::min(context, kept), heads, width);
  }

  // Prefill reads the `fresh` keys and values. Decoding, and a layer that has none, reads the
  // cache.
  Activations attend(const Heads& heads, const Activations& queries, const Activations& fresh) {
    const Count prompt = inference_.prompt;
    if (writer_.phase() == PassKind::Decode) {
      const Count steps = std::max<Count>(inference_.generate, 1);
      const Count seen =
          keys_seen(model_, layer_.reach, prompt + steps) - keys_seen(model_, layer_.reach, prompt);
      Activations mixed = add_attention(heads, {{"Q", queries}}, writer_.sequences(), 1,
                                        (seen + steps / 2) / steps);
      if (const Precision& types = writer_.model().precision; types.cache.dtype != types.dtype) {
        set_key(writer_.last().keys, "b_dtype", print_value(types.cache.dtype));
      }
      return mixed;
    }
    std::vector<StepOperand> reads{{"Q", queries}, {"K", fresh}};
    reads.resize(fresh.empty() ? 1 : 2);
    // Each chunk attends only to itself, as if it were a sequence.
    const Count length =
        layer_.reach == AttentionReach::Chunk ? std::min(model_.chunk, prompt) : prompt;
    Activations mixed =
        add_attention(heads, reads, writer_.sequences() * (prompt / length), length, length);
    if (const Count rest = prompt % length; rest > 0) {
      mixed = both(mixed, add_attention(heads, reads, writer_.sequences(), rest, rest));
    }
    return mixed;
  }

  Activations add_attention(const Heads& heads, std::vector<StepOperand> reads, Count sequences,
                            Count queries, Count context) {
    Settings& keys = writer_
                         .add("attention", OpKind::Attention,
                              {{"op", "attention"},
                               {"batch", print(sequences)},
                               {"q_heads", print(heads.queries)},
                               {"kv_heads", print(heads.keys)},
                               {"seq_q", print(queries)},
                               {"seq_kv", print(context)},
                               {"head_dim", print(heads.width)},
                               {"causal", print(writer_.phase() == PassKind::Prefill)}})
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
  const std::map<Projection, WeightFormat>& formats_;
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
