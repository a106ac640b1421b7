// The other process of process_test.cpp: child VERB HANDLE [WORD...]. It reports to that file.
#include <cstdlib>
#include <thread>

#include "shm/os/futex.hpp"
#include "shm/os/memory_file.hpp"
#include "shm/os/path.hpp"
#include "shm/os/process.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"

#ifdef _WIN32
#include <process.h>
#include <windows.h>
#else
#include <unistd.h>
#endif

namespace os = ringstep::os;
using namespace std::chrono_literals;

int main(int argc, char** argv) {
  std::vector<std::string> words(argc);
  for (int i = 0; i < argc; ++i) words[i] = os::argument(argv, i);
  const std::string& verb = words.at(1);
  const os::Handle file(std::stoi(words.at(2)));
  const auto report = [&](const std::string& text) {
    os::write_at(file, 0, std::as_bytes(std::span(text)));
  };

  if (verb == "echo") {
    std::string text = os::variable("WORD").value_or("none") + '|' +
                       os::to_text(std::filesystem::current_path().filename());
    for (int i = 3; i < argc; ++i) text += '|' + words[i];
    report(text);
    return 3;
  }
  if (verb == "exit") return 0;
  if (verb == "leave") {  // It leaves a child behind, and reports that one's id.
#ifdef _WIN32
    const intptr_t left = _spawnl(_P_NOWAIT, argv[0], "child", "stay", "-1", nullptr);
    report(std::to_string(GetProcessId(reinterpret_cast<HANDLE>(left))));
    return 0;
#else
    if (const pid_t left = fork()) {
      report(std::to_string(left));
      return 0;
    }
#endif
  }
  if (verb == "crash") {
    volatile int* volatile nowhere = nullptr;
    *nowhere = 1;
  }
  if (verb == "wake") {  // The file is a memory file here.
    const os::WakeLine line{{}, os::Handle(std::stoi(words.at(3)))};
    const auto memory = os::map(file, os::size_of_file(file));
    auto& word = *reinterpret_cast<std::atomic<uint32_t>*>(memory.get());
    std::this_thread::sleep_for(100ms);
    word = 1;
    os::futex_wake(word, &line);
  }
  std::unique_ptr<os::Process> child;
  if (verb == "start") {  // The next word is its child's verb, and that child gets its id.
    const std::vector<std::string> command{words[0], words.at(3), words[2],
                                           std::to_string(os::process_id())};
    child = os::spawn({command, os::environment()}, std::array{file.get()});
  }
  if (verb == "watch") {
    os::when_process_ends(std::stoi(words.at(3)), {}, [&] {
      report(std::to_string(os::process_id()) + " is alone");
      os::kill_own_family();
    });
  }
  if (verb == "watch" || verb == "sleep") report(std::to_string(os::process_id()));
  std::this_thread::sleep_for(600s);
}
