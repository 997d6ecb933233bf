#pragma once

#include <map>

#include "sim/program/role_builder.hpp"
#include "sim/program/sequence.hpp"

// The numbers that a piece of code needs are noted as each kind of PE is taken through its steps.
// Each is then given the simplest expression that fits all its values.
namespace tilesim {

// The kinds of PE, which stand for the PEs themselves in all that follows.
struct KindOfPe {
  Index own;
  int count = 0;
};

// A number that some PEs have. For the others, any will do.
class NumberByPe {
 public:
  // In rising order of members.
  void set(int member, Count value);
  Index expression(const std::string& name, const KindOfPe& pes) const;

 private:
  std::vector<std::pair<int, Count>> changes_;
  std::optional<Count> slope_;
  bool is_line_ = true;
};

// The values of one number, by PE and visit. It is regular if on each PE it is a start plus
// multiples of the loops' rounds, and then no value is kept. Otherwise the values must be given a
// second time.
class NumberColumn {
 public:
  NumberColumn(std::string name, std::size_t loops) : name_(std::move(name)), strides_(loops) {}

  const std::string& name() const { return name_; }
  bool is_regular() const { return is_regular_; }
  Count least() const { return least_; }

  // `moved` is how far each loop has gone since the PE's first visit.
  void note(Count value, std::span<const Count> moved);
  void end_member(int member, std::span<const Count> first_rounds);
  void end_pass(const KindOfPe& pes);
  Index at(std::span<const Index> rounds, const Index& visit) const;

 private:
  using Shapes = std::map<std::vector<Count>, Count>;
  struct Stride {
    std::optional<Count> here;
    NumberByPe by_pe;
    Index expression;
  };

  void fit(Count value, std::span<const Count> moved);
  void tabulate(const KindOfPe& pes);

  std::string name_;
  Count least_ = kNoLimit;
  bool is_regular_ = true;
  bool lists_ = false;
  // On the PE that is being noted.
  std::optional<Count> first_;
  std::vector<Count> listed_;

  NumberByPe starts_;
  Index start_;
  std::vector<Stride> strides_;
  // Of an irregular one: the different lists of its values less the first, and each PE's.
  Shapes shapes_;
  std::vector<std::pair<int, Shapes::iterator>> shape_of_;
  Sequence by_visit_;
};

// A place in the steps, with the numbers that it needs at each visit.
class Site {
 public:
  // The same function lists a site's numbers whether they are being noted or written, always in
  // the same order. It gets back a constant, or a value that the role has named.
  class Numbers {
   public:
    Index operator()(std::string_view name, Count value) { return take(name, {}, value, false); }
    // What is written counts on `from` there.
    IndexPair operator()(std::string_view name, Offset at, const IndexPair& from = {}) {
      return {take(name, "_row", at.row, false, from.row),
              take(name, "_column", at.column, false, from.column)};
    }
    IndexPair operator()(std::string_view name, Extent size) {
      return {take(name, "_rows", size.rows, false), take(name, "_columns", size.columns, false)};
    }
    template <class Declaration>
    Chosen<Declaration> operator()(std::string_view name, Id<Declaration> id) {
      Index further = take(name, {}, id.index, true);
      return {{static_cast<std::uint16_t>(site_.columns_[next_ - 1].least())}, std::move(further)};
    }

   private:
    friend class Site;
    Numbers(Site& site, RoleBuilder* role, std::span<const Index> rounds)
        : site_(site), role_(role), rounds_(rounds) {}
    Index take(std::string_view name, std::string_view suffix, Count value, bool from_least,
               const Index& from = {});

    Site& site_;
    // Null while noting.
    RoleBuilder* role_;
    std::span<const Index> rounds_;
    std::size_t next_ = 0;
  };

  // PEs come in order, and so do each one's visits. `rounds` are those of the loops around it.
  Numbers visit(int member, std::span<const Count> rounds);
  // Returns whether every visit must be made once more. The second pass is the last.
  bool end_pass(const KindOfPe& pes);

  bool is_visited() const { return !columns_.empty(); }
  // Before a role's first line.
  void start(RoleBuilder& role) const { role.set(visits_, 0); }
  // Returns what `list` does, which must run at each visit.
  template <class List>
  auto write(RoleBuilder& role, std::span<const Index> rounds, const List& list) {
    Numbers numbers(*this, &role, rounds);
    auto listed = list(numbers);
    role.set(visits_, visits_ + 1);
    return listed;
  }

 private:
  void end_member();

  std::vector<NumberColumn> columns_;
  Variable visits_{"visit"};
  std::optional<int> member_;
  std::vector<Count> first_rounds_;
  std::vector<Count> moved_;
};

}  // namespace tilesim
