#pragma once

#include <array>

#include "sim/base/units.hpp"
#include "sim/sweep/exploration.hpp"

// A sweep over a model's tp, ep or pp asks which split serves it best.
namespace tilesim {

inline constexpr const char* kUserRateColumn = "tokens_per_s_per_user";
inline constexpr const char* kDeviceRateColumn = "tokens_per_s_per_device";
// Only such a sweep has these two.
inline constexpr const char* kSplitColumn = "split";
inline constexpr const char* kLeftOutColumn = "left_out";

// Why a point is no way to serve the model on this machine.
enum class LeftOut { Split, Devices, Memory };
constexpr auto names_of(LeftOut) {
  return std::array{"split", "devices", "memory"};
}

inline bool is_key_of_split(std::string_view key) {
  return key == "tp" || key == "ep" || key == "pp";
}

inline bool compares_splits(const Exploration& sweep) {
  return sweep.table.find_column(kLeftOutColumn).has_value();
}

// What its rows add up to. It takes them one at a time.
class SplitTally {
 public:
  // The outline must outlive it.
  explicit SplitTally(const Exploration& outline) : outline_(outline) {}

  // Returns whether the row is left out.
  bool offer(const TableRow& row);

  // For each cause: how many points it leaves out, and the reason of the first.
  std::vector<std::string> causes() const;
  // The best point for a user, and for a device.
  std::vector<std::string> winners() const;
  const TableRow& best_for_device() const { return winners_.back().row; }

 private:
  struct Cause {
    Count points = 0;
    std::string example;
  };
  struct Winner {
    const char* column;
    const char* title;
    double rate = 0;
    TableRow row{};
  };

  const Exploration& outline_;
  std::array<Cause, names_of(LeftOut{}).size()> causes_;
  std::array<Winner, 2> winners_{Winner{kUserRateColumn, "Fastest for a user"},
                                 Winner{kDeviceRateColumn, "Most from a device"}};
};

}  // namespace tilesim
