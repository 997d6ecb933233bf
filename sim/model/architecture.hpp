#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sim/base/dtype.hpp"
#include "sim/base/units.hpp"
#include "sim/ops/recurrence/recurrence_keys.hpp"
#include "sim/ops/rowwise/row_function.hpp"

// A decoder's structure and sizes, whatever its family calls them.
namespace tilesim {

class Config;

enum class Norm { Rms, Layer, UnbiasedLayer, UnweightedLayer };
constexpr auto names_of(Norm) {
  return std::array{"rms", "layer", "unbiased_layer", "unweighted_layer"};
}

// Where attention and the MLP have their norms: on the input; on the sum with the residual; on the
// output; or on both input and output.
enum class NormPlace { PreNorm, PostNorm, OutputNorm, Sandwich };
constexpr auto names_of(NormPlace) {
  return std::array{"pre_norm", "post_norm", "output_norm", "sandwich"};
}

enum class Positions { Rotary, Learned, Alibi };
constexpr auto names_of(Positions) {
  return std::array{"rotary", "learned", "alibi"};
}

// A norm of each head of Q and K, whose weights the heads share, own or lack; one of all heads; or
// the first kind, with an unweighted one of V, or with weights only for K.
enum class QkNorm { Head, EachHead, Unweighted, AllHeads, HeadAndValues, WeightedKeys };
constexpr auto names_of(QkNorm) {
  return std::array{"head",      "each_head",       "unweighted",
                    "all_heads", "head_and_values", "weighted_keys"};
}

// What attention's result is multiplied by: a number for each head, or for each column.
enum class AttentionGate { None, Head, Column };
constexpr auto names_of(AttentionGate) {
  return std::array{"none", "head", "column"};
}

// The earlier tokens that a query sees: all, the last few, or those of its own chunk.
enum class AttentionReach { Full, Window, Chunk };

// Keys and values each have a projection; one serves both; the keys are the values too; or an
// earlier layer's cache holds them.
enum class KvSource { Separate, Single, Keys, EarlierLayer };

// Who chooses the keys that a query sees: nobody, the layer's indexer, or an earlier layer's.
enum class KeyChoice { None, OwnIndexer, EarlierLayer };

// What may differ among a model's layers. A layer has attention, a recurrence, both side by side or
// neither; and then an MLP, experts, both or neither.
struct LayerKind {
  bool attends = true;
  bool recurs = false;
  NormPlace norm_place = NormPlace::PreNorm;

  AttentionReach reach = AttentionReach::Full;
  KeyChoice choice = KeyChoice::None;
  // Above 0, a query also sees earlier tokens that are pooled, so many into each key.
  Count compression = 0;
  Count q_heads = 0;
  Count kv_heads = 0;
  Count head_dim = 0;
  Count value_dim = 0;
  // The columns of a head that are turned; 0 in a layer without rotary.
  Count rotary_dim = 0;
  KvSource kv_source = KvSource::Separate;
  bool sinks = false;

  bool has_experts = false;
  // Of the MLP that every token passes; 0 if there is none.
  Count mlp_width = 0;

