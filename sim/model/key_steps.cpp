#include "sim/model/key_steps.hpp"

#include <algorithm>

namespace tilesim {
namespace {

// One cache of a layer.
struct KeyCache {
  // Starts the names of its steps.
  std::string name;
  WeightFormat format;
  Count heads = 1;
  Count width = 0;
};

Count longest_context(const StageWriter& writer) {
  return writer.model().inference.prompt + writer.model().inference.generate;
}

void append(StageWriter& writer, const KeyCache& cache, const Activations& fresh, Count rows,
            Count kept) {
  writer.rowwise(cache.name + "_cache_write", RowFunction::Copy, {fresh}, rows,
                 cache.heads * cache.width, {{"out_dtype", print_value(cache.format.dtype)}});
  writer.hold_cache(kept, cache.heads, cache.width, cache.format);
}

// A key is a sum of its tokens' projections, each column with a softmax of its own. Where an
// indexer chooses keys, each also takes in the run before its own. The tokens of unfinished runs
// wait in f32.
Activations pool(StageWriter& writer, const LayerKind& layer, const KeyCache& cache,
                 const Activations& input) {
  const Count runs = layer.choice == KeyChoice::None ? 1 : 2;
  const Count terms = runs * layer.compression;
  const Count rows = ceil_div(writer.tokens(), layer.compression);
  const Activations projected =
      writer.linear(cache.name + "_pool_proj", OpKind::Projection, input, writer.tokens(),
                    {2 * runs * cache.width, writer.model().architecture.hidden,
                     plain_format(writer.model().precision.dtype)});
  writer.hold_weights(terms * cache.width);
  writer.hold_state(terms * 2 * runs * cache.width, Dtype::F32);
  // Few steps of decoding finish a run, so each does its tokens' share of the work.
  Activations keys = writer.rowwise(cache.name + "_pool", RowFunction::WeightedSum,
                                    {.a = projected, .own_terms = true}, rows, cache.width,
                                    {{"k", print(ceil_div(2 * runs * writer.tokens(), rows))}});
  keys = writer.norm(cache.name + "_pool_norm", {keys}, rows, cache.width, cache.width);
  write_rotary(writer, cache.name + "_pool_rotary", keys, rows, 1,
               std::min(layer.rotary_dim, cache.width));
  append(writer, cache, keys, rows, ceil_div(longest_context(writer), layer.compression));
  return keys;
}

// A key of 8 bits has an f32 scale.
WeightFormat format_of_index(const Indexer& indexer, const Precision& types) {
  const Dtype dtype = indexer.dtype.value_or(types.dtype);
  const double scale = size_of(dtype) == Bytes(1) ? bits_of(Dtype::F32).real() : 0;
  return {dtype, bits_of(dtype).real() + scale / real(indexer.head_dim)};
}

}  // namespace

void write_rotary(StageWriter& writer, const std::string& name, const Activations& turned,
                  Count rows, Count heads, Count columns) {
  if (columns > 0) {
    writer.rowwise(name, RowFunction::Rotary, {.a = turned, .in_place = true}, rows,
                   heads * columns, {{"head_dim", print(columns)}});
  }
}

void write_kv_cache(StageWriter& writer, const LayerKind& layer, const Activations& fresh,
                    Count heads, Count width) {
  const Architecture& model = writer.model().architecture;
  const Count context = longest_context(writer);
  const Count kept = layer.reach == AttentionReach::Window  ? model.window
                     : layer.reach == AttentionReach::Chunk ? model.chunk
                                                            : context;
  append(writer, {"kv", writer.model().precision.cache, heads, width}, fresh, writer.tokens(),
         std::min(context, kept));
}

Activations write_pooled_keys(StageWriter& writer, const LayerKind& layer,
                              const Activations& input) {
  return pool(writer, layer, {"keys", writer.model().precision.cache, 1, layer.head_dim}, input);
}

std::vector<StepOperand> reads_of(const StageWriter& writer, const Activations& queries,
                                  const char* tensors, const Activations& fresh) {
  std::vector<StepOperand> reads{{"Q", queries}, {tensors, fresh}};
  reads.resize(fresh.empty() || writer.new_tokens() == 1 ? 1 : 2);
  return reads;
}

bool leaves_keys_out(const StageWriter& writer, const LayerKind& layer) {
  const std::optional<Indexer>& indexer = writer.model().architecture.indexer;
  return layer.choice != KeyChoice::None && indexer &&
         writer.context() / std::max<Count>(layer.compression, 1) >
             indexer->top_k * indexer->block_size;
}

// Heads whose scores are summed are on every device. Those that choose go with their KV heads.
void write_indexer(StageWriter& writer, const LayerKind& layer, const Indexer& indexer,
                   const LayerFormats& formats, const Activations& input,
                   const Activations& narrow_queries) {
  const Architecture& model = writer.model().architecture;
  const Precision& types = writer.model().precision;
  const Count tokens = writer.tokens();
  const Count heads = indexer.heads_choose ? writer.share(indexer.heads) : indexer.heads;
  const Count width = indexer.head_dim;
  const KeyCache cache{"index", format_of_index(indexer, types), 1, width};
  const bool pools = layer.compression > 0;

  std::vector<NamedLinear> parts{
      indexer.heads_choose
          ? NamedLinear{"index_q",
                        {heads * width, model.hidden, formats.projections.at(Projection::IndexQ)}}
          : NamedLinear{"index_weights", {heads, model.hidden, plain_format(types.dtype)}}};
  if (!pools) {
    parts.push_back({"index_k", {width, model.hidden, formats.projections.at(Projection::IndexK)}});
  }
  std::vector<Activations> projected = writer.project_all(parts, "_", input);
  projected.resize(2);
  Activations keys = projected[1];
  Activations queries = indexer.heads_choose
                            ? std::exchange(projected[0], {})
                            : writer.project(Projection::IndexQ, formats, narrow_queries,
                                             heads * width, model.q_rank);
  if (indexer.heads_choose) {
    writer.norm("index_norm", {.a = both(queries, keys), .heads = heads + 1, .in_place = true},
                tokens * (heads + 1), width, 2 * width);
  } else if (!pools) {
    writer.rowwise("index_norm", RowFunction::LayerNorm, {.a = keys, .in_place = true}, tokens,
                   width);
    writer.hold_weights(2 * width);
  }
  write_rotary(writer, "index_rotary", both(queries, keys), tokens, heads + (pools ? 0 : 1),
               std::min(layer.rotary_dim, width) / 2 * 2);
  if (pools) {
    keys = pool(writer, layer, cache, input);
  } else {
    append(writer, cache, keys, tokens, longest_context(writer));
  }
  writer.count_as_index_cache();
  if (!leaves_keys_out(writer, layer)) {
    return;
  }

  const std::string dtype = print_value(cache.format.dtype);
  if (cache.format.dtype != types.dtype) {
    queries = writer.rowwise("quantise", RowFunction::Copy, {queries}, tokens, heads * width,
                             {{"out_dtype", dtype}});
    writer[queries].dtype = cache.format.dtype;
  }
  const Count groups = indexer.heads_choose ? heads : 1;
  writer
      .add("indexer", OpKind::Attention,
           {{"op", "indexer"},
            {"dtype", dtype},
            {"batch", print(writer.sequences())},
            {"q_heads", print(heads)},
            {"groups", print(groups)},
            {"head_dim", print(width)},
            {"seq_q", print(writer.new_tokens())},
            {"seq_kv", print(writer.context())},
            {"top_k", print(indexer.top_k)},
            {"block_size", print(indexer.block_size)},
            {"compression", print(std::max<Count>(layer.compression, 1))}})
      .data.reads = reads_of(writer, both(queries, projected[0]), "K", keys);
  writer.result("O", {tokens, groups * indexer.top_k}, Dtype::I32);
}

}  // namespace tilesim
