#include "kernels/runtime/buffer.hpp"

#include <string>

#include "kernels/runtime/device.hpp"
#include "kernels/runtime/error.hpp"

namespace tilesim::gpu {

Buffer::Buffer(std::int64_t bytes) : bytes_(static_cast<std::size_t>(bytes)) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes_);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw Refusal("a tensor of " + std::to_string(bytes) +
                  " B does not fit in the GPU's free memory. Use a smaller shape.");
  }
  check(status, "allocating device memory");
  memory_.reset(memory);
  clear();
}

void Buffer::Free::operator()(void* memory) const {
  cudaFree(memory);
}

void Buffer::fill(int byte) const {
  if (bytes_ > 0) {
    check(cudaMemsetAsync(memory_.get(), byte, bytes_), "filling device memory");
  }
}

void Buffer::upload(const void* source) const {
  check(cudaMemcpy(memory_.get(), source, bytes_, cudaMemcpyHostToDevice), "a copy to the GPU");
}

void Buffer::download(void* destination, std::size_t bytes) const {
  synchronize();
  check(cudaMemcpy(destination, memory_.get(), bytes, cudaMemcpyDeviceToHost),
        "a copy from the GPU");
}

}  // namespace tilesim::gpu
