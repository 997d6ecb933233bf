#pragma once

#include <cublasLt.h>

#include <memory>

#include "kernels/gemm/gemm_kernels.hpp"

namespace tilesim::gpu {

// One product by the kernel that cuBLASLt ranks first, with sums of 32 bits. Throws Refusal if the
// library has none for it.
class CublasGemm {
 public:
  explicit CublasGemm(const GemmTensors& tensors);

  void launch() const;

 private:
  template <class Pointer>
  using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, cublasStatus_t (*)(Pointer)>;
  using Layout = Owned<cublasLtMatrixLayout_t>;

  Layout describe(Dtype dtype, int rows, int columns, bool shared) const;

  GemmTensors tensors_;
  Owned<cublasLtMatmulDesc_t> product_{nullptr, cublasLtMatmulDescDestroy};
  Layout a_;
  Layout b_;
  Layout c_;
  cublasLtMatmulAlgo_t algorithm_{};
};

}  // namespace tilesim::gpu
