#include "sim/sweep/sweep_runner.hpp"

#include <fmt/core.h>

#include <deque>

#include "sim/base/errors.hpp"
#include "sim/explore/shared_progress.hpp"
#include "sim/explore/worker_pool.hpp"
#include "sim/sweep/interruption.hpp"

// A rank first sends rank 0 its sweep's identity and its number of workers. Rank 0 then sends it
// places, one more for each answer, and at last an empty message.
namespace tilesim {
namespace {

// How long to sleep on the workers: MPI has no descriptor to wait on.
constexpr std::chrono::milliseconds kBetweenMessages{2};
constexpr std::chrono::milliseconds kAlone{200};

WorkerPool pool_for(Sweep& sweep, int processes, const SharedProgress& progress) {
  return {processes, [&sweep, &progress](std::size_t place, const std::string& /*brief*/) {
            return progress.follow(
                [&] { return packed_line(sweep.simulate(static_cast<Count>(place))); });
          }};
}

std::string packed_answer(const WorkerPool::Answer& answer) {
  return packed_line(
      {std::to_string(answer.index), answer.result.value_or(""), answer.cause_of_death});
}

WorkerPool::Answer unpacked_answer(const std::string& text) {
  const std::vector<std::string> fields = unpacked_line(text);
  return {std::stoull(fields[0]), fields[2].empty() ? std::optional(fields[1]) : std::nullopt,
          fields[2]};
}

class Leader {
 public:
  Leader(Sweep& sweep, Journal& journal, const Workers& workers, const MpiWorld& world)
      : sweep_(sweep),
        journal_(journal),
        progress_(static_cast<std::size_t>(sweep.size() - journal.size()), workers.progress),
        world_(world),
        pool_(pool_for(sweep, workers.processes, progress_)),
        resumed_(journal.size()) {}

  void run() {
    const InterruptionWatch watch;
    greet_ranks();
    while (journal_.size() < sweep_.size()) {
      feed_workers();
      if (const auto answer = pool_.wait(world_.size() > 1 ? kBetweenMessages : kAlone)) {
        feed_workers();
        record(*answer);
        progress_.add(answer->result ? 0 : 1);
      }
      while (const std::optional<MpiWorld::Message> message = world_.receive()) {
        feed_rank(message->from);
        record(unpacked_answer(message->text));
        progress_.add(1);
      }
      InterruptionWatch::check();
    }
    for (int rank = 1; rank < world_.size(); ++rank) {
      world_.send(rank, "");
    }
  }

 private:
  void greet_ranks() {
    std::vector<std::pair<int, int>> ranks;
    while (std::ssize(ranks) + 1 < world_.size()) {
      InterruptionWatch::check();
      const std::optional<MpiWorld::Message> message = world_.receive();
      if (!message) {
        pool_.wait(kBetweenMessages);
        continue;
      }
      const std::vector<std::string> fields = unpacked_line(message->text);
      if (fields[0] != std::to_string(sweep_.identity())) {
        throw InputError(fmt::format(
            "rank {} has other files or options than rank 0. Give every machine the same.",
            message->from));
      }
      ranks.emplace_back(message->from, std::stoi(fields[1]));
    }
    // Every worker has a point before any rank gets the spare that hides the time of its messages.
    feed_workers();
    for (const auto& [rank, processes] : ranks) {
      for (int worker = 0; worker < processes; ++worker) {
        feed_rank(rank);
      }
    }
    for (const auto& rank : ranks) {
      feed_rank(rank.first);
    }
  }

  bool has_more() {
    while (next_ < sweep_.size() && resumed_ > 0 && journal_.has(next_)) {
      ++next_;
    }
    return next_ < sweep_.size();
  }

  void feed_workers() {
    while (pool_.has_room() && has_more()) {
      pool_.submit(static_cast<std::size_t>(next_++));
    }
  }

  void feed_rank(int rank) {
    if (has_more()) {
      world_.send(rank, std::to_string(next_++));
    }
  }

  // What killed a worker may be gone next time, so a resumed sweep tries that point again.
  void record(const WorkerPool::Answer& answer) {
    const auto place = static_cast<Count>(answer.index);
    journal_.add(place,
                 answer.result ? unpacked_line(*answer.result)
                               : sweep_.crashed(place, answer.cause_of_death),
                 answer.result.has_value());
  }

  Sweep& sweep_;
  Journal& journal_;
  SharedProgress progress_;
  const MpiWorld& world_;
  WorkerPool pool_;
  Count resumed_;
  Count next_ = 0;
};

}  // namespace

void lead_sweep(Sweep& sweep, Journal& journal, const Workers& workers, const MpiWorld& world) {
  Leader(sweep, journal, workers, world).run();
}

void follow_sweep(Sweep& sweep, int processes, const MpiWorld& world) {
  const InterruptionWatch watch;
  const SharedProgress untold(1, {});
  WorkerPool pool = pool_for(sweep, processes, untold);
  std::deque<std::size_t> places;
  world.send(0, packed_line({std::to_string(sweep.identity()), std::to_string(processes)}));
  while (true) {
    InterruptionWatch::check();
    while (const std::optional<MpiWorld::Message> message = world.receive()) {
      if (message->text.empty()) {
        return;
      }
      places.push_back(std::stoull(message->text));
    }
    for (; !places.empty() && pool.has_room(); places.pop_front()) {
      pool.submit(places.front());
    }
    if (const std::optional<WorkerPool::Answer> answer = pool.wait(kBetweenMessages)) {
      world.send(0, packed_answer(*answer));
    }
  }
}

}  // namespace tilesim
