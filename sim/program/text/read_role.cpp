#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/base/parameters.hpp"
#include "sim/base/syntax.hpp"
#include "sim/program/text/role_text.hpp"

namespace tilesim {
namespace {

constexpr Count kMostStatements = 50'000;
// Of all a role's arrays together.
constexpr Count kMostArrayElements = 65'536;

// Of `name` or `name[subscript]`.
std::pair<std::string_view, std::string_view> name_and_subscript(std::string_view text) {
  const std::size_t open = text.find('[');
  if (open == std::string_view::npos || !text.ends_with(']')) {
    return {text, {}};
  }
  return {trimmed(text.substr(0, open)), text.substr(open + 1, text.size() - open - 2)};
}

class RoleReader {
 public:
  RoleReader(const Launch& launch, const LaunchNames& declared, NamedStorages tables)
      : launch_(launch), declared_(declared), known_(std::move(tables)) {
    for (const Index& built_in : {cluster_index(), rank_index()}) {
      known_[built_in.node().storage->name] = built_in.node().storage;
      fixed_.insert(built_in.node().storage.get());
    }
  }

  std::vector<Statement> read_block(const Line& head) {
    ++depth_;
    const std::size_t outside = locals_.size();
    std::vector<Statement> block;
    bool follows_if = false;
    for (const Line& line : head.under) {
      if (++statements_ > kMostStatements) {
        line.fail(fmt::format("the role has more statements than the limit of {}. Use loops.",
                              with_commas(kMostStatements)));
      }
      const std::size_t before = block.size();
      if (line.word() == "else" && line.rest() == ":") {
        if (!follows_if) {
          line.fail("this 'else' follows no 'if'.");
        }
        block.back().otherwise = read_block(line);
      } else {
        read_line(line, block);
      }
      follows_if = block.size() > before && block.back().verb == Verb::If;
    }
    forget_since(outside);
    --depth_;
    return block;
  }

 private:
  Index index(std::string_view text, const Line& line) const {
    return read_index(text, known_, line);
  }

  Statement statement(Verb verb, const Line& line) const {
    return {.verb = verb, .source = source_, .origin = line.origin};
  }

  std::shared_ptr<const Storage> declare(Storage storage, const Line& line) {
    if (!is_identifier(storage.name) || storage.name == "inf" || known_.contains(storage.name)) {
      fail_text(line.origin, storage.name,
                known_.contains(storage.name)
                    ? "is declared already. Use another name, or assign to it without 'let'."
                    : "is no name for a variable.");
    }
    locals_.push_back(storage.name);
    return known_[locals_.back()] = std::make_shared<const Storage>(std::move(storage));
  }

  void forget_since(std::size_t outside) {
    for (; locals_.size() > outside; locals_.pop_back()) {
      known_.erase(locals_.back());
    }
  }

  void read_line(const Line& line, std::vector<Statement>& block) {
    const std::string_view word = line.word();
    const bool opens = line.text.ends_with(':');
    const std::string_view rest =
        trimmed(line.rest().substr(0, line.rest().size() - (opens ? 1 : 0)));
    const bool assigns = rest.starts_with('=') || rest.starts_with('[') || word == "let";
    const bool steers = !assigns && (word == "for" || word == "while" || word == "if");
    if (opens ? !steers && word != "copy" : steers || !line.under.empty()) {
      line.fail(
          "only 'for', 'while', 'if', 'else' and a gathered copy have lines under them, and "
          "each ends with ':'.");
    }
    if (assigns) {
      block.push_back(read_assignment(word == "let" ? rest : line.text, word == "let", line));
    } else if (word == "for") {
      block.push_back(read_for(rest, line));
    } else if (steers) {
      block.push_back(statement(word == "if" ? Verb::If : Verb::While, line));
      block.back().operands = {index(rest, line)};
      block.back().body = read_block(line);
    } else if (word == "source") {
      const std::optional<std::string> source = unquoted(rest);
      source_ = source ? *source : (line.fail("a source is text in quotes."), "");
    } else if (word == "array") {
      read_array(rest, line);
    } else if (word == "return" && rest.empty() && !in_copy_) {
      block.push_back(statement(Verb::Return, line));
    } else {
      block.push_back(read_instruction(word, rest, line));
    }
  }

