#include "sim/topology/listed_wiring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMaxNodes = std::size_t{1} << 20;
constexpr std::size_t kMaxLinks = std::size_t{1} << 22;
// Each name with a `*` is tried on every node.
constexpr std::size_t kMaxComparisons = std::size_t{1} << 28;
constexpr std::size_t kLongestName = 100;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-.";

[[noreturn]] void fail(const Machine& machine, const std::string& path,
                       const std::string& problem) {
  throw InputError(fmt::format("{}: {} {}", machine.settings.origin_of(path), path, problem));
}

// Appends every name that the ranges in `pattern` give; the last range varies fastest.
void expand(const Machine& machine, const std::string& path, const std::string& pattern,
            std::vector<std::string>& names) {
  if (names.size() == kMaxNodes || pattern.size() > kLongestName) {
    fail(machine, path,
         fmt::format("passes the limit of {} names of {} characters.",
                     with_commas(static_cast<Count>(kMaxNodes)), kLongestName));
  }
  const std::size_t dots = pattern.find("..");
  if (dots == std::string::npos) {
    names.push_back(pattern);
    return;
  }
  const std::size_t begin = pattern.substr(0, dots).find_last_not_of(kDigits) + 1;
  const std::size_t end = std::min(pattern.find_first_not_of(kDigits, dots + 2), pattern.size());
  Count first = 0;
  Count last = 0;
  if (!parse(pattern.substr(begin, dots - begin), first) ||
      !parse(pattern.substr(dots + 2, end - dots - 2), last) || last < first) {
    fail(machine, path,
         fmt::format("has '{}', but a range must rise, as in pe0..7.", printable(pattern)));
  }
  for (Count number = first; number <= last; ++number) {
    expand(machine, path,
           fmt::format("{}{}{}", pattern.substr(0, begin), number, pattern.substr(end)), names);
  }
}

bool matches(std::string_view pattern, std::string_view name) {
  for (const char wanted : pattern) {
    const std::size_t digits = std::min(name.find_first_not_of(kDigits), name.size());
    if (wanted == '*' ? digits == 0 : !name.starts_with(wanted)) {
      return false;
    }
    name.remove_prefix(wanted == '*' ? digits : 1);
  }
  return name.empty();
}

class NodeFinder {
 public:
  NodeFinder(const Machine& machine, const Wiring& wiring) : machine_(machine), wiring_(wiring) {
    for (int node = 0; node < std::ssize(wiring.nodes); ++node) {
      by_name_.emplace(wiring.node(node).name, node);
    }
  }

  // False if the name is taken.
  bool add(const std::string& name, int node) { return by_name_.emplace(name, node).second; }

  std::vector<int> find(const std::string& path, const std::vector<std::string>& patterns) {
    std::vector<std::string> names;
    for (const std::string& pattern : patterns) {
      expand(machine_, path, pattern, names);
    }
    std::vector<int> nodes;
    for (const std::string& name : names) {
      const std::size_t before = nodes.size();
      if (const auto found = by_name_.find(name); found != by_name_.end()) {
        nodes.push_back(found->second);
      } else if (name.find('*') != std::string::npos) {
        add_matches(path, name, nodes);
      }
      if (nodes.size() == before) {
        fail_unknown(path, name);
      }
    }
    return nodes;
  }

 private:
  void add_matches(const std::string& path, const std::string& pattern, std::vector<int>& nodes) {
    comparisons_ += wiring_.nodes.size();
    if (comparisons_ > kMaxComparisons || nodes.size() > kMaxNodes) {
      fail(machine_, path, "uses `*` too often for a machine of this size. Use ranges.");
    }
    for (int node = 0; node < std::ssize(wiring_.nodes); ++node) {
      if (matches(pattern, wiring_.node(node).name)) {
        nodes.push_back(node);
      }
    }
  }

  [[noreturn]] void fail_unknown(const std::string& path, const std::string& name) const {
    std::vector<std::string> names;
    names.reserve(wiring_.nodes.size());
    for (const Node& node : wiring_.nodes) {
      names.push_back(node.name);
    }
    fail(machine_, path,
         fmt::format("names '{}', which is no node. One is {}.", printable(name),
                     closest(name, names).value_or(wiring_.node(wiring_.pe_nodes.back()).name)));
  }

  const Machine& machine_;
  const Wiring& wiring_;
  std::unordered_map<std::string, int> by_name_;
  std::size_t comparisons_ = 0;
};

