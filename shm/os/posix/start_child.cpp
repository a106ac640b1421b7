// posix_spawn would do, if glibc 2.28 could change the child's directory with it.
#include "shm/os/posix/start_child.hpp"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "shm/os/posix/kernel.hpp"

namespace ringstep::os {
namespace {

std::vector<char*> pointers(const std::vector<std::string>& strings) {
  std::vector<char*> array;
  array.reserve(strings.size() + 1);
  for (const std::string& text : strings) array.push_back(const_cast<char*>(text.c_str()));
  array.push_back(nullptr);
  return array;
}

/// All that the child needs. It borrows this process's memory, so it must not allocate or lock.
struct Plan {
  const Program& program;
  std::span<const RawHandle> inherited;
  std::string file;
  std::vector<char*> command = pointers(program.command);
  std::vector<char*> environment = pointers(program.environment);
  volatile int error = 0;  // by the child
  volatile bool in_directory = false;
};

bool open_as(int number, const char* path, int flags) {
  const int opened = open(path, flags);
  if (opened < 0 || opened == number) return opened >= 0;
  return dup2(opened, number) == number && close(opened) == 0;
}

bool arrange_descriptors(const Plan& plan) {
  if (!open_as(STDIN_FILENO, "/dev/null", O_RDONLY)) return false;
  // Otherwise the first file that the child opens would get its prints.
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) != 0 && !open_as(fd, "/dev/null", O_WRONLY)) return false;
  }
  // What takes their place can be neither read nor written. A number that was merely closed would
  // go to another file, which an env that has been told the number would then write to.
  for (const int fd : plan.program.withheld) {
    if (std::ranges::count(plan.inherited, fd) != 0) continue;
    close(fd);  // This process may have no other number left.
    if (!open_as(fd, "/", kOpenToHold)) return false;
  }
  return std::ranges::all_of(plan.inherited,
                             [](int fd) { return fd < 0 || fcntl(fd, F_SETFD, 0) == 0; });
}

/// The parent's handlers must not run in its memory, so they go before any signal can come.
void let_signals_in() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0) continue;
    if (action.sa_handler != SIG_IGN && action.sa_handler != SIG_DFL) signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

[[noreturn, gnu::noinline]] void become_program(Plan& plan) {
  const std::string& directory = plan.program.directory;
  plan.in_directory = directory.empty() || chdir(directory.c_str()) == 0;
  if (plan.in_directory && setpgid(0, 0) == 0 && arrange_descriptors(plan)) {
    let_signals_in();
    execve(plan.file.c_str(), plan.command.data(), plan.environment.data());
  }
  plan.error = errno;
  _exit(127);
}

/// Unlike fork, vfork copies no memory and runs no library's handlers.
[[gnu::noinline]] pid_t run(Plan& plan) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // on macOS
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): see the top of this file
#pragma GCC diagnostic pop
  if (pid == 0) become_program(plan);
  if (pid < 0) plan.error = errno;
  return pid;
}

}  // namespace

pid_t start_child(const Program& program, std::span<const RawHandle> inherited) {
  const std::string& name = program.command.front();
  const std::string what = "start the worker " + name;
  Plan plan{program, inherited, program.file.empty() ? find_program(program) : program.file};
  if (plan.file.empty() && name.find('/') == std::string::npos) refuse(what, ENOENT);
  if (plan.file.empty()) plan.file = (std::filesystem::path(program.directory) / name).string();
  // Where vfork is a fork, as on macOS and under an emulator, the child cannot report this.
  if (access(plan.file.c_str(), X_OK) != 0) refuse(what, errno);

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = run(plan);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (plan.error == 0) return pid;
  while (pid > 0 && waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
  }
  refuse(pid < 0 || plan.in_directory ? what : what + " in " + program.directory, plan.error);
}

std::string find_program(const Program& program) {
  const std::string& name = program.command.front();
  std::string folders = "/bin:/usr/bin";
  for (const std::string& variable : program.environment) {
    if (variable.starts_with("PATH=")) folders = variable.substr(5);
  }
  // An empty folder is the working directory, from which a name with a slash starts too.
  std::istringstream list(name.find('/') == std::string::npos ? folders + ':' : ":");
  std::error_code ignored;
  for (std::string folder; std::getline(list, folder, ':');) {
    const auto path = std::filesystem::path(program.directory) / folder / name;
    if (std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(path, ignored).string();
    }
  }
  return {};
}

}  // namespace ringstep::os
