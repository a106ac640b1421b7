#pragma once

#include "interruptions.hpp"
#include "messenger.hpp"
#include "object_reader.hpp"
#include "object_writer.hpp"
#include "space_tree.hpp"
#include "worker/env_group.hpp"

namespace ringstep::python {

/// What all envs that are Python objects have in common; subclasses step them. A
/// ringstep._worker.envs.PythonEnvs builds them and serves their rare calls. Create and destroy it
/// with the interpreter lock held.
class PythonGroup : public internal::EnvStepping,
                    public internal::EnvGroup,
                    public internal::EnvCalls {
 public:
  explicit PythonGroup(nb::object envs);
  ~PythonGroup() override;

  void enter() override;
  void leave() override;
  void idle() final;
  void connect(const Caller& caller) final;
  void load(std::string_view config, uint32_t first, uint32_t count) override;
  void build(uint32_t env) final;
  Spec spec() override;
  std::string nesting() const final { return nesting_; }
  void close(uint32_t env) final;
  void seed_globals(uint64_t seed) final;

  EnvStepping& stepping() final { return *this; }
  void discard_info(std::string_view info) final;
  bool was_interrupted() const final { return stopped_; }

  EnvCalls& calls() final { return *this; }
  void call(uint32_t env, internal::Verb verb, const internal::RowArguments& request,
            std::string& reply) final;
  std::string changing_call() final;
  void release_remote(uint64_t id) final;

 protected:
  /// Describes the envs again, with env 0's keys, and says whether they then have the pool's spec.
  /// Unless they `may_differ`, it raises where only the nesting differs.
  bool describe_like(const Spec& spec, const std::string& nesting, bool may_differ);

  /// For ringstep's own code around an env's, which has no side effects. In the caller's process a
  /// signal's handler may raise there, and that is no failure of the env's.
  template <class Work>
  std::invoke_result_t<Work> converting(Work&& work) const {
    return local_ ? despite_interruption(work) : work();
  }

  /// As converting(), for work that appends to `out`.
  template <class Work>
  void appending(std::string& out, Work&& work) const {
    converting([&, start = out.size()] {
      if (out.size() != start) out.resize(start);
      work();
    });
  }

  /// Turns a Python exception into EnvRaised.
  template <class Work>
  std::invoke_result_t<Work> guarded(Work&& work) {
    // This must run after `explain`, which ends a forked child that called sys.exit with its
    // status.
    const struct Finally {
      const PythonGroup& group;
      ~Finally() { group.end_if_child(); }
    } finally{*this};
    try {
      return work();
    } catch (const nb::python_error& error) {
      raise_for(error);
    }
  }

  nb::object python_;  // the PythonEnvs
  ObjectWriter writer_;
  ObjectReader reader_;
  std::optional<SpaceTree> observation_, action_;
  Spec spec_;  // without its bounds

 private:
  [[noreturn]] void raise_for(const nb::python_error& error);
  /// Takes the spec and the two trees that PythonEnvs.describe gives.
  Spec take_description(const nb::object& parts);

  std::string nesting_;
  std::shared_ptr<Messenger> messenger_ = std::make_shared<Messenger>();
  bool local_;
  bool closing_ = false;
  bool stopped_ = false;  // in this command
  std::optional<nb::gil_scoped_acquire> lock_;
};

/// One of the next two, as `envs.hosted` says.
std::unique_ptr<internal::EnvGroup> make_python_group(nb::object envs);
std::unique_ptr<internal::EnvGroup> make_gymnasium_group(nb::object envs);
std::unique_ptr<internal::EnvGroup> make_hosted_group(nb::object envs);

/// From what ringstep._worker.exceptions.describe_exception gives.
internal::EnvRaised env_raised(const nb::object& parts);

}  // namespace ringstep::python
