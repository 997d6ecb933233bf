#include "kernels/attention/attention_experiment.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "kernels/attention/attention_kernels.hpp"
#include "kernels/runtime/launch.hpp"
#include "kernels/runtime/random.hpp"
#include "kernels/runtime/tensor_map.hpp"

namespace tilesim::gpu {
namespace {

class AttentionExperiment : public Experiment {
 public:
  explicit AttentionExperiment(const AttentionShape& shape)
      : shape_(shape),
        q_(random_normal(shape.dtype, shape.q_elements(), 1)),
        k_(random_normal(shape.kv_dtype, shape.kv_elements(), 2)),
        v_(random_normal(shape.kv_dtype, shape.kv_elements(), 3)),
        out_(shape.q_elements() * kHalfBytes) {}

  void poison() override { out_.poison(); }
  double error() override { return attention_error(tensors()); }

  // The probabilities are rounded to 16 bits as well as the output. Tensor cores truncate as they
  // accumulate, which grows with the number of keys.
  double tolerance() const override {
    return 6 * unit_roundoff(shape_.dtype) + shape_.seq_kv * 0x1p-25;
  }

 protected:
  AttentionTensors tensors() const {
    return {shape_, q_.data(), k_.data(), v_.data(), out_.data()};
  }

 private:
  AttentionShape shape_;
  Buffer q_;
  Buffer k_;
  Buffer v_;
  Buffer out_;
};

class FlashExperiment final : public AttentionExperiment {
 public:
  explicit FlashExperiment(const AttentionCase& attention)
      : AttentionExperiment(attention.shape),
        kernel_(flash_kernel(attention.shape.dtype, attention.tile)),
        arguments_{.shape = attention.shape, .stages = attention.stages} {
    const AttentionShape& shape = attention.shape;
    const AttentionTile& tile = attention.tile;
    launch_shape_ = {.blocks = shape.batch * shape.q_heads * ceil_div(shape.seq_q, tile.m),
                     .threads = flash_threads(tile),
                     .smem_bytes = attention_smem_bytes(tile, attention.stages)};
    const auto describe = [&](void* data, std::int64_t heads, int tokens, int box_rows) {
      return make_tensor_map({data, shape.dtype, shape.batch * heads, tokens, shape.head_dim},
                             {box_rows, kPanelColumns});
    };
    arguments_.q = describe(tensors().q, shape.q_heads, shape.seq_q, tile.m);
    arguments_.k = describe(tensors().k, shape.kv_heads, shape.seq_kv, tile.n);
    arguments_.v = describe(tensors().v, shape.kv_heads, shape.seq_kv, tile.n);
    arguments_.out = describe(tensors().out, shape.q_heads, shape.seq_q, kWarpRows);
  }

  void launch() override { gpu::launch(kernel_, launch_shape_, arguments_); }
  std::optional<int> spills() const override { return spilled_words(address_of(kernel_)); }

 private:
  FlashKernel kernel_;
  LaunchShape launch_shape_;
  FlashArguments arguments_;
};

// A server's pages are in no useful order once it has run for a while.
Buffer shuffled_page_table(const DecodeCase& decode) {
  std::vector<int> pages(static_cast<std::size_t>(decode.shape.batch) *
                         static_cast<std::size_t>(decode.pages_per_sequence()));
  std::iota(pages.begin(), pages.end(), 0);
  std::ranges::shuffle(pages, std::mt19937());
  return Buffer::holding(pages);
}

// Poisoned, so that using a token past the end of the last page cannot go unnoticed.
Buffer page_pool(const DecodeCase& decode) {
  const AttentionShape& shape = decode.shape;
  Buffer pool(shape.kv_elements() / shape.seq_kv * decode.pages_per_sequence() * decode.page_size *
              bytes_of(shape.kv_dtype));
  pool.poison();
  return pool;
}

class DecodeExperiment final : public AttentionExperiment {
 public:
  explicit DecodeExperiment(const DecodeCase& decode)
      : AttentionExperiment(decode.shape),
        kernel_(decode_kernel(decode.shape)),
        k_pages_(page_pool(decode)),
        v_pages_(page_pool(decode)),
        page_table_(shuffled_page_table(decode)),
        partials_(decode.shape.q_elements() * decode.partitions() * std::int64_t{sizeof(float)}),
        log_weights_(partials_.bytes() / decode.shape.head_dim),
        arguments_{.decode = decode,
                   .q = tensors().q,
                   .k_pages = k_pages_.data(),
                   .v_pages = v_pages_.data(),
                   .page_table = page_table_.data<int>(),
                   .partials = partials_.data<float>(),
                   .log_weights = log_weights_.data<float>(),
                   .out = tensors().out} {
    fill_pages(tensors(), arguments_);
  }

  void poison() override {
    AttentionExperiment::poison();
    partials_.poison();
    log_weights_.poison();
  }

  void launch() override {
    const DecodeCase& decode = arguments_.decode;
    const AttentionShape& shape = decode.shape;
    gpu::launch(kernel_,
                {.blocks = shape.batch * shape.kv_heads * decode.head_tiles() * decode.partitions(),
                 .threads = 32 * decode.warps,
                 .smem_bytes = decode_smem_bytes(shape.head_dim, shape.kv_dtype, decode.warps,
                                                 decode.stages)},
                arguments_);
    if (decode.partitions() > 1) {
      launch_merge(arguments_);
    }
  }

  std::optional<int> spills() const override { return spilled_words(address_of(kernel_)); }

 private:
  DecodeKernel kernel_;
  Buffer k_pages_;
  Buffer v_pages_;
  Buffer page_table_;
  Buffer partials_;
  Buffer log_weights_;
  DecodeArguments arguments_;
};

}  // namespace

std::unique_ptr<Experiment> make_experiment(const AttentionCase& attention) {
  return std::make_unique<FlashExperiment>(attention);
}

std::unique_ptr<Experiment> make_experiment(const DecodeCase& decode) {
  return std::make_unique<DecodeExperiment>(decode);
}

}  // namespace tilesim::gpu
