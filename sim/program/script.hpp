#pragma once

#include <concepts>
#include <coroutine>
#include <utility>

#include "sim/program/instruction.hpp"

namespace tilesim {

// The instructions of one role, generated as they are needed. It is a coroutine that `co_yield`s
// instructions, or whole scripts to run in place.
class Script {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type {
    Instruction made;
    const Instruction* instruction = nullptr;
    // The script that was just yielded; it lives in this coroutine's frame.
    Handle callee;
    Handle caller;

    Script get_return_object() { return Script(Handle::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { throw; }

    template <std::convertible_to<Instruction> Kind>
    std::suspend_always yield_value(const Kind& next) {
      made.emplace<Kind>(next);
      return yield_value(made);
    }

    // A hot loop keeps its instructions and updates them, which saves copying them.
    std::suspend_always yield_value(const Instruction& next) {
      instruction = &next;
      return {};
    }

    std::suspend_always yield_value(const Script& script) {
      callee = script.root_;
      callee.promise().caller = Handle::from_promise(*this);
      return {};
    }
  };

  Script() = default;
  Script(Script&& other) noexcept
      : root_(std::exchange(other.root_, {})), running_(std::exchange(other.running_, {})) {}
  Script& operator=(Script&& other) noexcept {
    std::swap(root_, other.root_);
    std::swap(running_, other.running_);
    return *this;
  }
  ~Script() {
    if (root_) {
      root_.destroy();
    }
  }

  // Valid until the next call. Null at the end.
  const Instruction* next() {
    while (running_) {
      running_.resume();
      promise_type& promise = running_.promise();
      if (running_.done()) {
        running_ = promise.caller;
      } else if (promise.callee) {
        running_ = std::exchange(promise.callee, {});
      } else {
        return promise.instruction;
      }
    }
    return nullptr;
  }

 private:
  explicit Script(Handle handle) : root_(handle), running_(handle) {}

  Handle root_;
  Handle running_;
};

// A position in a ring of buffer slots, each with its own barrier.
class RingCursor {
 public:
  explicit RingCursor(int slots) : slots_(slots) {}

  int slot() const { return slot_; }
  // How many times this slot has been used before.
  Count lap() const { return lap_; }

  void advance() {
    if (++slot_ == slots_) {
      slot_ = 0;
      ++lap_;
    }
  }

 private:
  int slots_;
  int slot_ = 0;
  Count lap_ = 0;
};

}  // namespace tilesim
