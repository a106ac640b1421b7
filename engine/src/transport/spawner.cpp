// The part of local_transport.hpp that spawns workers, and their replacements in the same way.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "shm/os/path.hpp"
#include "shm/os/this_process.hpp"
#include "transport/local_transport.hpp"

namespace ringstep::internal {
namespace {

std::string_view name_of_variable(std::string_view text) { return text.substr(0, text.find('=')); }

/// With these, a worker that loads MPI would take itself for the caller's rank.
bool connects_to_mpi(std::string_view name) {
  // These only tell an env where it runs.
  if (name.starts_with("OMPI_COMM_WORLD_") || name == "PMI_RANK" || name == "PMI_SIZE")
    return false;
  return name.starts_with("OMPI_") || name.starts_with("PMI_") || name.starts_with("PMIX_");
}

/// With these, OpenMP would bind every worker to the same core.
bool binds_threads(std::string_view name) {
  return name == "OMP_PROC_BIND" || name == "OMP_PLACES" || name == "GOMP_CPU_AFFINITY" ||
         name == "KMP_AFFINITY";
}

std::vector<std::string> worker_environment(const std::vector<std::string>& given) {
  std::vector<std::string> variables = os::environment();
  std::set<std::string_view> replaced;
  for (const std::string& text : given) replaced.insert(name_of_variable(text));
  std::erase_if(variables, [&](const std::string& text) {
    const std::string_view name = name_of_variable(text);
    return connects_to_mpi(name) || binds_threads(name) || replaced.contains(name);
  });
  variables.insert(variables.end(), given.begin(), given.end());

  // Workers fill the cores already. Most libraries fall back on OpenMP's setting, but not OpenCV
  // or Apple's Accelerate.
  const auto set_default = [&](const char* name, long threads) {
    if (std::getenv(name) == nullptr) variables.push_back(name + ('=' + std::to_string(threads)));
  };
  const char* chosen = std::getenv("OMP_NUM_THREADS");
  for (const char* name : {"OPENCV_FOR_THREADS_NUM", "VECLIB_MAXIMUM_THREADS"}) {
    set_default(name, chosen != nullptr ? std::max(std::strtol(chosen, nullptr, 10), 1L) : 1);
  }
  if (chosen != nullptr) return variables;
  for (const char* name :
       {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"}) {
    set_default(name, 1);
  }
  return variables;
}

/// Whether the program is told of the handle: by an argument such as "7", "--fd=7" or "/dev/fd/7",
/// or by a variable such as SIM_FD=7. Or whether the caller was given its path, as by `<(command)`.
bool is_told_of(const os::Program& program, os::RawHandle handle) {
  const std::string number = std::to_string(handle);
  const auto in_argument = [&](const std::string& word) {
    return word == number || word.ends_with('=' + number) || word.ends_with("/fd/" + number);
  };
  const auto in_variable = [&](const std::string& text) {
    return text.ends_with("FD=" + number) || text.ends_with("/fd/" + number);
  };
  const auto is_path = [&](const std::string& word) { return word.ends_with("/fd/" + number); };
  return std::ranges::any_of(program.command, in_argument) ||
         std::ranges::any_of(os::arguments(), is_path) ||
         std::ranges::any_of(program.environment, in_variable);
}

bool same_bytes(const std::string& path, const std::string& other_path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(os::to_path(other_path), ignored)) return false;
  std::ifstream file(os::to_path(path), std::ios::binary);
  std::ifstream other(os::to_path(other_path), std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return file && other && std::equal(Bytes(file), Bytes(), Bytes(other), Bytes());
}

/// Where a file that the first workers loaded is now.
std::string locate_unchanged(const os::HeldPath& file) {
  // Another version would give some of the pool's envs other rules.
  if (file.rewritten()) {
    throw os::Refused("cannot start a worker: " + file.original() +
                      " has been overwritten since the pool opened. To replace it under a running "
                      "pool, remove it first");
  }
  if (file.out_of_reach()) {
    throw os::Refused("cannot start a worker: " + file.original() +
                      " has been moved, removed or replaced since the pool opened, and this system "
                      "cannot reach the file that the first workers loaded");
  }
  // A copy at the old path is better, since a program may look for files beside itself.
  const std::string located = file.locate();
  return located != file.original() && same_bytes(located, file.original()) ? file.original()
                                                                            : located;
}

class Spawner {
 public:
  Spawner(os::Program program, Keep keep, const std::vector<os::RawHandle>& handles)
      : program_(std::move(program)), keep_(keep) {
    for (const os::RawHandle raw : handles) handles_.emplace_back(raw, os::identity_of(raw));
  }

  std::unique_ptr<os::Process> operator()(const Invitation& invitation, Range envs) {
    if (!held_) hold_files();
    // Listing the handles takes longer with each worker, so the first workers share one list.
    if (envs.first < started_to_ || started_to_ == 0) withhold_handles();
    started_to_ = std::max(started_to_, envs.end());

    os::Program program = located();
    program.environment.push_back(Invitation::kVariable + ('=' + invitation.text()));
    std::vector<os::RawHandle> inherited;
    for (const auto& [raw, identity] : handles_) {
      if (os::identity_of(raw) != identity) os::refuse_closed(raw);
      inherited.push_back(raw);
    }
    for (const os::RawHandle raw : invitation.handles()) inherited.push_back(raw);
    return os::spawn(program, inherited);
  }

 private:
  struct Held {
    WorkingDirectory directory;
    std::optional<os::HeldPath> program, argument;
  };

  void hold_files() {
    program_.file = os::find_program(program_);
    held_ = std::make_shared<Held>(WorkingDirectory(program_.directory));
    if (keep_ != Keep::kNothing && !program_.file.empty()) held_->program.emplace(program_.file);
    if (keep_ == Keep::kProgramAndArgument) held_->argument.emplace(program_.command.at(1));
  }

  /// A worker would keep the caller's files locked, its ports bound and its pipes from ending.
  void withhold_handles() {
    program_.withheld = os::inheritable_handles();
    std::erase_if(program_.withheld, [&](os::RawHandle raw) { return is_told_of(program_, raw); });
  }

  /// The program, with the paths that its files have now.
  os::Program located() const {
    os::Program program = program_;
    const std::string& first_directory = program_.directory;
    program.directory = held_->directory.locate();
    std::error_code error;
    if (held_->directory.held().removed()) {
      if (!first_directory.empty()) {
        program.note = " (its working directory " + first_directory + " has been removed)";
      }
    } else if (program.directory != first_directory) {
      follow_rename(program.file, program.directory);
      for (std::string& word : program.command) follow_rename(word, program.directory);
    } else if (!std::filesystem::is_directory(os::to_path(first_directory), error)) {
      throw os::Refused("cannot start a worker: its working directory " + first_directory +
                        " is gone or out of reach");
    }
    if (held_->program) program.file = locate_unchanged(*held_->program);
    if (held_->argument) program.command[1] = locate_unchanged(*held_->argument);
    return program;
  }

  /// For a path in the working directory, such as an entry of Python's sys.path.
  void follow_rename(std::string& path, const std::string& renamed) const {
    const std::string& old = program_.directory;
    if (path == old || path.starts_with(old + '/')) path.replace(0, old.size(), renamed);
  }

  os::Program program_;
  Keep keep_;
  std::vector<std::pair<os::RawHandle, uint64_t>> handles_;  // with their identities
  std::shared_ptr<Held> held_;                               // from the first start on
  uint32_t started_to_ = 0;  // The envs before this one have had a worker.
};

}  // namespace

std::string WorkingDirectory::locate() {
  std::error_code ignored;
  const std::filesystem::path path = os::to_path(held_.original());
  if (held_.removed() && path.is_absolute() && std::filesystem::is_directory(path, ignored)) {
    held_ = os::HeldPath(held_.original());
  }
  return held_.locate();
}

StartProcess spawner(std::vector<std::string> command, Keep keep,
                     const std::vector<std::string>& variables,
                     const std::vector<os::RawHandle>& handles) {
  require(!command.empty(), "a worker's command is empty");
  std::error_code ignored;
  return Spawner({std::move(command), worker_environment(variables),
                  os::to_text(std::filesystem::current_path(ignored))},
                 keep, handles);
}

}  // namespace ringstep::internal
