#pragma once

#include "protocol/arguments.hpp"
#include "protocol/range.hpp"
#include "protocol/record.hpp"
#include "shm/layout.hpp"

namespace ringstep::internal {

/// The envs that a command names, numbered as in their worker, each with its arguments.
class CommandRows {
 public:
  /// `envs` are the worker's. Throws shm::Corrupt if the command cannot be for them.
  CommandRows(const Command& command, std::string_view payload, Range envs)
      : command_(command), payload_(payload), envs_(envs) {
    const bool fits =
        command.has(Command::kListed)
            ? list_bytes() <= payload.size()
            : envs.contains(command.first) && command.count <= envs.end() - command.first;
    if (command.skip >= command.count || !fits) throw shm::Corrupt("a bad command");
  }

  const Command& command() const { return command_; }
  Range envs() const { return envs_; }
  std::string_view shared() const {
    return payload_.empty() ? payload_ : reader().next(command_.first).shared;
  }
  Seed globals_seed() const { return reader().globals_seed(); }
  uint32_t size() const { return command_.units(); }

  /// Calls `visit(envs)` for each run of consecutive envs that are not finished.
  template <class Visit>
  void for_each_run(Visit&& visit) const {
    internal::for_each_run(command_, payload_, size(), [&](Range run) {
      if (!envs_.contains(run.first) || run.count > envs_.end() - run.first) {
        throw shm::Corrupt("a command for another worker's env");
      }
      visit(Range{run.first - envs_.first, run.count});
    });
  }

  /// Calls `work(env, arguments)` for each env that is not finished.
  template <class Work>
  void for_each(Work&& work) const {
    for_each_while([&](uint32_t env, const RowArguments& arguments) {
      work(env, arguments);
      return true;
    });
  }

  /// The same, until it returns false.
  template <class Work>
  void for_each_while(Work&& work) const {
    if (payload_.empty()) {  // The usual step has nothing to decode.
      static constexpr RowArguments kNone;
      const uint32_t first = command_.first - envs_.first;
      for (uint32_t i = command_.skip, count = command_.count; i < count; ++i) {
        if (!work(first + i, kNone)) return;
      }
      return;
    }
    ArgumentReader arguments = reader();
    for (uint32_t i = 0; i < command_.count; ++i) {
      const uint32_t row = list_bytes() != 0 ? item_at<uint32_t>(payload_, i) : command_.first + i;
      if (!envs_.contains(row)) throw shm::Corrupt("a command for another worker's env");
      const RowArguments own = arguments.next(row);
      if (i >= command_.skip && !work(row - envs_.first, own)) return;
    }
  }

 private:
  size_t list_bytes() const {
    return command_.has(Command::kListed) ? command_.count * sizeof(uint32_t) : 0;
  }
  ArgumentReader reader() const { return ArgumentReader(payload_.substr(list_bytes())); }

  const Command& command_;
  std::string_view payload_;
  Range envs_;
};

}  // namespace ringstep::internal
