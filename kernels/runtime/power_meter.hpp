#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace tilesim::gpu {

// Reads a board's power through NVML, which comes with the driver and so is loaded at run time.
// Without it, or on a board that does not tell, every reading is absent.
class PowerMeter {
 public:
  using Duration = std::chrono::milliseconds;

  explicit PowerMeter(const std::string& pci_bus_id,
                      const std::string& library = "libnvidia-ml.so.1");
  PowerMeter(const PowerMeter&) = delete;
  PowerMeter& operator=(const PowerMeter&) = delete;
  ~PowerMeter();

  std::optional<double> limit_watts() const;
  // The sensor is read about ten times a second, so this can be that old.
  std::optional<double> watts() const;

  // Repeats `work`, and gives the mean power of `window` after `settling`. The power is read when
  // `work` returns, so it should leave the GPU with something to do.
  std::optional<double> mean_watts(Duration settling, Duration window,
                                   const std::function<void()>& work) const;

 private:
  struct CloseLibrary {
    void operator()(void* library) const;
  };

  // NVML's status, which is 0 for success.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const;

  std::unique_ptr<void, CloseLibrary> library_;
  bool started_ = false;
  void* board_ = nullptr;
};

}  // namespace tilesim::gpu
