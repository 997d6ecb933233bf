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
#include <memory>
#include <vector>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

using Job = std::function<std::string(std::size_t)>;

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

[[noreturn]] void serve(int socket, pid_t parent, const Job& job) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before that took effect.
  int status = getppid() == parent ? 0 : 1;
  try {
    while (status == 0) {
      const std::optional<std::string> index = receive_message(socket);
      status = index && send_message(socket, job(std::stoull(*index))) ? 0 : 1;
    }
  } catch (...) {
    status = 1;
  }
  // Destructors and buffered output belong to the parent.
  _exit(status);
}

class Worker {
 public:
  explicit Worker(const Job& job) {
    std::array<int, 2> ends{};
    const pid_t parent = getpid();
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0;
    process_ = connected ? fork() : -1;
    if (process_ < 0) {
      throw InputError(std::string("cannot start a worker process: ") + std::strerror(errno) +
                       ". Lower -j.");
    }
    if (process_ == 0) {
      close(ends[0]);
      serve(ends[1], parent, job);
    }
    close(ends[1]);
    socket_ = ends[0];
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    close(socket_);
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  int socket() const { return socket_; }
  std::size_t index() const { return index_; }

  // A worker that has died shows when its answer is awaited.
  void assign(std::size_t index) {
    index_ = index;
    send_message(socket_, std::to_string(index));
  }

 private:
  pid_t process_ = -1;
  int socket_ = -1;
  std::size_t index_ = 0;
};

// Waits for a worker that has answered or died.
std::unique_ptr<Worker>& wait_for_one(std::vector<std::unique_ptr<Worker>>& pool) {
  std::vector<pollfd> sockets;
  sockets.reserve(pool.size());
  for (const auto& worker : pool) {
    sockets.push_back({worker->socket(), POLLIN, 0});
  }
  while (poll(sockets.data(), sockets.size(), -1) < 0) {
    require(errno == EINTR, "workers can be polled");
  }
  const auto ready =
      std::ranges::find_if(sockets, [](const pollfd& one) { return one.revents != 0; });
  return pool[static_cast<std::size_t>(ready - sockets.begin())];
}

}  // namespace

void run_jobs(const Workers& workers, std::size_t count, const Job& job,
              const std::function<void(std::size_t, std::optional<std::string>)>& receive) {
  std::size_t done = 0;
  const auto deliver = [&](std::size_t index, std::optional<std::string> result) {
    receive(index, std::move(result));
    ++done;
    if (workers.progress) {
      workers.progress(static_cast<double>(done) / static_cast<double>(count));
    }
  };
  const std::size_t size = std::min(static_cast<std::size_t>(workers.processes), count);
  if (size <= 1) {
    for (std::size_t index = 0; index < count; ++index) {
      deliver(index, job(index));
    }
    return;
  }
  std::vector<std::unique_ptr<Worker>> pool;
  std::size_t next = 0;
  while (pool.size() < size) {
    pool.emplace_back(std::make_unique<Worker>(job))->assign(next++);
  }
  while (!pool.empty()) {
    std::unique_ptr<Worker>& worker = wait_for_one(pool);
    const std::size_t index = worker->index();
    std::optional<std::string> result = receive_message(worker->socket());
    if (next == count) {
      worker.reset();
      std::erase(pool, nullptr);
    } else {
      if (!result) {
        worker = std::make_unique<Worker>(job);
      }
      worker->assign(next++);
    }
    deliver(index, std::move(result));
  }
}

int available_processors() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

}  // namespace tilesim