void add_nodes(const Machine& machine, NodeFinder& finder, Wiring& wiring) {
  const std::string allowed = fmt::format("{}{}", kLetters, kDigits);
  std::vector<std::string> names;
  for (std::size_t index = 0; index < machine.network.nodes.size(); ++index) {
    const ListedNode& listed = machine.network.nodes[index];
    const std::string path = fmt::format("network.nodes.{}.name", index);
    if (listed.name.find_first_not_of(allowed) != std::string::npos) {
      fail(machine, path, "may hold only letters, digits, '_', '-', '.' and ranges like 0..3.");
    }
    std::size_t next = names.size();
    for (expand(machine, path, listed.name, names); next < names.size(); ++next) {
      const int node =
          wiring.add_node({.name = names[next], .latency = listed.latency.time(machine.pe.clock)});
      if (!finder.add(names[next], node)) {
        fail(machine, path,
             fmt::format("repeats '{}', which is a node already. Just link to it.", names[next]));
      }
    }
  }
}

// Lists of equal length pair up. Otherwise each node of the shorter serves a run of the longer.
void add_links(const Machine& machine, std::size_t index, NodeFinder& finder, Wiring& wiring) {
  const ListedLink& listed = machine.network.links[index];
  const std::string item = fmt::format("network.links.{}.", index);
  const std::vector<int> from = finder.find(item + "from", listed.from);
  const std::vector<int> to = finder.find(item + "to", listed.to);
  const std::size_t pairs =
      listed.every_pair ? from.size() * to.size() : std::max(from.size(), to.size());
  if (from.empty() || to.empty() || pairs % from.size() != 0 || pairs % to.size() != 0) {
    fail(machine, item + "to",
         fmt::format("names {} for {} of from. One number must divide the other, or set "
                     "every_pair: true.",
                     counted(std::ssize(to), "node"), from.size()));
  }
  if (wiring.links.size() + 2 * pairs > kMaxLinks) {
    fail(machine, item + "to",
         fmt::format("brings the machine past the limit of {} links.",
                     with_commas(static_cast<Count>(kMaxLinks / 2))));
  }
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const std::size_t partner = listed.every_pair ? pair : pair / (pairs / to.size());
    const int a = from[pair / (pairs / from.size())];
    const int b = to[(partner + static_cast<std::size_t>(listed.shift)) % to.size()];
    if (a == b && !listed.every_pair && pairs > 1 && listed.shift == 0) {
      fail(machine, item + "to",
           fmt::format("joins {} to itself. For a ring, set shift: 1.", wiring.node(a).name));
    }
    const bool is_joined_already = listed.every_pair && a > b && listed.from == listed.to;
    if (a != b && !is_joined_already) {
      wiring.join({a, b, listed.bandwidth, listed.latency.time(machine.pe.clock), Tier::BetweenSips,
                   listed.buffer ? listed.buffer : machine.network.buffer, index},
                  machine.pe.clock);
    }
  }
}

}  // namespace

void add_listed(const Machine& machine, const std::vector<int>& gateways, Wiring& wiring) {
  if (machine.network.nodes.empty() && machine.network.links.empty()) {
    return;
  }
  NodeFinder finder(machine, wiring);
  add_nodes(machine, finder, wiring);
  const auto generated = std::ssize(wiring.links);
  for (std::size_t index = 0; index < machine.network.links.size(); ++index) {
    add_links(machine, index, finder, wiring);
  }
  const auto reaches_inside = [&](const Link& link) {
    return wiring.node(link.to).sip >= 0 && !std::ranges::binary_search(gateways, link.to);
  };
  if (std::any_of(wiring.links.begin() + generated, wiring.links.end(), reaches_inside)) {
    for (Link& link : wiring.links) {
      link.tier = Tier::InCube;
    }
  }
}

bool is_regular(const Machine& machine, const Wiring& wiring) {
  const NetworkSpec& network = machine.network;
  // A listed link that reaches inside a SIP has left all links in one tier.
  return network.kind != NetworkKind::Custom && network.failed_nodes.empty() &&
         (network.links.empty() || wiring.links.back().tier != Tier::InCube);
}

std::vector<int> nodes_named(const Machine& machine, const Wiring& wiring, const std::string& path,
                             const std::vector<std::string>& names) {
  return names.empty() ? std::vector<int>() : NodeFinder(machine, wiring).find(path, names);
}

}  // namespace tilesim
