#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "sim/base/syntax.hpp"
#include "sim/base/text.hpp"
#include "sim/program/text/role_text.hpp"
#include "sim/program/text/text.hpp"

namespace tilesim {
namespace {

std::string name_or_text(const std::string& text) {
  const bool is_number = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
  return is_number || is_identifier(text) ? text : as_quoted(text);
}

// The formula and its parameters, with the text's names for buffers. Its own names keep clear of
// those.
Meaning with_buffer_names(const Meaning& meaning, const Names& buffers) {
  const std::string& formula = meaning.formula;
  const auto renamed = [&](const std::string& word) {
    const auto alias =
        std::ranges::find_if(meaning.buffers, [&](const auto& one) { return one.first == word; });
    if (alias != meaning.buffers.end()) {
      return buffers[alias->second.index];
    }
    return !buffers.find(word) ? word : identifier_like(word, [&](const std::string& name) {
      return buffers.find(name) || formula.find(name) != std::string::npos;
    });
  };
  const auto is_in_word = [](unsigned char one) { return std::isalnum(one) != 0 || one == '_'; };
  Meaning result;
  for (auto begin = formula.begin(); begin != formula.end();) {
    const auto end = std::max(std::find_if_not(begin, formula.end(), is_in_word), begin + 1);
    const bool is_name = (end == formula.end() || *end != '(') && !result.formula.ends_with('.');
    result.formula += is_name ? renamed({begin, end}) : std::string(begin, end);
    begin = end;
  }
  std::ranges::transform(meaning.parameters, std::back_inserter(result.parameters), renamed);
  return result;
}

class TilesPrinter {
 public:
  TilesPrinter(const Program& program, LineWriter& out) : program_(program), out_(out) {}

  void print() {
    const LaunchNames none{tensors_};
    add(0, "program",
        ProgramLine{program_.useful_flops, program_.compute_dtype, program_.chunks_a_piece}, none);
    for (const std::string& note : program_.notes) {
      out_.add(0, "note " + as_quoted(note));
    }
    for (const Tensor& tensor : program_.tensors) {
      add(0, "tensor " + tensors_.add_like(tensor.name) + ":", tensor, none);
    }
    for (const Launch& launch : program_.launches) {
      for (const Role& role : launch.roles) {
        for_each_statement(role.body, [&](const Statement& one) { print_tables(one); });
      }
    }
    for (const Launch& launch : program_.launches) {
      print(launch);
    }
  }

 private:
  template <class Declaration>
  void add(int depth, const std::string& head, Declaration declaration, const LaunchNames& names) {
    auto others = usual<Declaration>();
    const auto items = print_fields(fields_of(declaration, names), fields_of(others, names));
    out_.add(depth, items.empty() ? head.substr(0, head.size() - 1) : head, items);
  }

  void print_table(const Storage& table) {
    const auto same = std::ranges::find_if(tables_, [&](const auto& known) {
      return known.first->name == table.name && known.first->entries == table.entries;
    });
    if (same != tables_.end()) {
      tables_.emplace(&table, same->second);
      return;
    }
    tables_[&table] = table_names_.add_like(table.name);
    std::vector<std::string> entries;
    std::ranges::transform(table.entries, std::back_inserter(entries),
                           [](Count entry) { return std::to_string(entry); });
    out_.add(0, "table " + tables_[&table] + ":", entries);
  }

  void print_tables(const Statement& statement) {
    for (const Index& operand : statement.operands) {
      for_each_storage(operand, [&](const auto& storage) {
        if (storage->kind == Storage::Kind::Table && !tables_.contains(storage.get())) {
          print_table(*storage);
        }
      });
    }
  }

  static LaunchLine line_of(const Launch& launch) {
    const Footprint& footprint = launch.footprint;
    LaunchLine line{
        launch.clusters,
        launch.cluster_size,
        footprint.registers,
        footprint.spills,
        footprint.warps == launch.warps_of_roles() ? std::nullopt : std::optional(footprint.warps),
        (footprint.scratchpad - launch.room_of_buffers()).count(),
        launch.pinned,
        {},
        launch.host_writes,
        launch.host_reads};
    const Count groups = launch.shares.groups();
    for (Count group = 0; groups > 1 && group < groups; ++group) {
      line.shares[static_cast<std::size_t>(launch.shared_among) - 1].push_back(
          launch.shares.of(group).size());
    }
    return line;
  }

