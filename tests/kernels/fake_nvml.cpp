// Stands in for the driver's NVML. Its one board's power rises by 1 W with each reading.
#include <cstring>
#include <string_view>

namespace {

constexpr int kNotFound = 6;
constexpr int kNotSupported = 3;
constexpr unsigned kInstantPower = 186;
// Within an nvmlFieldValue_t.
constexpr int kStatusOffset = 28;
constexpr int kValueOffset = 32;

struct Board {
  unsigned milliwatts = 0;
  bool has_sensor = true;
} board;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVML's names.
extern "C" {

int nvmlInit_v2() {
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, void** handle) {
  board = {100'000, std::string_view(id) != "no sensor"};
  *handle = &board;
  return std::string_view(id) == "elsewhere" ? kNotFound : 0;
}

int nvmlDeviceGetEnforcedPowerLimit(void* /*handle*/, unsigned* milliwatts) {
  *milliwatts = 700'000;
  return 0;
}

int nvmlDeviceGetFieldValues(void* /*handle*/, int /*count*/, char* field) {
  unsigned id = 0;
  std::memcpy(&id, field, sizeof id);
  const int status = board.has_sensor && id == kInstantPower ? 0 : kNotSupported;
  board.milliwatts += 1000;
  std::memcpy(field + kStatusOffset, &status, sizeof status);
  std::memcpy(field + kValueOffset, &board.milliwatts, sizeof board.milliwatts);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
