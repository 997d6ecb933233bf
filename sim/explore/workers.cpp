#include "sim/explore/workers.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>
#include <utility>

#include "sim/base/errors.hpp"
#include "sim/explore/shared_progress.hpp"
#include "sim/explore/worker_pool.hpp"

namespace tilesim {
namespace {

constexpr std::chrono::milliseconds kLongWait{1000};
// A worker's exit status.
constexpr int kOutOfMemory = 2;

// Repeats a partial send or receive until all has passed. False if the other end is gone.
template <class Byte, class Call>
bool pass_all(Call call, int socket, Byte* data, std::size_t size, int flags) {
  while (size > 0) {
    const ssize_t passed = call(socket, data, size, flags);
    if (passed == 0 || (passed < 0 && errno != EINTR)) {
      return false;
    }
    data += std::max<ssize_t>(passed, 0);
    size -= static_cast<std::size_t>(std::max<ssize_t>(passed, 0));
  }
  return true;
}

bool send_message(int socket, const std::string& message) {
  std::string framed(sizeof(std::size_t), '\0');
  const std::size_t size = message.size();
  std::memcpy(framed.data(), &size, sizeof size);
  framed += message;
  return pass_all(::send, socket, framed.data(), framed.size(), MSG_NOSIGNAL);
}

std::optional<std::string> receive_message(int socket) {
  std::array<char, sizeof(std::size_t)> header{};
  if (!pass_all(::recv, socket, header.data(), header.size(), 0)) {
    return std::nullopt;
  }
  std::string message(std::bit_cast<std::size_t>(header), '\0');
  if (!pass_all(::recv, socket, message.data(), message.size(), 0)) {
    return std::nullopt;
  }
  return message;
}

[[noreturn]] void serve(int socket, pid_t parent, const BriefedJob& job) {
  // A terminal or a batch system signals a whole group. Only the parent decides what that means.
  for (const int stop : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(stop, SIG_IGN);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before that took effect.
  int status = getppid() == parent ? 0 : 1;
  try {
    while (status == 0) {
      const std::optional<std::string> task = receive_message(socket);
      status =
          task && send_message(socket, job(std::stoull(*task), task->substr(task->find(' ') + 1)))
              ? 0
              : 1;
    }
  } catch (const std::bad_alloc&) {
    status = kOutOfMemory;
  } catch (...) {
    status = 1;
  }
  // Destructors and buffered output belong to the parent.
  _exit(status);
}

}  // namespace

class WorkerPool::Worker {
 public:
  explicit Worker(const BriefedJob& job) {
    std::array<int, 2> ends{-1, -1};
    const pid_t parent = getpid();
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0;
    process_ = connected ? fork() : -1;
    if (process_ == 0) {
      close(ends[0]);
      serve(ends[1], parent, job);
    }
    const std::string cause = process_ < 0 ? std::strerror(errno) : "";
    close(ends[1]);
    socket_ = ends[0];
    if (process_ < 0) {
      close(socket_);
      throw InputError("cannot start a worker process: " + cause + ". Lower -j.");
    }
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  int socket() const { return socket_; }
  std::size_t index() const { return index_; }

  // A worker that has died shows when its answer is awaited.
  void assign(std::size_t index, const std::string& brief) {
    index_ = index;
    send_message(socket_, std::to_string(index) + ' ' + brief);
  }

  // Returns how the process ended.
  std::string stop() {
    int status = 0;
    if (const pid_t process = std::exchange(process_, -1); process > 0) {
      kill(process, SIGKILL);
      while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
      }
      close(socket_);
    }
    if (WIFSIGNALED(status)) {
      return strsignal(WTERMSIG(status));
    }
    return WEXITSTATUS(status) == kOutOfMemory ? "out of memory" : "an internal error";
  }

 private:
  pid_t process_ = -1;
  int socket_ = -1;
  std::size_t index_ = 0;
};

WorkerPool::WorkerPool(int processes, BriefedJob job)
    : processes_(static_cast<std::size_t>(processes)), job_(std::move(job)) {}

WorkerPool::~WorkerPool() = default;

void WorkerPool::submit(std::size_t index, const std::string& brief) {
  require(has_room(), "a job goes to a free worker");
  if (free_.empty()) {
    free_.push_back(std::make_unique<Worker>(job_));
  }
  busy_.push_back(std::move(free_.back()));
  free_.pop_back();
  busy_.back()->assign(index, brief);
}

std::optional<WorkerPool::Answer> WorkerPool::wait(std::chrono::milliseconds patience) {
  std::vector<pollfd> sockets;
  sockets.reserve(busy_.size());
  for (const auto& worker : busy_) {
    sockets.push_back({worker->socket(), POLLIN, 0});
  }
  const int answers = poll(sockets.data(), sockets.size(), static_cast<int>(patience.count()));
  require(answers >= 0 || errno == EINTR, "workers can be polled");
  if (answers <= 0) {
    return std::nullopt;
  }
  const auto ready =
      std::ranges::find_if(sockets, [](const pollfd& one) { return one.revents != 0; });
  const auto place = busy_.begin() + (ready - sockets.begin());
  std::unique_ptr<Worker> worker = std::move(*place);
  busy_.erase(place);
  Answer answer{worker->index(), receive_message(worker->socket())};
  if (answer.result) {
    free_.push_back(std::move(worker));
  } else {
    answer.cause_of_death = worker->stop();
  }
  return answer;
}

void run_jobs(const Workers& workers, std::size_t count, const Briefing& brief,
              const BriefedJob& job, const Receiver& receive) {
  const SharedProgress progress(count, workers.progress);
  const auto followed = [&](std::size_t index, const std::string& briefing) {
    return progress.follow([&] { return job(index, briefing); });
  };
  if (workers.processes <= 1 || count <= 1) {
    for (std::size_t index = 0; index < count; ++index) {
      receive(index, followed(index, brief(index)));
    }
    return;
  }
  WorkerPool pool(workers.processes, followed);
  for (std::size_t next = 0, done = 0; done < count;) {
    for (; next < count && pool.has_room(); ++next) {
      pool.submit(next, brief(next));
    }
    if (std::optional<WorkerPool::Answer> answer = pool.wait(kLongWait)) {
      progress.add(answer->result ? 0 : 1);
      receive(answer->index, std::move(answer->result));
      ++done;
    }
  }
}

void run_jobs(const Workers& workers, std::size_t count,
              const std::function<std::string(std::size_t)>& job,
              const std::function<void(std::size_t, std::optional<std::string>)>& receive) {
  run_jobs(
      workers, count, [](std::size_t /*index*/) { return std::string(); },
      [&](std::size_t index, const std::string& /*brief*/) { return job(index); }, receive);
}

int available_processors() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

}  // namespace tilesim