  void read_array(std::string_view text, const Line& line) {
    const auto [name, subscript] = name_and_subscript(text);
    const Count size = subscript.empty() ? 0 : index(subscript, line).constant().value_or(0);
    if (depth_ > 1 || size < 1 || size > kMostArrayElements - array_elements_) {
      line.fail(
          fmt::format("write 'array name[size]' directly under the role. Its arrays can have "
                      "{} elements together.",
                      with_commas(kMostArrayElements)));
    }
    array_elements_ += size;
    declare({Storage::Kind::Array, std::string(name), size}, line);
  }

  Statement read_assignment(std::string_view text, bool declares, const Line& line) {
    const auto [left, right] = key_and_value(text);
    if (left.empty()) {
      line.fail("an assignment is 'name = value'.");
    }
    constexpr std::string_view kUpdate = "update ";
    const bool updates = right.starts_with(kUpdate) && !known_.contains("update");
    Statement made = updates ? read_operands(Verb::Update, right.substr(kUpdate.size()), line)
                             : statement(Verb::Assign, line);
    if (!updates) {
      made.operands = {index(right, line)};
    }
    if (declares) {
      made.target = declare({.name = std::string(left)}, line);
      return made;
    }
    const Index target = index(left, line);
    made.target = target.op() == Index::Operator::Read ? target.node().storage : nullptr;
    if (!made.target || made.target->kind == Storage::Kind::Table ||
        fixed_.contains(made.target.get()) || (updates && !target.operands().empty())) {
      fail_text(line.origin, left, "cannot be assigned to. Declare a variable with 'let'.");
    }
    made.operands.insert(made.operands.end(), target.operands().begin(), target.operands().end());
    return made;
  }

  Statement read_for(std::string_view text, const Line& line) {
    const std::size_t in = std::min(text.find(" in "), text.size());
    const Line range{std::string(trimmed(text.substr(std::min(in + 3, text.size())))), line.origin};
    const auto bounds = bracketed_items(range.rest()).value_or(std::vector<std::string_view>());
    Statement loop = statement(Verb::For, line);
    loop.is_on_demand = range.word() == "on_demand";
    if (loop.is_on_demand && bounds.size() != 3) {
      line.fail("write 'for name in on_demand(first, end, clusters):'.");
    }
    if ((range.word() != "range" && !loop.is_on_demand) || bounds.empty() || bounds.size() > 3) {
      line.fail("write 'for name in range(begin, end, stride):', with one, two or three numbers.");
    }
    loop.operands = {0, 0, 1};
    for (std::size_t place = 0; place < bounds.size(); ++place) {
      loop.operands[bounds.size() == 1 ? 1 : place] = index(bounds[place], line);
    }
    const std::size_t outside = locals_.size();
    loop.target = declare({.name = std::string(trimmed(text.substr(0, in)))}, line);
    fixed_.insert(loop.target.get());
    loop.body = read_block(line);
    forget_since(outside);
    if (loop.is_on_demand) {
      check_on_demand(loop, line);
    }
    return loop;
  }

  // The same rounds must run, whichever cluster takes them.
  void check_on_demand(const Statement& loop, const Line& line) {
    bool returns = false;
    for_each_statement(
        loop.body, [&](const Statement& one) { returns = returns || one.verb == Verb::Return; });
    if (depth_ > 1 || std::exchange(has_loop_on_demand_, true) || returns) {
      line.fail(
          "a role can have one loop on demand, directly under it and without a 'return'. Use "
          "range for this one.");
    }
  }

  Statement read_instruction(std::string_view word, std::string_view text, const Line& line) {
    const auto* found = std::ranges::find(kInstructionWords, word);
    if (found == kInstructionWords.end()) {
      std::vector<std::string> words{"let", "array", "for", "while", "if", "return", "source"};
      words.insert(words.end(), kInstructionWords.begin(), kInstructionWords.end());
      fail_text(line.origin, line.text,
                word == "return" ? "has no value, and cannot stand in a copy."
                                 : unknown_name(std::string(word), words));
    }
    const auto verb = static_cast<Verb>(found - kInstructionWords.begin());
    if (verb == Verb::Update) {
      line.fail("write 'let name = update ...'.");
    }
    Statement made = read_operands(verb, text, line);
    if (line.text.ends_with(':')) {
      in_copy_ = true;
      made.body = read_block(line);
      in_copy_ = false;
      if (made.body.empty()) {
        line.fail("a gathered copy lists its runs under it.");
      }
    }
    return made;
  }

