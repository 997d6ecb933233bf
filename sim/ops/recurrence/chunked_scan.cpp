#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/ops/block/block_writer.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/recurrence/recurrence_operation.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"

// The launches of flash-linear-attention's chunked kernels, and of Mamba-2's. `sums` is the log2 of
// the decay from a chunk's start to each of its tokens, and `whole` that of all the chunk.
//
// The operations on an element include its masks, conversions and changes of layout. They were set
// from the SASS of validation/layers, with its timings in view.
namespace tilesim {
namespace {

constexpr Count kNormRows = 32;
// Within so many tokens a channel's decay, and its inverse, stay in the range of bf16.
constexpr Count kSubChunk = 16;
constexpr Count kPassElements = 1024;
// Outputs have blocks enough without narrow tiles.
constexpr Count kLeastOutputColumns = 64;

class ChunkedScan : RecurrenceProblem {
 public:
  ChunkedScan(const KernelRequest& request, Program& program)
      : RecurrenceProblem(request.workload, program),
        request_(request),
        program_(program),
        beside_(request.tiling.own<SequencePlacement>().o),
        chunk_(*request.tiling.tile_m),
        chunks_(ceil_div(tokens, chunk_)),
        columns_(std::min(*request.tiling.tile_n, value_dim)),
        warps_(*request.tiling.warps),
        by_channel_(decay == Decay::Channel),
        token_sums_(by_channel_ ? "sums" : "sums.T") {
    place(request, program);
  }

  void write() {
    if (delta) {
      normalise();
    }
    if (decay == Decay::Token || by_channel_) {
      sum_gates();
    }
    if (by_channel_) {
      channel_scores();
    } else if (is_mamba) {
      shared_scores();
    }
    if (delta) {
      solve();
    }
    states_ = between("states", working, heads, {chunks_ * key_dim, value_dim});
    if (is_mamba) {
      pass_states(chunk_states());
    } else {
      carry_states();
    }
    outputs();
  }

 private:
  using Boxes = std::vector<TileBox>;

  // What one launch leaves for a later one.
  TensorId between(const char* name, Dtype dtype, Count matrices, Extent extent) {
    const TensorId tensor = program_.tensors.add({name, dtype, matrices, extent});
    put(request_, program_, tensor, extent.rows == 1 ? by_columns(beside_) : beside_);
    return tensor;
  }

  void launch(const char* name, Count matrices, Extent tiles, Count warps,
              const std::function<void(BlockWriter&)>& body) {
    BlockWriter::add_launch(request_, program_, {name, matrices, tiles, warps, beside_}, body);
  }

  // A chunk of a tensor of tokens. Q and K have a matrix for each group of heads.
  TileBox chunk_of(const char* name, TensorId id, const Index& head, const Index& chunk,
                   bool is_factor = false) const {
    const Tensor& tensor = program_.tensors[id];
    const Index matrix = head / (heads / tensor.batch);
    return {name, id, matrix, {chunk * chunk_, 0}, {chunk_, tensor.extent.columns}, is_factor};
  }

  // The same of a tensor that has one number for each token.
  TileBox row_of(const char* name, TensorId id, const Index& head, const Index& chunk) const {
    return {name, id, head, {0, chunk * chunk_}, {1, chunk_}};
  }

  // The block's tile of columns, of `rows` rows for each chunk.
  static TileBox strip_of(const char* name, TensorId id, const BlockWriter& block,
                          const Index& chunk, Extent extent, bool is_factor = false) {
    return {name,           id,
            block.matrix(), {chunk * extent.rows, block.column() * extent.columns},
            extent,         is_factor};
  }

  Boxes with_decays(Boxes boxes, const Index& head, const Index& chunk, bool with_whole) const {
    if (!decays_) {
      return boxes;
    }
    const Index last = chunk * chunk_ + (chunk_ - 1);
    boxes.push_back(by_channel_ ? chunk_of("sums", decays_, head, chunk)
                                : row_of("sums", decays_, head, chunk));
    if (with_whole) {
      boxes.push_back(by_channel_ ? TileBox{"whole", decays_, head, {last, 0}, {1, key_dim}}
                                  : TileBox{"whole", decays_, head, {0, last}, {1, 1}});
    }
    return boxes;
  }

