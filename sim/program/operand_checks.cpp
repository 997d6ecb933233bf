#include "sim/program/operand_checks.hpp"

#include <fmt/core.h>

#include <numeric>

#include "sim/base/text.hpp"

namespace tilesim {
namespace {

// The sentence is made apart from the checks, which run for every instruction.
template <class Sentence>
[[noreturn, gnu::cold, gnu::noinline]] void reject(Sentence sentence) {
  throw OutOfRange(sentence());
}

void in_range(const char* what, Count value, Count end, std::string_view of = "") {
  if (value < 0 || value >= end) {
    reject([=] {
      return fmt::format("{}{} is {}, but must be from 0{}.", what, printable(of), value,
                         end == kNoLimit ? " up" : fmt::format(" to {}", end - 1));
    });
  }
}

class OperandChecks {
 public:
  OperandChecks(const Program& program, const Launch& launch, Operands operands)
      : program_(program), launch_(launch), x_(operands) {}

  void of(Verb verb, const std::vector<Run>* runs) const {
    switch (verb) {
      case Verb::Copy:
        return of_copy(runs);
      case Verb::Mma:
        return of_mma();
      case Verb::WaitMmas:
        return in_range("pending", x_[0], std::numeric_limits<int>::max());
      case Verb::Vector:
        return of_vector();
      case Verb::Arrive:
        of_barrier("barrier", 0);
        return of_ranks(x_[2]);
      case Verb::Wait:
        of_barrier("barrier", 0);
        return in_range("phases", x_[2], kNoLimit);
      case Verb::Send:
      case Verb::Receive:
        return of_message();
      default:
        return;
    }
  }

 private:
  template <class Declaration>
  const Declaration& declared(std::string_view name, const Declarations<Declaration>& all,
                              std::size_t place) const {
    in_range("the subscript of ", x_[place + 1], std::ssize(all) - x_[place], name);
    return all[x_.id<Declaration>(place)];
  }

  void of_barrier(std::string_view name, std::size_t place) const {
    Count further = std::ssize(launch_.barriers) - x_[place];
    if (further > 0) {
      const Barrier& first = launch_.barriers[BarrierId{static_cast<std::uint16_t>(x_[place])}];
      further = first.ring_slots > 0 ? first.ring_slots : further;
    }
    in_range("the subscript of ", x_[place + 1], further, name);
  }

  void of_arrival(std::size_t place) const {
    if (x_[place] != BarrierId::kNone || x_[place + 1] != 0) {
      of_barrier("arrive", place);
    }
  }

  void of_ranks(Count ranks) const { in_range("ranks", ranks, Count{1} << launch_.cluster_size); }

  static void in_buffer(const Buffer& buffer, Count slot, Offset at, Extent box) {
    in_range("the slot of ", slot, buffer.slots, buffer.name);
    if (std::min({at.row, at.column, box.rows, box.columns}) < 0 ||
        at.row > buffer.extent.rows - box.rows || at.column > buffer.extent.columns - box.columns) {
      reject([=, &buffer] {
        return fmt::format("{}x{} elements at ({}, {}) lie outside the buffer {}, which is {}x{}.",
                           box.rows, box.columns, at.row, at.column, printable(buffer.name),
                           buffer.extent.rows, buffer.extent.columns);
      });
    }
  }

  static void in_tensor(const Tensor& tensor, Count matrix, Offset at, Offset limit) {
    if (at.row >= limit.row || at.column >= limit.column) {
      return;
    }
    in_range("the matrix of ", matrix, tensor.batch, tensor.name);
    const Extent extent = tensor.extent_of(matrix);
    if (at.row < 0 || at.column < 0 || at.row >= extent.rows || at.column >= extent.columns) {
      reject([=, &tensor] {
        return fmt::format(
            "the box starts at ({}, {}), outside the tensor {}, which is {}x{}. To mask it, give a "
            "limit.",
            at.row, at.column, printable(tensor.name), extent.rows, extent.columns);
      });
    }
  }

