#include "sim/numerics/executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>

#include "sim/base/errors.hpp"
#include "sim/numerics/block_values.hpp"
#include "sim/numerics/hazards.hpp"
#include "sim/numerics/meaning_values.hpp"
#include "sim/program/cursor.hpp"
#include "sim/program/work_gauge.hpp"

namespace tilesim {
namespace {

struct RunningRole {
  Cursor cursor;
  const Instruction* instruction = nullptr;
  // The word, and its value, of its last update if that changed nothing.
  std::optional<std::pair<Count, Count>> polled{};
};

struct RunningBlock {
  BlockIndex index;
  BlockValues values;
  std::vector<Count> arrivals;
  std::vector<RunningRole> roles{};
  int open_receives = 0;
};

struct RunningCluster {
  HazardFinder::ClusterOrder order;
  std::vector<RunningBlock> blocks{};
};

// One role, and where it runs.
struct Runner {
  RunningCluster* cluster;
  RunningBlock* block;
  HazardFinder::Agent agent;
};

// The messages from one block to another. At most one of the lists is not empty.
struct Mailbox {
  struct Sent {
    std::vector<float> values;
    Dtype dtype;
    Bulletin bulletin;
  };
  struct Asked {
    Runner runner;
    Message message;
    Knowledge knowledge;
  };

  std::list<Sent> sent;
  std::list<Asked> asked;
};

// Tells the progress now and then, from the instructions that it is shown.
class StepCounter {
 public:
  StepCounter(const Program& program, const Progress& progress)
      : gauge_(program), progress_(progress) {}

  void begin_launch(std::size_t launch) { gauge_.note(launch_ = launch, mmas_, moves_); }

  void count(const Instruction& instruction) {
    constexpr Count kInstructionsPerReport = 1024;
    mmas_ += std::holds_alternative<Mma>(instruction) ? 1 : 0;
    moves_ += std::holds_alternative<Copy>(instruction) || std::holds_alternative<Send>(instruction)
                  ? 1
                  : 0;
    if (progress_ && ++instructions_ % kInstructionsPerReport == 0) {
      gauge_.note(launch_, mmas_, moves_);
      progress_(gauge_.of_program());
    }
  }

 private:
  WorkGauge gauge_;
  const Progress& progress_;
  std::size_t launch_ = 0;
  Count instructions_ = 0;
  Count mmas_ = 0;
  Count moves_ = 0;
};

// Every instruction takes effect at once. A cluster starts only when all that have started are
// stuck, which keeps few in memory.
class LaunchExecutor {
 public:
  LaunchExecutor(const Program& program, const Launch& launch, TensorValues& tensors,
                 StepCounter& steps)
      : program_(program),
        launch_(launch),
        code_(program, launch, true),
        tensors_(tensors),
        steps_(steps),
        hazards_(program, launch, tensors) {}

  std::string run() {
    for (Count index = 0; index < launch_.clusters; ++index) {
      start(index);
      // Blocks that send messages are likely to wait for all the others.
      const bool waits_for_more = launch_.queues.size() > 0 && index + 1 < launch_.clusters;
      while (!waits_for_more && advance_all()) {
        running_.remove_if(has_ended);
      }
    }
    running_.remove_if(has_ended);
    if (!running_.empty()) {
      throw Deadlock(fmt::format("deadlock in launch '{}': {}", launch_.name, first_waiter()));
    }
    return hazards_.hazard();
  }

 private:
  static bool has_ended(const RunningCluster& cluster) {
    return std::ranges::all_of(cluster.blocks, [](const RunningBlock& block) {
      return block.open_receives == 0 &&
             std::ranges::count(block.roles, nullptr, &RunningRole::instruction) ==
                 std::ssize(block.roles);
    });
  }

  void start(Count index) {
    RunningCluster& cluster = running_.emplace_back(RunningCluster{hazards_.new_cluster()});
    cluster.blocks.reserve(static_cast<std::size_t>(launch_.cluster_size));
    for (int rank = 0; rank < launch_.cluster_size; ++rank) {
      const BlockIndex place{index, rank};
      RunningBlock& block = cluster.blocks.emplace_back(
          RunningBlock{place, BlockValues(program_, launch_, tensors_, place),
                       std::vector<Count>(launch_.barriers.size())});
      block.roles.reserve(launch_.roles.size());
      for (std::size_t role = 0; role < launch_.roles.size(); ++role) {
        RunningRole& running = block.roles.emplace_back(RunningRole{{code_, role, place}});
        running.instruction = running.cursor.next();
      }
    }
  }

