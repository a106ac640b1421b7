#include "transport/local_transport.hpp"

#include "shm/os/machine.hpp"
#include "shm/os/presence.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"
#include "transport/shared_memory_link.hpp"
#include "worker/worker.hpp"

namespace ringstep::internal {
namespace {

/// A worker's process, which counts as ended once it has left the worker's program with work to do.
class ServingProcess final : public os::Process {
 public:
  /// The worker marks its presence in `file`.
  ServingProcess(std::unique_ptr<os::Process> process, const Link& link, const os::Handle& file)
      : process_(std::move(process)), link_(link), file_(file) {}

  int id() const override { return process_->id(); }
  os::CoreTimes core_times() const override { return process_->core_times(); }
  void request_stack() override { process_->request_stack(); }
  bool has_left_children() override { return process_->has_left_children(); }
  void kill() override { process_->kill(); }
  std::string fate() const override {
    return left_ ? "called exec, or ended under a wrapper that lives on," : process_->fate();
  }

  bool ended(os::Duration limit) override {
    if (process_->ended(limit)) return true;
    if (link_.idle() || os::coarse_now() < next_look_) return false;
    next_look_ = os::coarse_now() + kLookInterval;
    // One that exits is absent too, for a moment. So it takes a second look.
    const bool absent = os::presence_in(file_) == os::Presence::kGone;
    left_ = std::exchange(absent_, absent) && absent;
    if (left_) kill();
    return left_;
  }

 private:
  static constexpr os::Duration kLookInterval = std::chrono::milliseconds(500);

  std::unique_ptr<os::Process> process_;
  const Link& link_;
  const os::Handle& file_;
  os::Time next_look_{};
  bool absent_ = false;
  bool left_ = false;
};

/// Undoes OpenMP's binding of the calling thread for a while, since a new process inherits it.
class UnboundThread {
 public:
  UnboundThread() {
    const std::vector<int> cores = os::unbound_cores();
    if (cores == bound_) bound_.clear();
    if (!bound_.empty()) os::restrict_to(cores);
  }
  UnboundThread(const UnboundThread&) = delete;
  ~UnboundThread() { os::restrict_to(bound_); }

 private:
  std::vector<int> bound_ = os::allowed_cores();
};

class ProcessLink final : public SharedMemoryLink {
 public:
  ProcessLink(uint32_t worker, Range envs, const os::Handle& control_file, shm::WaitPolicy policy,
              const StartProcess& start, Invitation invitation)
      : SharedMemoryLink(worker, envs, control_file, policy) {
    const os::Handle sleepers_end = take_sleepers_end();
    invitation.sleep_line = sleepers_end.get();
    invitation.control = control_file.get();
    invitation.stack = stack_file_.get();
    const UnboundThread unbound;
    process_ = std::make_unique<ServingProcess>(start(invitation, envs), *this, stack_file_);
  }

  os::Process* process() const override { return process_.get(); }
  std::string take_stack() override { return os::read_new_text(stack_file_, stack_read_); }

 private:
  os::Handle stack_file_ = os::scratch_file("ringstep-stack");
  size_t stack_read_ = 0;
  std::unique_ptr<os::Process> process_;
};

class InCallerLink final : public SharedMemoryLink {
 public:
  InCallerLink(Range envs, const os::Handle& control_file, const Transport& transport,
               const WorkerProgram& program)
      : SharedMemoryLink(0, envs, control_file, {}),
        group_(program.make_group()),
        loop_(control(), transport.bell(), transport.data_file(), *group_, program.make_policy) {}

  bool has_news() const override { return true; }
  void pump(Listener& listener) override {
    loop_.advance();
    SharedMemoryLink::pump(listener);
  }

 private:
  std::unique_ptr<EnvGroup> group_;
  Worker loop_;
};

class LocalTransport final : public Transport {
 public:
  LocalTransport(WorkerProgram program, Range envs, uint32_t workers)
      : Transport(workers == 0 ? Kind::kInCaller : Kind::kProcesses,
                  {{envs, {0, std::max(workers, 1U)}}}),
        program_(std::move(program)) {}

  std::unique_ptr<Link> connect(uint32_t worker, Range envs, shm::WaitPolicy policy) override {
    const os::Handle control_file = os::anonymous_file("ringstep-control");
    if (kind() == Kind::kInCaller) {
      return std::make_unique<InCallerLink>(envs, control_file, *this, program_);
    }
    const os::Handle& wakers_end = pool_bell().line->waker;
    const Invitation invitation{.data = data_file().checked(),
                                .caller = caller_.checked(),
                                .caller_id = os::process_id(),
                                .bell = bell_file().checked(),
                                .wake_line = wakers_end ? wakers_end.checked() : -1};
    return std::make_unique<ProcessLink>(worker, envs, control_file, policy, program_.start,
                                         invitation);
  }

 private:
  WorkerProgram program_;
  os::Handle caller_ = os::scratch_file("ringstep-caller");
  std::shared_ptr<void> presence_ = os::mark_presence(caller_);
};

}  // namespace

std::unique_ptr<Transport> local_transport(const WorkerProgram& program, Range envs,
                                           uint32_t workers) {
  require(workers > 0 || program.make_group, "these envs need workers: num_workers cannot be 0");
  // A worker takes this variable when it begins to serve. Each new one would get here again.
  require(workers == 0 || !os::variable(Invitation::kVariable),
          "this process was started as a pool's worker, and opens a pool instead of serving: a "
          "worker's program must not be the one that opens the pool");
  return std::make_unique<LocalTransport>(program, envs, workers);
}

}  // namespace ringstep::internal
