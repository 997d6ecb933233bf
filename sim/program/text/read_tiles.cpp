#include <fmt/core.h>

#include <algorithm>

#include "sim/base/syntax.hpp"
#include "sim/base/text.hpp"
#include "sim/program/facts.hpp"
#include "sim/program/meaning.hpp"
#include "sim/program/tensor_memory.hpp"
#include "sim/program/text/role_text.hpp"
#include "sim/program/text/text.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostDeclarations = 65'000;
constexpr std::size_t kMostRoles = 64;
constexpr std::size_t kChecksumDigits = 16;
// These keep sizes in bits, and an MMA's FLOPs, within 64 bits.
constexpr double kMostElements = 0x1p52;
constexpr double kMostBufferElements = 0x1p38;
constexpr double kMostGranulesOfBox = 0x1p20;

// `word name: key=value, ...`
struct Declared {
  std::string name;
  std::string_view fields;

  explicit Declared(const Line& line) {
    const std::string_view rest = line.rest();
    const std::size_t colon = std::min(find_outside(rest, ":"), rest.size());
    const std::string_view written = trimmed(rest.substr(0, colon));
    const bool is_text = line.word() == "launch" || line.word() == "role";
    name = (is_text ? unquoted(written) : std::nullopt).value_or(std::string(written));
    if (name == written && (!is_identifier(name) || name == "inf")) {
      line.fail(fmt::format("write '{} name: ...', with a name of letters, digits and underscores.",
                            line.word()));
    }
    fields = rest.substr(std::min(colon + 1, rest.size()));
  }
};

template <class Declaration>
Declaration read_as(std::string_view fields, const LaunchNames& names, const Line& line) {
  auto declaration = usual<Declaration>();
  read_fields(fields, fields_of(declaration, names), line);
  return declaration;
}

void add_name(Names& names, const std::string& name, const Line& line, std::size_t count = 1) {
  if (names.find(name)) {
    line.fail(fmt::format("there is a {} {} already.", line.word(), name));
  }
  if (names.size() + count > kMostDeclarations) {
    line.fail(fmt::format("there are more of these than the limit of {}.", kMostDeclarations));
  }
  names.add(name, count);
}

void check_word(const Line& line, const std::vector<std::string>& words, std::string_view opens) {
  if (std::ranges::count(words, line.word()) == 0) {
    fail_text(line.origin, line.text, unknown_name(std::string(line.word()), words));
  }
  if (line.word() != opens && !line.under.empty()) {
    line.under.front().fail(fmt::format("nothing is indented under a {}.", line.word()));
  }
}

double elements_of(Extent extent, Count copies) {
  return real(extent.rows) * real(extent.columns) * real(copies);
}

class LaunchReader {
 public:
  LaunchReader(const Program& program, const Names& tensors, const NamedStorages& tables)
      : program_(program), tables_(tables), names_{tensors} {}

  Launch read(const Line& head) && {
    const Declared declared(head);
    const auto line = read_as<LaunchLine>(declared.fields, names_, head);
    launch_ = {.name = declared.name,
               .clusters = line.clusters,
               .cluster_size = line.cluster_size,
               .pinned = line.pinned,
               .host_writes = line.host_writes,
               .host_reads = line.host_reads};
    read_shares(line, head);
    for (const Line& inner : head.under) {
      read_declaration(inner);
    }
    launch_.footprint = {launch_.room_of_buffers() + Bytes(line.extra_scratchpad),
                         line.warps.value_or(launch_.warps_of_roles()), line.registers,
                         line.spills};
    launch_.footprint.tensor_memory = tensor_memory_of(launch_);
    if (line.cluster_size % 2 != 0 && std::ranges::any_of(launch_.buffers, &Buffer::paired)) {
      head.fail("a launch with a paired buffer needs an even cluster_size.");
    }
    if (launch_.roles.empty() || launch_.roles.size() > kMostRoles) {
      head.fail(fmt::format("a launch has from 1 to {} roles under it.", kMostRoles));
    }
    if (launch_.footprint.scratchpad < Bytes(0)) {
      head.fail("extra_scratchpad takes away more than its buffers have.");
    }
    if (line.pinned && line.cluster_size > 1) {
      head.fail("a pinned launch has no clusters of several blocks.");
    }
    return std::move(launch_);
  }

 private:
  void read_shares(const LaunchLine& line, const Line& head) {
    for (const Level level : {Level::Sip, Level::Cube, Level::Pe}) {
      const std::vector<Count>& shares = line.shares[static_cast<std::size_t>(level) - 1];
      if (shares.empty()) {
        continue;
      }
      if (line.pinned || launch_.shares.groups() > 0) {
        head.fail("a launch has only one of pinned, by_sip, by_cube and by_pe.");
      }
      launch_.shared_among = level;
      for (const Count share : shares) {
        launch_.shares.add(share);
      }
      if (launch_.shares.total() != line.clusters) {
        head.fail(fmt::format("by_{} must add up to clusters.", name_of(level)));
      }
      if (level == Level::Pe && line.cluster_size > 1) {
        head.fail("a cluster of several blocks does not fit one PE. Use by_cube.");
      }
    }
  }

