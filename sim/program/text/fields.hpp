#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sim/program/program.hpp"
#include "sim/program/text/lines.hpp"

namespace tilesim {

// What the text calls the declarations of one kind, in order.
class Names {
 public:
  // The rest of a ring's barriers have no names.
  void add(const std::string& name, std::size_t count = 1);
  // Adds a name that is like `wanted`, is fit for an expression, and is not taken.
  const std::string& add_like(const std::string& wanted, std::size_t count = 1);

  std::size_t size() const { return names_.size(); }
  const std::string& operator[](std::size_t index) const { return names_[index]; }
  std::optional<std::uint16_t> find(std::string_view name) const;
  // Throws InputError if there is none.
  std::uint16_t index_of(std::string_view name, const Line& line) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::uint16_t, std::less<>> indices_;
};

// `wanted` as an identifier, with a number after it if `is_taken` says so.
std::string identifier_like(const std::string& wanted,
                            const std::function<bool(const std::string&)>& is_taken);

struct LaunchNames {
  const Names& tensors;
  Names buffers{};
  Names barriers{};
  Names copies{};
  Names mmas{};
  Names vectors{};
  Names queues{};

  const Names& of(OperandGroup::Kind kind) const;
};

// One key of a declaration, bound to its value.
struct TextField {
  std::string_view key;
  bool is_required;
  // Empty for a value that is absent.
  std::function<std::string()> write;
  std::function<bool(std::string_view)> read;
  // What it may be, for messages.
  std::function<std::string()> allowed;
};
using TextFields = std::vector<TextField>;

// What the text says of a launch, a queue or the program, where that is not just their fields.
struct LaunchLine {
  Count clusters = 0;
  int cluster_size = 1;
  Count registers = 0;
  Count spills = 0;
  std::optional<Count> warps{};
  Count extra_scratchpad = 0;
  bool pinned = false;
  // By SIP, by cube and by PE.
  std::array<std::vector<Count>, 3> shares{};
  std::vector<TensorId> host_writes{};
  std::vector<TensorId> host_reads{};
};

struct QueueLine {
  QueueSpec spec{};
  std::optional<Count> slots{};
  std::optional<Bytes> slot{};
  std::optional<Home> home{};
};

struct ProgramLine {
  std::optional<Count> useful_flops{};
  std::optional<Dtype> dtype{};
  Count chunks_a_piece = 1;
};

TextFields fields_of(ProgramLine& program, const LaunchNames& names);
TextFields fields_of(Tensor& tensor, const LaunchNames& names);
TextFields fields_of(LaunchLine& launch, const LaunchNames& names);
TextFields fields_of(Buffer& buffer, const LaunchNames& names);
TextFields fields_of(Barrier& barrier, const LaunchNames& names);
TextFields fields_of(CopySpec& copy, const LaunchNames& names);
TextFields fields_of(MmaSpec& mma, const LaunchNames& names);
TextFields fields_of(VectorSpec& vector, const LaunchNames& names);
TextFields fields_of(QueueLine& queue, const LaunchNames& names);
TextFields fields_of(Role& role, const LaunchNames& names);

// `key=value` for each field that is required, or differs from the usual one.
std::vector<std::string> print_fields(const TextFields& fields, const TextFields& usual);
// Throws InputError.
void read_fields(std::string_view text, const TextFields& fields, const Line& line);

// What the text takes a declaration's fields to be unless it gives them.
template <class Declaration>
Declaration usual() {
  Declaration declaration{};
  if constexpr (std::is_same_v<Declaration, Tensor>) {
    declaration.contents = Contents::Input;
  }
  return declaration;
}

}  // namespace tilesim