  // A decay that is the same for all tokens needs no launch to sum it.
  void load_fixed_gate(BlockWriter& block) const {
    if (decay == Decay::Head) {
      block.load({{"gate", gates, block.matrix(), {}, {1, 1}}});
    }
  }

  void work_out_fixed_decays(BlockWriter& block, const Index& chunk) const {
    if (decays_) {
      return;
    }
    block.declare("whole", Dtype::F32, {1, 1});
    block.compute(
        "sums", Dtype::F32, {1, chunk_},
        {.label = "decays",
         .formula = fmt::format(
             "rate = -{} * {}; sums = rate * min(columns({}) + 1, live); whole = rate * live",
             kDecayRate, gates ? softplus_of("gate") : "0", chunk_),
         .parameters = {{"live", min(tokens - chunk * chunk_, chunk_)}}});
  }

  void normalise() {
    const TensorId unit_q = between("unit Q", working, key_heads, {tokens, key_dim});
    const TensorId unit_k = between("unit K", working, key_heads, {tokens, key_dim});
    const Extent tile{kNormRows, key_dim};
    launch("normalise", key_heads, {ceil_div(tokens, kNormRows), 1}, 4, [&](BlockWriter& block) {
      const IndexPair at{block.row() * kNormRows, 0};
      block.load({{"q", q, block.matrix(), at, tile}, {"k", k, block.matrix(), at, tile}});
      for (const auto& [name, target] : {std::pair{"q", unit_q}, {"k", unit_k}}) {
        block.compute("unit", Dtype::F32, tile,
                      {"normalise", "unit = " + unit_length(name), 5, 0, 1});
        block.store({"unit", target, block.matrix(), at});
      }
    });
    q = unit_q;
    k = unit_k;
  }

  // The tokens that pad the last chunk do not decay.
  void sum_gates() {
    const Count padded = chunks_ * chunk_;
    decays_ = between("decays", Dtype::F32, heads,
                      by_channel_ ? Extent{padded, key_dim} : Extent{1, padded});
    if (is_mamba) {
      steps_ = between("steps", Dtype::F32, heads, {1, padded});
    }
    launch("sum gates", heads, {chunks_, 1}, by_channel_ ? 4 : 1, [&](BlockWriter& block) {
      const auto box = [&](const char* name, TensorId tensor) {
        return by_channel_ ? chunk_of(name, tensor, block.matrix(), block.row())
                           : row_of(name, tensor, block.matrix(), block.row());
      };
      const Extent tile = box("", gates).extent;
      block.load({box("gate", gates)});
      block.compute("step", Dtype::F32, tile,
                    {"softplus",
                     fmt::format("step = if({}({}) < live, {}, 0)",
                                 by_channel_ ? "rows" : "columns", chunk_, softplus_of("gate")),
                     kSoftplusOperations,
                     1,
                     0,
                     {{"live", tokens - block.row() * chunk_}}});
      if (steps_) {
        block.store(box("step", steps_));
      }
      const std::string sum =
          fmt::format(fmt::runtime(by_channel_ ? "(rows({0}) >= columns({0})) @ step"
                                               : "step @ (rows({0}) <= columns({0}))"),
                      chunk_);
      block.compute("step", {"scan", fmt::format("step = -{} * ({})", kDecayRate, sum), 18, 0, 1});
      block.store(box("step", decays_));
    });
  }

  // Mamba-2 multiplies C by B once for all the heads that share them.
  void shared_scores() {
    scores_ = between("scores", Dtype::F32, key_heads, {chunks_ * chunk_, chunk_});
    launch("scores", key_heads, {chunks_, 1}, warps_, [&](BlockWriter& block) {
      const Index head = block.matrix() * group();
      block.load(
          {chunk_of("q", q, head, block.row(), true), chunk_of("k", k, head, block.row(), true)});
      block.multiply("scores", {"q"}, {"k", true}, working);
      block.store(chunk_of("scores", scores_, head, block.row()));
    });
  }