  void read_declaration(const Line& line) {
    check_word(line, {"buffer", "barrier", "copy", "mma", "vector", "queue", "role"}, "role");
    const std::string_view word = line.word();
    const Declared declared(line);
    if (word == "role") {
      launch_.roles.push_back({.name = declared.name,
                               .warps = read_as<Role>(declared.fields, names_, line).warps,
                               .body = read_role(line, launch_, names_, tables_)});
    } else if (word == "buffer") {
      add(read_as<Buffer>(declared.fields, names_, line), declared.name, line);
    } else if (word == "barrier") {
      add(read_as<Barrier>(declared.fields, names_, line), declared.name, line);
    } else if (word == "copy") {
      add(read_as<CopySpec>(declared.fields, names_, line), declared.name, line);
    } else if (word == "mma") {
      add(read_as<MmaSpec>(declared.fields, names_, line), declared.name, line);
    } else if (word == "vector") {
      add(read_as<VectorSpec>(declared.fields, names_, line), declared.name, line);
    } else {
      add(read_as<QueueLine>(declared.fields, names_, line), declared.name, line);
    }
  }

  void add(Buffer buffer, const std::string& name, const Line& line) {
    if (elements_of(buffer.extent, buffer.slots) > kMostBufferElements) {
      line.fail("it has more elements than the limit of 2^38.");
    }
    add_name(names_.buffers, buffer.name = name, line);
    launch_.buffers.add(std::move(buffer));
  }

  void add(Barrier barrier, const std::string& name, const Line& line) {
    add_name(names_.barriers, barrier.name = name, line,
             static_cast<std::size_t>(std::max(barrier.ring_slots, 1)));
    if (barrier.ring_slots > 0) {
      launch_.add_barriers(barrier, barrier.ring_slots);
    } else {
      launch_.barriers.add(std::move(barrier));
    }
  }

  void add(const CopySpec& copy, const std::string& name, const Line& line) {
    const Buffer& buffer = launch_.buffers[copy.buffer];
    const Extent granule = program_.tensors[copy.tensor].granule;
    if (copy.box.rows > buffer.extent.rows || copy.box.columns > buffer.extent.columns) {
      line.fail(fmt::format("the box is larger than the buffer {}, which is {}x{}.", buffer.name,
                            buffer.extent.rows, buffer.extent.columns));
    }
    if (elements_of(copy.box, 1) > kMostGranulesOfBox * elements_of(granule, 1)) {
      line.fail("the box is more than 2^20 granules of its tensor. Give the tensor a larger one.");
    }
    add_name(names_.copies, name, line);
    launch_.copies.add(copy);
  }

  void add(const MmaSpec& mma, const std::string& name, const Line& line) {
    if (elements_of({mma.m, mma.n}, mma.k) > kMostElements) {
      line.fail("m times n times k is past the limit of 2^52.");
    }
    add_name(names_.mmas, name, line);
    launch_.mmas.add(mma);
  }

  void add(VectorSpec vector, const std::string& name, const Line& line) {
    Meaning& meaning = vector.meaning;
    for (BufferId id{0}; id.index < launch_.buffers.size() && !meaning.formula.empty();
         id = id + 1) {
      if (meaning.formula.find(names_.buffers[id.index]) != std::string::npos) {
        meaning.buffers.emplace_back(names_.buffers[id.index], id);
      }
    }
    const ParsedMeaning checked(meaning, launch_.buffers, line.origin);
    add_name(names_.vectors, vector.name = name, line);
    launch_.vectors.add(std::move(vector));
  }

  void add(QueueLine queue, const std::string& name, const Line& line) {
    if (queue.slots && queue.slot && queue.home) {
      queue.spec.shape = {*queue.slots, *queue.slot, *queue.home};
    } else if (queue.slots || queue.slot || queue.home) {
      line.fail("give all of slots, slot and home, or none.");
    }
    add_name(names_.queues, queue.spec.name = name, line);
    launch_.queues.add(std::move(queue.spec));
  }

  const Program& program_;
  const NamedStorages& tables_;
  LaunchNames names_;
  Launch launch_;
};

class TilesReader {
 public:
  explicit TilesReader(const std::string& path) {
    file_.workload.origin = file_.computes.origin = path;
  }

  TilesFile read(const std::vector<Line>& lines) && {
    check_frame(lines);
    const std::span<const Line> inner = std::span(lines).subspan(1, lines.size() - 2);
    for (const Line& line : inner) {
      read_line(line);
    }
    if (file_.program.launches.empty()) {
      lines.back().fail("the program has no launch.");
    }
    const std::string_view stated = lines.back().rest();
    const std::string checksum = checksum_of(inner);
    if (!stated.starts_with(checksum.substr(0, kChecksumDigits / 2))) {
      file_.computes = {};
    }
    settle(!stated.empty(), stated == checksum);
    return std::move(file_);
  }

