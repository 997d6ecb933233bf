#pragma once

#include <functional>
#include <set>

#include "sim/program/program.hpp"

namespace tilesim {

// A declaration, or one that lies `offset` further on, such as the barrier of a ring's slot.
template <class Declaration>
struct Chosen {
  Id<Declaration> first{};
  Index offset{};

  Chosen() = default;
  Chosen(Id<Declaration> id, Index further = 0) : first(id), offset(std::move(further)) {}
};

template <class Declaration>
Chosen<Declaration> operator+(Id<Declaration> first, const Index& offset) {
  return {first, offset};
}

struct IndexPair {
  Index row{};
  Index column{};
};

// These are the instructions of instruction.hpp, with expressions for their numbers.
struct CopyCall {
  Chosen<CopySpec> spec;
  Index matrix{};
  IndexPair in_tensor{};
  Index slot{};
  Chosen<Barrier> barrier{};
  IndexPair in_buffer{};
  Index ranks{};
  IndexPair limit{kNoLimit, kNoLimit};
};

struct MmaCall {
  Chosen<MmaSpec> spec;
  Index a_slot{};
  Index b_slot{};
  Index accumulate = 1;
  Index target_slot{};
  IndexPair in_a{};
  IndexPair in_b{};
  IndexPair live{kNoLimit, kNoLimit};
  Index live_depth = kNoLimit;
};

struct MessageCall {
  Chosen<QueueSpec> queue;
  Index peer;
  Chosen<Buffer> buffer;
  Index slot{};
  IndexPair in_buffer{};
  IndexPair box;
  Chosen<Barrier> barrier{};
};

// Writes a role, line by line. The functions that it is given are called once, there and then, to
// write what stands under a loop or a branch. A branch that is known never to run is left out.
class RoleBuilder {
 public:
  using Lines = std::function<void()>;
  using LoopBody = std::function<void(const Index&)>;

  RoleBuilder(std::string name, Count warps) : role_{std::move(name), warps} {}
  // Leaves out the values that no instruction depends on, and the loops and branches that are
  // then empty.
  Role finish() &&;

  // Names the value that an expression has now. Of a constant or a `let`, it is just that.
  Index let(const std::string& name, const Index& value);
  Variable variable(const std::string& name, const Index& value = 0);
  // `target` is a variable, or an element of an array.
  void set(const Index& target, const Index& value);

  // Counts up from `begin`, and stops before `end`. The bounds are worked out once.
  void loop(const std::string& counter, const Index& begin, const Index& end, const Index& stride,
            const LoopBody& body);
  void loop(const std::string& counter, const Index& rounds, const LoopBody& body) {
    loop(counter, 0, rounds, 1, body);
  }
  // See `Statement::is_on_demand`.
  void loop_on_demand(const std::string& counter, const Index& first, const Index& end,
                      const Index& clusters, const LoopBody& body);
  void loop_while(const Index& condition, const Lines& body);
  void branch(const Index& condition, const Lines& then, const Lines& otherwise = {});
  // Ends the role.
  void leave() { add({Verb::Return}); }
  // Gives the lines a source, for messages and for the text.
  void label(const std::string& source, const Lines& lines);

  void copy(const CopyCall& call);
  // A copy of whatever `runs` lists with `run`, in place of a box. The rest of the buffer's box
  // loads as zeros.
  void gather(const CopyCall& call, const Lines& runs);
  // `length` adjacent elements from `address` in the tensor, at `to` in the box, row by row.
  void run(const Index& address, const Index& length, const Index& to);
  void multiply(const MmaCall& call);
  void wait_for_mmas(const Index& pending = 0) { add({Verb::WaitMmas, {pending}}); }
  // One argument for each parameter of its formula. Without an id, it does nothing.
  void vector(const Chosen<VectorSpec>& spec, const std::vector<Index>& arguments = {});
  void arrive(const Chosen<Barrier>& barrier, const Index& ranks = 0);
  void wait(const Chosen<Barrier>& barrier, const Index& phases = 1);
  void fence() { add({Verb::Fence}); }
  void set_lock(const Index& lock) { add({Verb::SetLock, {lock}}); }
  void wait_for_lock(const Index& lock) { add({Verb::WaitLock, {lock}}); }
  void send(const MessageCall& call) { message(Verb::Send, call); }
  void receive(const MessageCall& call) { message(Verb::Receive, call); }
  // Returns what the word held before.
  Variable update(const std::string& name, AtomicKind kind, const Index& word, const Index& value);

 private:
  void add(Statement statement);
  std::vector<Statement> written(const Lines& lines);
  void message(Verb verb, const MessageCall& call);

  Role role_;
  std::string source_;
  std::set<std::shared_ptr<const Storage>> lets_;
};

// A position in a ring of buffer slots, each with its own barrier.
struct RingPlace {
  Index slot;
  // How many times this slot has been used before.
  Index uses;

  RingPlace(const Index& position, Count slots) : slot(position % slots), uses(position / slots) {}
};

}  // namespace tilesim