  void add_operands(const OperandGroup& group, std::string_view text, const Line& line,
                    std::vector<Index>& operands) const {
    using Kind = OperandGroup::Kind;
    if (group.width() == 1 && group.kind != Kind::AtomicKind) {
      operands.push_back(index(text, line));
    } else if (group.kind == Kind::Pair) {
      const auto pair = bracketed_items(text);
      if (!pair || pair->size() != 2) {
        line.fail(fmt::format("{} must be (rows, columns).", group.name));
      }
      operands.insert(operands.end(), {index(pair->front(), line), index(pair->back(), line)});
    } else if (group.kind == Kind::AtomicKind) {
      AtomicKind kind{};
      if (!detail::Codec<AtomicKind>::read(text, kind, {})) {
        fail_text(line.origin, text, "must be " + detail::Codec<AtomicKind>::allowed({}) + ".");
      }
      operands.emplace_back(static_cast<Count>(kind));
    } else {
      const auto [name, subscript] = name_and_subscript(text);
      operands.emplace_back(declared_.of(group.kind).index_of(name, line));
      operands.push_back(subscript.empty() ? 0 : index(subscript, line));
    }
  }

  // The first may stand without its key.
  static std::map<std::string_view, std::string_view> given_operands(
      std::span<const OperandGroup> groups, std::string_view text, const Line& line) {
    std::map<std::string_view, std::string_view> given;
    for (const std::string_view item : comma_items(text)) {
      const auto [key, value] = key_and_value(item);
      const bool is_first = key.empty() && given.empty() && !groups.empty();
      if ((key.empty() && !is_first) ||
          !given.emplace(is_first ? groups.front().name : key, value).second) {
        fail_text(line.origin, item, key.empty() ? "is not key=value." : "is given twice.");
      }
    }
    return given;
  }

  Statement read_operands(Verb verb, std::string_view text, const Line& line) const {
    if ((verb == Verb::Run) != in_copy_) {
      line.fail("'run' is the only instruction under a gathered copy, and stands nowhere else.");
    }
    Statement made = statement(verb, line);
    auto given = given_operands(operand_groups(verb), text, line);
    std::vector<std::string> keys;
    const auto take = [&](const OperandGroup& group) {
      keys.emplace_back(group.name);
      if (const auto value = given.extract(group.name)) {
        add_operands(group, value.mapped(), line, made.operands);
      } else if (!group.usual) {
        line.fail(fmt::format("it needs its {}.", printable(group.name)));
      } else {
        made.operands.emplace_back(*group.usual);
        made.operands.insert(made.operands.end(), group.width() - 1,
                             group.kind == OperandGroup::Kind::Pair ? *group.usual : 0);
      }
    };
    for (const OperandGroup& group : operand_groups(verb)) {
      if (group.kind != OperandGroup::Kind::Rest) {
        take(group);
        continue;
      }
      const VectorId id{static_cast<std::uint16_t>(*made.operands[0].constant())};
      for (const std::string& parameter : launch_.vectors[id].meaning.parameters) {
        take({parameter, OperandGroup::Kind::Number, std::nullopt});
      }
    }
    if (!given.empty()) {
      fail_text(line.origin, line.text, unknown_name(std::string(given.begin()->first), keys));
    }
    return made;
  }

  const Launch& launch_;
  const LaunchNames& declared_;
  NamedStorages known_;
  // The variables in scope, in order.
  std::vector<std::string> locals_;
  // Counters, and what says which block runs.
  std::set<const Storage*> fixed_;
  std::string source_;
  Count statements_ = 0;
  Count array_elements_ = 0;
  int depth_ = 0;
  bool in_copy_ = false;
  bool has_loop_on_demand_ = false;
};

}  // namespace

std::vector<Statement> read_role(const Line& role, const Launch& launch, const LaunchNames& names,
                                 const NamedStorages& tables) {
  return RoleReader(launch, names, tables).read_block(role);
}

}  // namespace tilesim
