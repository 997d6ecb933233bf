#include "kernels/runtime/power_meter.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <vector>

#include "kernels/runtime/statistics.hpp"

namespace tilesim::gpu {
namespace {

constexpr double kMilliwattsPerWatt = 1000;
// NVML_FI_DEV_POWER_INSTANT. On Hopper, nvmlDeviceGetPowerUsage is the mean of the last second.
constexpr std::uint32_t kInstantPowerField = 186;

// The layout of nvmlFieldValue_t. Not every CUDA Toolkit has nvml.h.
struct Field {
  std::uint32_t id = 0;
  std::uint32_t scope = 0;
  std::int64_t timestamp = 0;
  std::int64_t latency = 0;
  std::int32_t type = 0;
  std::int32_t status = 0;
  std::uint32_t milliwatts = 0;
  std::uint32_t rest_of_value = 0;
};

}  // namespace

void PowerMeter::CloseLibrary::operator()(void* library) const {
  dlclose(library);
}

template <class... Arguments>
int PowerMeter::call(const char* name, Arguments... arguments) const {
  void* const function = library_ ? dlsym(library_.get(), name) : nullptr;
  return function == nullptr ? -1 : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

PowerMeter::PowerMeter(const std::string& pci_bus_id, const std::string& library)
    : library_(dlopen(library.c_str(), RTLD_NOW)), started_(call("nvmlInit_v2") == 0) {
  if (started_ && call("nvmlDeviceGetHandleByPciBusId_v2", pci_bus_id.c_str(), &board_) != 0) {
    board_ = nullptr;
  }
}

PowerMeter::~PowerMeter() {
  if (started_) {
    call("nvmlShutdown");
  }
}

std::optional<double> PowerMeter::limit_watts() const {
  unsigned milliwatts = 0;
  if (board_ == nullptr || call("nvmlDeviceGetEnforcedPowerLimit", board_, &milliwatts) != 0) {
    return std::nullopt;
  }
  return milliwatts / kMilliwattsPerWatt;
}

std::optional<double> PowerMeter::watts() const {
  Field field{.id = kInstantPowerField};
  if (board_ == nullptr || call("nvmlDeviceGetFieldValues", board_, 1, &field) != 0 ||
      field.status != 0) {
    return std::nullopt;
  }
  return field.milliwatts / kMilliwattsPerWatt;
}

std::optional<double> PowerMeter::mean_watts(Duration settling, Duration window,
                                             const std::function<void()>& work) const {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::steady_clock::now() - start; };
  while (elapsed() < settling) {
    work();
  }
  std::vector<double> readings;
  for (bool done = false; !done; done = elapsed() >= settling + window) {
    work();
    if (const std::optional<double> reading = watts()) {
      readings.push_back(*reading);
    }
  }
  return readings.empty() ? std::nullopt : std::optional(mean(readings));
}

}  // namespace tilesim::gpu
