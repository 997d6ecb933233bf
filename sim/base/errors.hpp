#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "sim/base/units.hpp"

namespace tilesim {

// The user's mistake. The message says where, what, and the way out.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A well-formed case that this machine or kernel style cannot run. `key` is the workload key to
// change, so that whoever knows the file can add its line.
class Refusal : public InputError {
 public:
  Refusal(std::string_view key, const std::string& reason) : InputError(reason), key_(key) {}

  std::string_view key() const { return key_; }

 private:
  std::string_view key_;  // Always a literal.
};

// Work is left and nothing can move. The message names who waits for what.
class Deadlock : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Our own mistakes are std::logic_error, which the command line reports as a bug.
void require(bool invariant, const char* description);

// Refuses a result that 64 bits cannot hold; `what` names it.
Count checked_product(std::initializer_list<Count> factors, std::string_view what);
Count checked_sum(Count a, Count b, std::string_view what);

}  // namespace tilesim
