#include "sim/program/repeats/outline.hpp"

#include "sim/base/hash.hpp"
#include "sim/program/repeats/dry_run.hpp"

namespace tilesim {
namespace {

std::uint64_t weight_of(std::uint64_t key) {
  const std::uint64_t once = hashed(key + 1, 64);
  const std::uint64_t twice = hashed(once ^ once >> 29, 64);
  return (twice ^ twice >> 32) | 1;
}

class Digest {
 public:
  enum class Part : std::uint8_t { Instruction, Loop, Comparison, Register };

  std::uint64_t value() const { return value_; }

  void add(Part part, std::size_t place, std::initializer_list<Count> numbers) {
    std::uint64_t weight = place << 2 | static_cast<std::uint64_t>(part);
    for (const Count number : numbers) {
      weight = weight_of(weight);
      value_ += weight * static_cast<std::uint64_t>(number);
    }
  }

  void add(const LaunchCode& code, const Instruction& instruction, std::size_t position) {
    const auto note = [&](auto... numbers) {
      add(Part::Instruction, position, {1, static_cast<Count>(numbers)...});
    };
    if (const auto* copy = std::get_if<Copy>(&instruction); copy && copy->runs != nullptr) {
      // A gather's addresses follow no pattern, so they are noise to whoever samples it.
      Count elements = 0;
      for (const Run& run : **copy->runs) {
        elements += run.length;
      }
      note(copy->spec.index, (*copy->runs)->size(), elements);
    } else if (copy != nullptr) {
      const CopySpec& spec = code.launch().copies[copy->spec];
      const Extent inside = clipped(*copy, spec, code.program().tensors[spec.tensor]);
      note(copy->spec.index, copy->matrix, copy->in_tensor.row, copy->in_tensor.column, inside.rows,
           inside.columns, copy->ranks);
    } else if (const auto* mma = std::get_if<Mma>(&instruction)) {
      const MmaSpec& spec = code.launch().mmas[mma->spec];
      note(mma->spec.index, std::min(mma->live.rows, spec.m), std::min(mma->live.columns, spec.n),
           std::min(mma->live_depth, spec.k));
    } else if (const auto* vector = std::get_if<Vector>(&instruction)) {
      note(vector->spec.index);
    } else if (const auto* wait = std::get_if<WaitLock>(&instruction)) {
      note(wait->lock);
    } else {
      note();
    }
  }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace

std::optional<Outline> joint_outline(
    std::size_t parts, const std::function<std::optional<Outline>(std::size_t)>& of_part) {
  Outline whole;
  for (std::size_t part = 0; part < parts; ++part) {
    const std::optional<Outline> own = of_part(part);
    if (!own) {
      return std::nullopt;
    }
    whole.digest += own->digest * weight_of(part);
    whole.inner_rounds += own->inner_rounds;
    whole.locks_set.insert(whole.locks_set.end(), own->locks_set.begin(), own->locks_set.end());
    whole.effort += own->effort;
  }
  return whole;
}

std::optional<Outline> outline_of(const LaunchFlow& flow, std::size_t role, Cursor cursor,
                                  const RoleCode::Loop* loop) {
  const RoleFlow& own = flow.roles()[role];
  const BodyFlow& item = loop == nullptr ? own.whole() : own.of(*loop);
  Outline outline;
  Digest digest;
  const DryRun dry{.loop = loop,
                   .on_instruction =
                       [&](const Instruction& instruction, std::size_t position) {
                         ++outline.effort;
                         if (const auto* set = std::get_if<SetLock>(&instruction)) {
                           outline.locks_set.push_back(set->lock);
                         }
                         digest.add(flow.code(), instruction, position);
                       },
                   .on_inner_loop =
                       [&](const RoleCode::Loop& inner, Count rounds) {
                         outline.inner_rounds += rounds;
                         digest.add(Digest::Part::Loop, own.place_of(inner), {rounds});
                       },
                   .on_end =
                       [&](const Cursor& end) {
                         for (const auto* registers : {&item.carried, &item.remainders}) {
                           for (const RoleCode::Register place : *registers) {
                             digest.add(Digest::Part::Register, static_cast<std::size_t>(place),
                                        {end.at(place)});
                           }
                         }
                         // A test for one number is passed by on the way, and its sign shows that
                         // ever after.
                         for (std::size_t place = 0; place < item.compared.size(); ++place) {
                           const auto [a, b] = item.compared[place];
                           digest.add(
                               Digest::Part::Comparison, place,
                               {end.at(a) < end.at(b) ? 1 : 0, end.at(a) == end.at(b) ? 1 : 0});
                         }
                       }};
  if (!dry.run(own, std::move(cursor))) {
    return std::nullopt;
  }
  outline.digest = digest.value();
  return outline;
}

std::optional<Outline> outline_of(const LaunchFlow& flow, Count cluster) {
  const std::size_t roles = flow.roles().size();
  const auto ranks = static_cast<std::size_t>(flow.code().launch().cluster_size);
  return joint_outline(ranks * roles, [&](std::size_t part) {
    const std::size_t role = part % roles;
    const BlockIndex block{cluster, static_cast<int>(part / roles)};
    return outline_of(flow, role, Cursor(flow.code(), role, block), nullptr);
  });
}

}  // namespace tilesim