  void print_storage(const Launch& launch, LaunchNames& names) {
    for (const Buffer& buffer : launch.buffers) {
      add(1, "buffer " + names.buffers.add_like(buffer.name) + ":", buffer, names);
    }
    while (names.barriers.size() < launch.barriers.size()) {
      const Barrier& first = launch.barriers[{static_cast<std::uint16_t>(names.barriers.size())}];
      const std::string name =
          first.name.substr(0, first.ring_slots > 0 ? first.name.rfind('[') : std::string::npos);
      const auto slots = static_cast<std::size_t>(std::max(first.ring_slots, 1));
      add(1, "barrier " + names.barriers.add_like(name, slots) + ":", first, names);
    }
    for (const QueueSpec& queue : launch.queues) {
      const std::optional<QueueShape>& shape = queue.shape;
      add(1, "queue " + names.queues.add_like(queue.name) + ":",
          shape ? QueueLine{queue, shape->slots, shape->slot, shape->home} : QueueLine{queue},
          names);
    }
  }

  void print_work(const Launch& launch, LaunchNames& names) {
    for (const CopySpec& copy : launch.copies) {
      const std::string name =
          fmt::format("{}_{}", copy.kind == CopyKind::Atomic ? "update" : name_of(copy.kind),
                      tensors_[copy.tensor.index]);
      add(1, "copy " + names.copies.add_like(name) + ":", copy, names);
    }
    for (const MmaSpec& mma : launch.mmas) {
      const std::string name = "into_" + names.buffers[mma.target.index];
      add(1, "mma " + names.mmas.add_like(name) + ":", mma, names);
    }
    for (const VectorSpec& vector : launch.vectors) {
      add(1, "vector " + names.vectors.add_like(vector.name.empty() ? "work" : vector.name) + ":",
          vector, names);
    }
  }

  void print(Launch launch) {
    LaunchNames names{tensors_};
    out_.add_blank();
    add(0, "launch " + name_or_text(launch.name) + ":", line_of(launch), names);
    print_storage(launch, names);
    for (VectorId id{0}; id.index < launch.vectors.size(); id = id + 1) {
      launch.vectors[id].meaning = with_buffer_names(launch.vectors[id].meaning, names.buffers);
    }
    print_work(launch, names);
    for (const Role& role : launch.roles) {
      out_.add_blank();
      add(1, "role " + name_or_text(role.name) + ":", Role{.warps = role.warps}, names);
      print_role(role, launch, names, tables_, out_);
    }
  }

  const Program& program_;
  LineWriter& out_;
  Names tensors_;
  Names table_names_;
  StorageNames tables_;
};

}  // namespace

std::string checksum_of(std::span<const Line> lines) {
  std::uint64_t problem = 0;
  std::uint64_t whole = 0;
  for (const Line& line : lines) {
    const std::string_view word = line.word();
    problem = word == "computes" || word == "tensor" ? checksum_of(line, problem) : problem;
    whole = word != "workload" && word != "note" ? checksum_of(line, whole) : whole;
  }
  return fmt::format("{:08x}{:08x}", problem >> 32, whole >> 32);
}

std::string print_tiles(const Program& program, const Settings& workload, const Settings& computes,
                        const std::vector<std::string>& remarks) {
  LineWriter out;
  for (const std::string& remark : remarks) {
    out.add(0, "# " + printable(remark));
  }
  for (const auto& [word, settings] :
       {std::pair{"workload", &workload}, std::pair{"computes", &computes}}) {
    std::vector<std::string> keys;
    keys.reserve(settings->values.size());
    for (const auto& [key, setting] : settings->values) {
      keys.push_back(key + "=" + name_or_text(setting.text));
    }
    if (!keys.empty()) {
      out.add(0, word, keys);
    }
  }
  TilesPrinter(program, out).print();
  return fmt::format("tiles {}\n{}end {}\n", kTilesFormat, out.text(),
                     checksum_of(lines_of(out.text(), "")));
}

}  // namespace tilesim
