// An env that does what its action says. It observes {its index, its last seed, its steps}, gives
// its second action tensor, if the keyword `echo` asks for one, as the reward, and reports its
// steps in the info.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <thread>

#include "system.hpp"

namespace obedient {

enum Order : int64_t { kStep, kEnd, kFail, kDie, kBlock };

inline void wait_for_file(const std::string& path) {
  while (!std::filesystem::exists(path)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

inline void touch(const std::string& path) {
  if (std::FILE* file = std::fopen(path.c_str(), "w")) std::fclose(file);
}

/// Holds up an env that was told to block. Give path() to the env as the keyword `gate`.
class Gate {
 public:
  Gate() { clear(); }
  Gate(const Gate&) = delete;
  ~Gate() { clear(); }

  const std::string& path() const { return path_; }
  void wait_until_reached() const { wait_for_file(path_ + ".reached"); }
  void open() const { touch(path_); }

 private:
  void clear() const {
    std::remove(path_.c_str());
    std::remove((path_ + ".reached").c_str());
  }

  std::string path_ = (std::filesystem::temp_directory_path() / "ringstep-gate-").string() +
                      std::to_string(on_system::own_id());
};

}  // namespace obedient
