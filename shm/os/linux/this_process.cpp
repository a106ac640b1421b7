#include "shm/os/this_process.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <thread>

#include "shm/os/linux/process_table.hpp"
#include "shm/os/presence.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

/// Gives the calling thread a table of descriptors of its own, with only this one in it, which no
/// other thread can close. It takes Linux 5.9.
void keep_to_this_thread(RawHandle raw) {
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  if (raw > 0 && syscall(kCloseRange, raw + 1, ~0U, kUnshare) == 0) {
    syscall(kCloseRange, 0, raw - 1, 0);
  }
}

struct Watch {
  int id;
  Handle file;
  std::function<void()> then;
  bool is_child = getppid() == id;  // It is not under a wrapper script or a fork server.
  std::promise<void> started;

  bool gone() const {
    if (is_child && getppid() != id) return true;
    const Presence presence = presence_in(file);
    if (presence != Presence::kUnknown) return presence == Presence::kGone;
    return !is_child && !is_running(id);
  }

  static void* run(void* self) {
    Watch& watch = *static_cast<Watch*>(self);
    keep_to_this_thread(watch.file.get());
    watch.started.set_value();
    while (!watch.gone()) std::this_thread::sleep_for(100ms);
    watch.then();
    return nullptr;
  }
};

/// Returns an error number.
int start_thread(void* (*run)(void*), void* argument) {
  // Signals are the main thread's to handle, and a new thread inherits this mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // The default stack is as large as `ulimit -s`, which may be more than can be mapped.
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, size_t{1} << 20);
  pthread_t thread{};
  int error = pthread_create(&thread, &small, run, argument);
  // The program's thread-local data may not fit in that.
  if (error == EINVAL) error = pthread_create(&thread, nullptr, run, argument);
  if (error == 0) pthread_detach(thread);
  pthread_attr_destroy(&small);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

}  // namespace

int process_id() { return getpid(); }
int parent_id() { return getppid(); }

std::vector<std::string> environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

std::vector<std::string> arguments() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

std::optional<std::string> take_variable(const char* name) {
  const char* found = std::getenv(name);
  if (found == nullptr) return std::nullopt;
  std::string value = found;
  unsetenv(name);
  return value;
}

uint64_t private_memory() {
  uint64_t size = 0;
  uint64_t resident = 0;
  uint64_t shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return (resident - shared) * getpagesize();
}

// PR_SET_PDEATHSIG would not do: it fires when the *thread* that started this process ends.
void when_process_ends(int id, Handle file, std::function<void()> then) {
  auto watch = std::make_unique<Watch>(id, std::move(file), std::move(then));
  const std::future<void> started = watch->started.get_future();
  if (const int error = start_thread(&Watch::run, watch.get())) refuse("start a thread", error);
  std::ignore = watch.release();  // The thread runs as long as the process.
  started.wait();
}

void kill_own_family() {
  if (!kill_own_descendants()) kill_family(getpid());
  kill(-getpid(), SIGKILL);
  kill(getpid(), SIGKILL);
}

}  // namespace ringstep::os