  bool advance_all() {
    bool moved = false;
    for (RunningCluster& cluster : running_) {
      for (RunningBlock& block : cluster.blocks) {
        moved = advance(cluster, block) || moved;
      }
    }
    return moved;
  }

  // The first role hands out work, and goes on only when the others are stuck. So of two accesses
  // without an order, the one that was meant to come first does.
  bool advance(RunningCluster& cluster, RunningBlock& block) {
    const auto advance_role = [&](std::size_t role) {
      return advance({&cluster, &block, {&cluster.order, block.index, role}});
    };
    for (bool moved = false;; moved = true) {
      bool others_moved = false;
      for (std::size_t role = 1; role < block.roles.size(); ++role) {
        others_moved = advance_role(role) || others_moved;
      }
      if (!others_moved && !advance_role(0)) {
        return moved;
      }
    }
  }

  // Runs one role until it must wait, or has handed something on. True if it moved at all.
  bool advance(const Runner& runner) {
    RunningRole& role = runner.block->roles[runner.agent.role];
    const auto take = [&](const auto& instruction) { return carry_out(runner, instruction); };
    bool moved = false;
    for (bool arrived = false;
         !arrived && role.instruction != nullptr && std::visit(take, *role.instruction);) {
      steps_.count(*role.instruction);
      arrived = std::holds_alternative<Arrive>(*role.instruction);
      role.instruction = role.cursor.next();
      moved = true;
    }
    return moved;
  }

  std::string first_waiter() const {
    for (const RunningBlock& block : running_.front().blocks) {
      for (std::size_t role = 0; role < block.roles.size(); ++role) {
        if (const Instruction* instruction = block.roles[role].instruction) {
          return describe_wait(launch_, block.index, launch_.roles[role], *instruction,
                               block.roles[role].cursor.source());
        }
      }
    }
    return fmt::format("block {} waits for a message",
                       running_.front().blocks.front().index.cluster);
  }

  template <class Visit>
  static void for_each_of(const Runner& runner, Ranks ranks, Visit visit) {
    for (RunningBlock& block : runner.cluster->blocks) {
      if (ranks == 0 ? &block == runner.block : (ranks >> block.index.rank & 1U) != 0) {
        visit(block);
      }
    }
  }

  static void count_arrival(RunningBlock& block, BarrierId barrier) {
    if (barrier) {
      ++block.arrivals[barrier.index];
    }
  }

  // Each is true if the instruction is over.
  bool carry_out(const Runner& runner, const Copy& copy) {
    for_each_of(runner, copy.ranks, [&](RunningBlock& block) {
      block.values.copy(copy);
      hazards_.copy(runner.agent, copy, block.index.rank);
      count_arrival(block, copy.barrier);
    });
    return true;
  }

  bool carry_out(const Runner& runner, const Mma& mma) {
    runner.block->values.multiply(mma);
    hazards_.multiply(runner.agent, mma);
    return true;
  }

  bool carry_out(const Runner& runner, const WaitMmas& wait) const {
    hazards_.wait(runner.agent, wait);
    return true;
  }

  bool carry_out(const Runner& runner, const Vector& vector) {
    const ParsedMeaning& meaning = meanings_[vector.spec.index];
    evaluate(meaning, vector.arguments, runner.block->values);
    hazards_.apply(runner.agent, meaning.accesses(vector.arguments));
    return true;
  }

  bool carry_out(const Runner& runner, const Arrive& arrival) const {
    for_each_of(runner, arrival.ranks, [&](RunningBlock& block) {
      hazards_.arrive(runner.agent, arrival.barrier, block.index.rank);
      count_arrival(block, arrival.barrier);
    });
    return true;
  }

  bool carry_out(const Runner& runner, const Wait& wait) const {
    const bool is_over =
        wait.phases == 0 || runner.block->arrivals[wait.barrier.index] >=
                                wait.phases * launch_.barriers[wait.barrier].arrivals;
    if (is_over) {
      hazards_.wait(runner.agent, wait);
    }
    return is_over;
  }