  bool has_mixer() const { return attends || recurs; }
  bool has_feed_forward() const { return has_experts || mlp_width > 0; }
  bool operator==(const LayerKind&) const = default;
};

// Keys and values come from one narrow vector a token, which is all that the cache holds.
struct LatentAttention {
  Count kv_rank = 0;
  // The cached columns beside those, which carry the position.
  Count rope_dim = 0;
};

// A small attention of its own, whose best scores choose the keys of sparse attention.
struct Indexer {
  Count heads = 0;
  Count head_dim = 0;
  // It chooses `top_k` blocks of `block_size` keys.
  Count top_k = 0;
  Count block_size = 1;
  // Each head chooses for one KV head. Otherwise their scores are weighted and summed.
  bool heads_choose = false;
  // Of its queries and keys. Absent: the type of the activations.
  std::optional<Dtype> dtype;
};

enum class RecurrenceKind { Mamba2, LinearAttention, Convolution };
constexpr auto names_of(RecurrenceKind) {
  return std::array{"mamba2", "linear_attention", "convolution"};
}

// The norm of a recurrence's result is of each head, of the heads that share keys, or of all.
enum class RecurrenceNorm { None, Head, Group, AllHeads };
constexpr auto names_of(RecurrenceNorm) {
  return std::array{"none", "head", "group", "all_heads"};
}

// A mixer that keeps a state of fixed size in place of a KV cache. Mamba-2's C, B and x are its
// queries, keys and values.
struct RecurrentMixer {
  RecurrenceKind kind = RecurrenceKind::Mamba2;
  Count heads = 0;
  Count key_heads = 0;
  Count key_dim = 0;
  Count value_dim = 0;
  Decay decay = Decay::Token;
  bool delta_rule = false;
  // Of the short convolution that comes first; 0 if there is none.
  Count taps = 0;
  // Above 0, the decays or the output's gate are projected in two steps, through so many columns.
  Count decay_rank = 0;
  Count gate_rank = 0;
  RecurrenceNorm norm = RecurrenceNorm::None;
  Dtype state_dtype = Dtype::F32;
};

// A residual of several vectors a token, from which each half of a layer takes a weighted sum.
struct Streams {
  Count count = 1;
  // Hyper-connections write a result to every stream. Otherwise each stream is the sum of one block
  // of layers, and a result is added to the last.
  bool are_mixed = true;
  // The weights that a half projects from the streams, and those of them that share a scale.
  Count weights = 0;
  Count scales = 0;
};

struct Experts {
  Count count = 0;
  Count chosen = 0;
  Count width = 0;
  // Of their inputs and results. Where that is not the hidden size, two projections lie between.
  Count input_width = 0;
  bool result_norm = false;
  bool shared_gate = false;
  // The router, the experts and the MLP beside them have norms of their own.
  bool own_norms = false;
};

struct Biases {
  bool qkv = false;
  bool output = false;
  bool mlp = false;
  bool experts = false;
  bool router = false;
  bool head = false;
  bool recurrence_in = false;
  bool recurrence_out = false;
  bool convolution = false;
};

struct Architecture {
  Count hidden = 0;
  Count vocabulary = 0;
  // Differs from `hidden` where a projection lies between the two.
  Count embedding_width = 0;
  bool embedding_norm = false;
  bool tied_head = false;
  Positions positions = Positions::Rotary;
  std::optional<Count> longest_context;
  Count position_rows = 0;
  // Of a second embedding, which gives each layer an input of this width; 0 if there is none.
  Count layer_input_width = 0;
  Count layer_input_vocabulary = 0;

  Norm norm = Norm::Rms;
  NormPlace norm_place = NormPlace::PreNorm;
  bool final_norm = true;
  // Above 0, attention and the MLP both read the layer's input, through this many norms.
  Count parallel_norms = 0;
  Biases biases;

  std::optional<Streams> streams;

  // Of most layers.
  Count q_heads = 0;
  // Above 0, the queries are projected in two steps, through so many columns.
  Count q_rank = 0;
  // Likewise the result, with so many columns for each of `output_groups` groups of heads.
  Count output_rank = 0;
  Count output_groups = 1;
  std::optional<QkNorm> qk_norm;
  AttentionGate gate = AttentionGate::None;
  std::optional<double> soft_cap;
  Count window = 0;
  Count chunk = 0;
  std::optional<LatentAttention> latent;
  std::optional<Indexer> indexer;
  std::optional<RecurrentMixer> recurrence;

  RowFunction activation = RowFunction::GatedSilu;
  Experts experts;

  std::vector<LayerKind> layers;

  Count residual_width() const { return hidden * (streams ? streams->count : 1); }
  bool is_gated() const {
    return activation == RowFunction::GatedSilu || activation == RowFunction::GatedGelu;
  }
};

// Such as "sliding attention + experts".
std::string name_of_layer(const Architecture& model, const LayerKind& layer);

// Throws InputError.
Architecture read_architecture(const Config& config);

}  // namespace tilesim