 private:
  void check_frame(const std::vector<Line>& lines) const {
    const Line none{"", file_.workload.origin};
    const Line& first = lines.empty() ? none : lines.front();
    if (first.word() != "tiles" || !first.under.empty()) {
      first.fail(fmt::format("a tile program starts with the line 'tiles {}'.", kTilesFormat));
    }
    if (first.rest() != std::to_string(kTilesFormat)) {
      fail_text(first.origin, first.text,
                fmt::format("is not format {}, which this tilesim reads. Use a newer one.",
                            kTilesFormat));
    }
    const Line& last = lines.back();
    if (last.word() != "end" || !last.under.empty() ||
        (!last.rest().empty() && last.rest().size() != kChecksumDigits)) {
      none.fail("its last line is not 'end', so it may have been cut short. Write it again.");
    }
  }

  void read_line(const Line& line) {
    check_word(line, {"workload", "computes", "program", "note", "tensor", "table", "launch"},
               "launch");
    const std::string_view word = line.word();
    Program& program = file_.program;
    if (word == "workload" || word == "computes") {
      read_keys(line, word == "workload" ? file_.workload : file_.computes);
    } else if (word == "program") {
      read_fields(line.rest(), fields_of(stated_, {tensors_}), line);
    } else if (word == "note") {
      const std::optional<std::string> note = unquoted(line.rest());
      program.notes.push_back(note ? *note : (line.fail("a note is text in quotes."), ""));
    } else if (word == "tensor") {
      read_tensor(line);
    } else if (word == "table") {
      read_table(line);
    } else {
      program.launches.push_back(LaunchReader(program, tensors_, tables_).read(line));
      file_.launch_origins.push_back(line.origin);
    }
  }

  static void read_keys(const Line& line, Settings& settings) {
    for (const std::string_view item : comma_items(line.rest())) {
      const auto [key, value] = key_and_value(item);
      const Setting setting{unquoted(value).value_or(std::string(value)), line.origin};
      if (key.empty() || !settings.values.emplace(key, setting).second) {
        fail_text(line.origin, item, key.empty() ? "is not key=value." : "is given twice.");
      }
    }
  }

  void read_tensor(const Line& line) {
    const Declared declared(line);
    auto tensor = read_as<Tensor>(declared.fields, {tensors_}, line);
    const auto is_outside = [&](Extent one) {
      return one.rows > tensor.extent.rows || one.columns > tensor.extent.columns;
    };
    if (elements_of(tensor.extent, tensor.batch) > kMostElements) {
      line.fail("it has more elements than the limit of 2^52.");
    }
    if (tensor.batch % std::max<Count>(std::ssize(tensor.ragged), 1) != 0 ||
        std::ranges::any_of(tensor.ragged, is_outside)) {
      line.fail("the ragged extents must lie within extent, and their number must divide batch.");
    }
    add_name(tensors_, tensor.name = declared.name, line);
    file_.program.tensors.add(std::move(tensor));
  }

  void read_table(const Line& line) {
    const Declared declared(line);
    std::vector<Count> entries;
    for (const std::string_view item : comma_items(declared.fields)) {
      if (!read_number(item, entries.emplace_back())) {
        fail_text(line.origin, item, "is not a whole number of 64 bits.");
      }
    }
    if (declared.name == "cluster" || declared.name == "rank" ||
        !tables_.emplace(declared.name, make_table(declared.name, std::move(entries))).second) {
      line.fail(fmt::format("the name {} is taken.", declared.name));
    }
  }

  // What `lower` said of the program's work holds only while nobody has changed it.
  void settle(bool was_lowered, bool is_unchanged) {
    Program& program = file_.program;
    program.is_checked = true;
    program.chunks_a_piece = stated_.chunks_a_piece;
    std::optional<Dtype> dtype = stated_.dtype;
    for (const Launch& launch : program.launches) {
      dtype = dtype || launch.mmas.size() == 0 ? dtype : launch.mmas.begin()->dtype;
    }
    program.compute_dtype = dtype.value_or(Dtype::F16);
    count_work(program);
    const auto counted = static_cast<Count>(std::min(program.padded_flops, 0x1p62));
    program.useful_flops =
        was_lowered && !is_unchanged ? counted : stated_.useful_flops.value_or(counted);
  }

  TilesFile file_;
  ProgramLine stated_;
  Names tensors_;
  NamedStorages tables_;
};

}  // namespace

TilesFile read_tiles(std::string_view text, const std::string& path) {
  return TilesReader(path).read(lines_of(text, path));
}

}  // namespace tilesim
