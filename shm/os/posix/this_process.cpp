#include "shm/os/this_process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <thread>

#include "shm/os/posix/kernel.hpp"
#include "shm/os/posix/process_table.hpp"
#include "shm/os/presence.hpp"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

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

std::string argument(char** argv, size_t index) { return argv[index]; }

std::optional<std::string> variable(const char* name) {
  const char* found = std::getenv(name);
  return found != nullptr ? std::optional<std::string>(found) : std::nullopt;
}

std::optional<std::string> take_variable(const char* name) {
  std::optional<std::string> value = variable(name);
  unsetenv(name);
  return value;
}

// Linux's PR_SET_PDEATHSIG would not do: it fires when the *thread* that started this process ends.
void when_process_ends(int id, Handle file, std::function<void()> then) {
  auto watch = std::make_unique<Watch>(Watch{id, std::move(file), std::move(then)});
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