  // A channel's decay goes into the factors, counted from the first token of a sub-chunk.
  void channel_scores() {
    const Extent all{chunks_ * chunk_, chunk_};
    scores_ = between("scores", working, heads, all);
    if (delta) {
      overlaps_ = between("overlaps", working, heads, all);
    }
    faded_k_ = between("faded K", working, heads, {tokens, key_dim});
    const Dtype wide = widest_ranged();
    const Extent own{std::gcd(chunk_, kSubChunk), key_dim};
    launch("scores", heads, {all.rows / own.rows, 1}, 4, [&](BlockWriter& block) {
      const Index& head = block.matrix();
      const IndexPair at{block.role().let("token", block.row() * own.rows), 0};
      const Index chunk = block.role().let("chunk", at.row / chunk_);
      const IndexPair end{tokens, kNoLimit};
      const Boxes decays = with_decays({}, head, chunk, true);
      block.load({{"own", decays_, head, at, own},
                  {"k", k, head / group(), at, own, false, end},
                  decays.back()});
      block.compute("faded", working, own, {"fade", "faded = k * exp2(whole - own)", 7, 1});
      block.store({"faded", faded_k_, head, at, {}, false, end});
      block.load({chunk_of("keys", k, head, chunk),
                  decays.front(),
                  {"origin", decays_, head, at, {1, key_dim}}});
      block.compute(
          "right", wide, {chunk_, key_dim},
          {"fade keys",
           fmt::format("right = if(rows({}) < seen, keys * exp2(origin - sums), 0)", chunk_),
           18,
           1,
           0,
           {{"seen", at.row % chunk_ + own.rows}}});
      block.load({{"q", q, head / group(), at, own, false, end}});
      block.compute("own", {"fade", "own = exp2(own - origin)", 2, 1});
      for (const auto& [name, target] : {std::pair{"q", scores_}, {"k", overlaps_}}) {
        if (target) {
          const std::string product = program_.tensors[target].name;
          block.compute("left", wide, own, {"fade", fmt::format("left = {} * own", name), 3});
          block.multiply(product, {"left"}, {"right", true}, wide);
          block.store({product, target, head, at});
        }
      }
    });
  }

  // Within a chunk, each token's correction depends on those before it. With the inverse of that
  // triangular system, they are U - W S for any state S at the chunk's start.
  void solve() {
    const TensorId u = between("U", working, heads, {tokens, value_dim});
    w_ = between("W", working, heads, {tokens, key_dim});
    const Count warps = std::max<Count>(chunk_ / kRowsPerWarp, 1);
    launch("solve", heads, {chunks_, 1}, warps, [&](BlockWriter& block) {
      const Index& head = block.matrix();
      const Index& chunk = block.row();
      const Boxes decays = with_decays({}, head, chunk, false);
      block.load({chunk_of("k", k, head, chunk, true), row_of("b", betas, head, chunk)});
      block.load(by_channel_ ? Boxes{chunk_of("overlaps", overlaps_, head, chunk, true)} : decays);
      load_fixed_gate(block);
      work_out_fixed_decays(block, chunk);
      block.compute("beta", Dtype::F32, {chunk_, 1}, {"sigmoid", "beta = sigmoid(b.T)", 8, 2});
      if (!by_channel_) {
        block.multiply("overlaps", {"k"}, {"k", true}, working);
        block.compute("overlaps", {"fade", "overlaps = overlaps * exp2(sums.T - sums)", 3, 1});
      }
      invert(block);
      block.load({chunk_of("v", v, head, chunk)});
      block.compute("weighted", working, {chunk_, value_dim}, {"weigh", "weighted = v * beta", 3});
      block.multiply("u", {"inverse"}, {"weighted"}, working);
      block.store(chunk_of("u", u, head, chunk));
      block.load(by_channel_ ? decays : Boxes{});
      block.compute("weighted", working, {chunk_, key_dim},
                    {"weigh", fmt::format("weighted = k * exp2({}) * beta", token_sums_),
                     by_channel_ ? 16.0 : 4.0, by_channel_ ? 1.0 : 0.0});
      block.multiply("w", {"inverse"}, {"weighted"}, working);
      block.store(chunk_of("w", w_, head, chunk));
    });
    v = u;
  }