  bool carry_out(const Runner& runner, const Fence& /*fence*/) const {
    hazards_.fence(runner.agent);
    return true;
  }

  bool carry_out(const Runner& runner, const SetLock& set) {
    locks_.emplace(set.lock, hazards_.publish(runner.agent));
    return true;
  }

  bool carry_out(const Runner& runner, const WaitLock& wait) const {
    const auto lock = locks_.find(wait.lock);
    if (lock != locks_.end()) {
      HazardFinder::hear(runner.agent, lock->second);
    }
    return lock != locks_.end();
  }

  // A role that polls a word again, and would find what it found before, waits for it to change.
  bool carry_out(const Runner& runner, const Update& update) {
    RunningRole& role = runner.block->roles[runner.agent.role];
    auto& [value, bulletins] = words_[update.word];
    const Count found = std::exchange(value, update.applied_to(value));
    const auto polled =
        value == found ? std::optional(std::pair(update.word, found)) : std::nullopt;
    if (std::exchange(role.polled, polled) == polled && polled) {
      return false;
    }
    for (const Bulletin& bulletin : bulletins) {
      HazardFinder::hear(runner.agent, bulletin);
    }
    if (value != found) {
      bulletins = {hazards_.publish(runner.agent)};
    }
    role.cursor.answer(found);
    return true;
  }

  bool carry_out(const Runner& runner, const Send& send) {
    Mailbox& mailbox = mailboxes_[{send.queue.index, runner.block->index.cluster, send.peer}];
    mailbox.sent.push_back({runner.block->values.pack(send), launch_.buffers[send.buffer].dtype,
                            hazards_.send(runner.agent, send)});
    count_arrival(*runner.block, send.barrier);
    deliver(mailbox);
    return true;
  }

  bool carry_out(const Runner& runner, const Receive& receive) {
    Mailbox& mailbox = mailboxes_[{receive.queue.index, receive.peer, runner.block->index.cluster}];
    mailbox.asked.push_back({runner, receive, HazardFinder::knowledge_of(runner.agent)});
    ++runner.block->open_receives;
    deliver(mailbox);
    return true;
  }

  void deliver(Mailbox& mailbox) {
    if (mailbox.sent.empty() || mailbox.asked.empty()) {
      return;
    }
    const Mailbox::Sent& sent = mailbox.sent.front();
    auto& [runner, message, knowledge] = mailbox.asked.front();
    const Buffer& buffer = launch_.buffers[message.buffer];
    if (sent.dtype != buffer.dtype || std::ssize(sent.values) != message.box.area()) {
      throw Refusal("", fmt::format("block {} sends {} elements of {}, and block {} receives {} of "
                                    "{} into {}. Make them equal.",
                                    message.peer, sent.values.size(), name_of(sent.dtype),
                                    runner.block->index.cluster, message.box.area(),
                                    name_of(buffer.dtype), buffer.name));
    }
    runner.block->values.unpack(message, sent.values);
    hazards_.receive(runner.agent, message, std::move(knowledge), sent.bulletin);
    count_arrival(*runner.block, message.barrier);
    --runner.block->open_receives;
    mailbox.sent.pop_front();
    mailbox.asked.pop_front();
  }

  const Program& program_;
  const Launch& launch_;
  LaunchCode code_;
  std::vector<ParsedMeaning> meanings_ = parse_meanings(launch_);
  TensorValues& tensors_;
  StepCounter& steps_;
  HazardFinder hazards_;
  // Each has what those who updated it knew.
  std::map<Count, std::pair<Count, std::vector<Bulletin>>> words_;
  std::map<Count, Bulletin> locks_;
  // By queue, sender and receiver.
  std::map<std::array<Count, 3>, Mailbox> mailboxes_;
  std::list<RunningCluster> running_;
};

}  // namespace

std::string execute(const Program& program, TensorValues& tensors, const Progress& progress) {
  std::string first;
  StepCounter steps(program, progress);
  for (std::size_t launch = 0; launch < program.launches.size(); ++launch) {
    steps.begin_launch(launch);
    const std::string hazard =
        LaunchExecutor(program, program.launches[launch], tensors, steps).run();
    first = first.empty() ? hazard : first;
  }
  return first;
}

}  // namespace tilesim
