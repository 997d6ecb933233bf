#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace tilesim::gpu {

// Device memory that starts as zeros. Throws Refusal when the GPU has too little free.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::int64_t bytes);

  template <class Element>
  static Buffer holding(const std::vector<Element>& values) {
    Buffer buffer(static_cast<std::int64_t>(values.size() * sizeof(Element)));
    buffer.upload(values.data());
    return buffer;
  }

  template <class Element = void>
  Element* data() const {
    return static_cast<Element*>(memory_.get());
  }

  std::int64_t bytes() const { return static_cast<std::int64_t>(bytes_); }

  // Waits for the kernels launched so far.
  template <class Element>
  std::vector<Element> read() const {
    std::vector<Element> values(bytes_ / sizeof(Element));
    download(values.data(), values.size() * sizeof(Element));
    return values;
  }

  void clear() const { fill(0); }
  // All ones is a NaN in every floating-point type.
  void poison() const { fill(0xFF); }

 private:
  struct Free {
    void operator()(void* memory) const;
  };

  void fill(int byte) const;
  void upload(const void* source) const;
  void download(void* destination, std::size_t bytes) const;

  std::unique_ptr<void, Free> memory_;
  std::size_t bytes_ = 0;
};

}  // namespace tilesim::gpu