  // The inverse's diagonal blocks double in size at each level, by two products.
  void invert(BlockWriter& block) const {
    const Extent square{chunk_, chunk_};
    const auto corners = [&](Count size) {
      return fmt::format(
          "if(rows({0}) // {1} == columns({0}) // {1} + 1 and "
          "rows({0}) // {1} % 2 == 1, a, 0)",
          chunk_, size);
    };
    block.compute("a", working, square, {"weigh", "a = overlaps * beta", 4});
    block.compute(
        "inverse", working, square,
        {"invert", fmt::format("inverse = (rows({0}) == columns({0})) - {1}", chunk_, corners(1)),
         5});
    for (Count size = 2; size < chunk_; size *= 2) {
      const std::string first = fmt::format("first{}", size);
      const std::string second = fmt::format("second{}", size);
      block.compute("corners", working, square, {"invert", "corners = " + corners(size), 5});
      block.multiply(first, {"corners"}, {"inverse"}, working);
      block.compute("product", working, square, {"invert", "product = " + first, 1});
      block.multiply(second, {"inverse"}, {"product"}, working);
      block.compute("inverse", {"invert", "inverse = inverse - " + second, 3});
    }
  }

  // A block takes some columns of a state through all chunks, and leaves it at the start of each.
  void carry_states() {
    const TensorId corrected =
        delta ? between("corrected V", working, heads, {tokens, value_dim}) : v;
    const Extent values{chunk_, columns_};
    const Extent part{key_dim, columns_};
    launch("states", heads, {1, ceil_div(value_dim, columns_)}, warps_, [&](BlockWriter& block) {
      const Index& head = block.matrix();
      load_fixed_gate(block);
      start_state(block, strip_of("kept", state, block, 0, part));
      const auto boxes = [&](const Index& chunk) {
        Boxes all{chunk_of("k", by_channel_ ? faded_k_ : k, head, chunk, true),
                  strip_of("v", v, block, chunk, values, by_channel_ || delta)};
        if (delta) {
          all.push_back(chunk_of("w", w_, head, chunk, true));
        }
        all = with_decays(all, head, chunk, true);
        std::erase_if(all, [&](const TileBox& box) { return by_channel_ && box.name == "sums"; });
        return all;
      };
      block.pipeline("chunk", chunks_, request_.tiling.stages, boxes, [&](const Index& chunk) {
        block.compute("rounded", working, part, {"round", "rounded = s"});
        block.store(strip_of("rounded", states_, block, chunk, part));
        const char* added = delta ? "added" : "v";
        if (delta) {
          block.multiply("held", {"w"}, {"rounded"}, working);
          block.compute(added, working, values, {"correct", "added = v - held", 3});
          block.store(strip_of(added, corrected, block, chunk, values));
        }
        work_out_fixed_decays(block, chunk);
        block.compute("s", {"decay", "s = s * exp2(whole.T)"});
        if (!by_channel_) {
          block.compute("faded", working, values,
                        {"fade", fmt::format("faded = {} * exp2(whole - sums.T)", added), 4});
        }
        block.multiply("s", {"k", true}, {by_channel_ ? added : "faded"}, working);
      });
      block.store(strip_of("s", state, block, 0, part));
    });
    v = corrected;
  }

  // Mamba-2 works out what each chunk adds to the state, all at once.
  TensorId chunk_states() {
    const TensorId additions =
        between("additions", Dtype::F32, heads, {chunks_ * key_dim, value_dim});
    const Extent values{chunk_, columns_};
    const Extent tiles{chunks_, ceil_div(value_dim, columns_)};
    launch("chunk states", heads, tiles, warps_, [&](BlockWriter& block) {
      const Index& head = block.matrix();
      const Index& chunk = block.row();
      block.load(
          with_decays({chunk_of("k", k, head, chunk, true), strip_of("v", v, block, chunk, values),
                       row_of("step", steps_, head, chunk)},
                      head, chunk, true));
      block.compute("faded", working, values,
                    {"fade", "faded = v * exp2(whole - sums.T) * step.T", 4});
      block.multiply("addition", {"k", true}, {"faded"}, working);
      block.store(strip_of("addition", additions, block, chunk, {key_dim, columns_}));
    });
    return additions;
  }