  static void of_runs(const Tensor& tensor, Extent box, const std::vector<Run>& runs) {
    const Count elements = tensor.batch * tensor.extent.area();
    Count all = 0;
    for (const Run& run : runs) {
      if (run.address < 0 || run.address > elements - run.length) {
        reject([elements, &run, &tensor] {
          return fmt::format("a run of {} from {} lies outside the tensor {}, which has {}.",
                             run.length, run.address, printable(tensor.name),
                             counted(elements, "element"));
        });
      }
      if (run.to < 0 || std::max(run.to, all) > box.area() - run.length) {
        reject([box, &run] {
          return fmt::format("a run of {} to {} overflows the box, which has {}.", run.length,
                             run.to, counted(box.area(), "element"));
        });
      }
      all += run.length;
    }
  }

  void of_copy(const std::vector<Run>* runs) const {
    const CopySpec& spec = declared("copy", launch_.copies, 0);
    const Tensor& tensor = program_.tensors[spec.tensor];
    of_arrival(6);
    if (x_[10] != 0 && spec.kind != CopyKind::Load) {
      reject([] { return "only a load can go to other ranks."; });
    }
    if (runs != nullptr) {
      of_runs(tensor, spec.box, *runs);
    } else {
      in_tensor(tensor, x_[2], {x_[3], x_[4]}, {x_[11], x_[12]});
    }
    in_buffer(launch_.buffers[spec.buffer], x_[5], {x_[8], x_[9]}, spec.box);
    of_ranks(x_[10]);
    if (spec.previous) {
      in_buffer(launch_.buffers[spec.previous], 0, {x_[8], x_[9]}, spec.box);
    }
    in_range("matrix", runs != nullptr ? x_[2] : 0, 1);
  }

  void of_mma() const {
    const MmaSpec& spec = declared("mma", launch_.mmas, 0);
    const Count m = std::min(spec.m, x_[10]);
    const Count n = std::min(spec.n, x_[11]);
    const Count k = std::min(spec.k, x_[12]);
    const Declarations<Buffer>& buffers = launch_.buffers;
    in_buffer(buffers[spec.a], x_[2], {x_[6], x_[7]}, swapped_if(spec.transpose_a, Extent{m, k}));
    in_buffer(buffers[spec.b], x_[3], {x_[8], x_[9]}, swapped_if(spec.transpose_b, Extent{k, n}));
    in_buffer(buffers[spec.target], x_[5], {}, {m, n});
  }

  void of_vector() const {
    const std::size_t wanted = declared("vector", launch_.vectors, 0).meaning.parameters.size();
    if (const std::size_t given = x_.size() - 2; given != wanted) {
      reject([=] {
        return fmt::format("the vector work takes {}, and is given {}.",
                           counted(static_cast<Count>(wanted), "argument"), given);
      });
    }
  }

  void of_message() const {
    declared("queue", launch_.queues, 0);
    const Buffer& buffer = declared("buffer", launch_.buffers, 3);
    of_arrival(10);
    if (!launch_.pinned) {
      reject([] { return "only a pinned launch can send messages."; });
    }
    in_range("peer", x_[2], launch_.blocks());
    if (x_[8] <= 0 || x_[9] <= 0) {
      reject([] { return "the box of a message is empty."; });
    }
    in_buffer(buffer, x_[5], {x_[6], x_[7]}, {x_[8], x_[9]});
  }

  const Program& program_;
  const Launch& launch_;
  Operands x_;
};

}  // namespace

[[gnu::noinline, gnu::flatten]] void check_operands(const Program& program, const Launch& launch,
                                                    Verb verb, Operands operands,
                                                    const std::vector<Run>* runs) {
  OperandChecks(program, launch, operands).of(verb, runs);
}

bool is_always_in_range(const Program& program, const Launch& launch,
                        const Statement& instruction) {
  std::vector<Count> values;
  for (const Index& operand : instruction.operands) {
    // Of a vector's arguments only the number counts.
    if (!operand.constant() && (instruction.verb != Verb::Vector || values.size() < 2)) {
      return false;
    }
    values.push_back(operand.constant().value_or(0));
  }
  std::vector<std::int32_t> places(values.size());
  std::iota(places.begin(), places.end(), 0);
  try {
    check_operands(program, launch, instruction.verb, {values.data(), places}, nullptr);
  } catch (const OutOfRange&) {
    return false;
  }
  return instruction.body.empty();
}

}  // namespace tilesim