  // What is then left to do in order needs no product.
  void pass_states(TensorId additions) {
    const Count elements = request_.machine().pe.registers ? kPassElements : key_dim * columns_;
    Extent part{std::min(ceil_div(elements, value_dim), key_dim), value_dim};
    while (key_dim % part.rows != 0) {
      ++part.rows;
    }
    launch("pass states", heads, {1, key_dim / part.rows}, 4, [&](BlockWriter& block) {
      const Index& head = block.matrix();
      const auto box = [&](const char* name, TensorId tensor, const Index& chunk) {
        return TileBox{name, tensor, head, {chunk * key_dim + block.column() * part.rows, 0}, part};
      };
      start_state(block, box("kept", state, 0));
      const auto boxes = [&](const Index& chunk) {
        return Boxes{box("addition", additions, chunk),
                     {"whole", decays_, head, {0, chunk * chunk_ + (chunk_ - 1)}, {1, 1}}};
      };
      block.pipeline("chunk", chunks_, std::nullopt, boxes, [&](const Index& chunk) {
        block.store(box("s", states_, chunk));
        block.compute("s", {"pass", "s = s * exp2(whole) + addition", 3});
      });
      block.store(box("s", state, 0));
    });
  }

  // From the state at a chunk's start, and from the chunk's own earlier tokens.
  void outputs() {
    const Extent values{chunk_, std::min(std::max(columns_, kLeastOutputColumns), value_dim)};
    const Extent tiles{chunks_, ceil_div(value_dim, values.columns)};
    launch("outputs", heads, tiles, warps_, [&](BlockWriter& block) {
      const Index& head = block.matrix();
      const Index& chunk = block.row();
      Boxes boxes{
          chunk_of("q", q, head, chunk, true),
          strip_of("s", states_, block, chunk, {key_dim, values.columns}, true),
          strip_of("v", v, block, chunk, values, true),
          scores_ ? chunk_of("scores", scores_, head, chunk) : chunk_of("k", k, head, chunk, true)};
      if (steps_) {
        boxes.push_back(row_of("step", steps_, head, chunk));
      }
      block.load(with_decays(boxes, head, chunk, false));
      load_fixed_gate(block);
      work_out_fixed_decays(block, chunk);
      if (!scores_) {
        block.multiply("scores", {"q"}, {"k", true}, working);
      }
      block.compute(
          "seen", working, {chunk_, chunk_},
          {"mask",
           fmt::format("seen = if(rows({0}) >= columns({0}), scores{1}{2}, 0)", chunk_,
                       by_channel_ ? "" : " * exp2(sums.T - sums)", steps_ ? " * step" : ""),
           by_channel_ ? 4.0 : 9.0, by_channel_ ? 0.0 : 1.0});
      if (by_channel_) {
        block.compute("faded", working, {chunk_, key_dim},
                      {"fade", "faded = q * exp2(sums)", 11, 1});
        block.multiply("o", {"faded"}, {"s"}, working);
      } else {
        block.multiply("o", {"q"}, {"s"}, working);
        block.compute("o", {"fade", "o = o * exp2(sums.T)"});
      }
      block.multiply("o", {"seen"}, {"v"}, working);
      block.compute("o", {"finish", "o = " + finished("o")});
      block.store(strip_of("o", o, block, chunk, values));
    });
  }

  const KernelRequest& request_;
  Program& program_;
  std::optional<Placement> beside_;
  Count chunk_;
  Count chunks_;
  Count columns_;
  Count warps_;
  bool by_channel_;
  // With a row for each token.
  std::string token_sums_;

  TensorId decays_;
  // Mamba-2's softplus of each gate.
  TensorId steps_;
  // Of each query with the chunk's keys; and of each key with them.
  TensorId scores_;
  TensorId overlaps_;
  // By the decay from each token to its chunk's end.
  TensorId faded_k_;
  TensorId w_;
  TensorId states_;
};

}  // namespace

void lower_chunked_scan(const KernelRequest& request, Program& program) {
  ChunkedScan(request, program).write();
}

}  // namespace tilesim
