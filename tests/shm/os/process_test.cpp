#include "shm/os/process.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "shm/os/futex.hpp"
#include "shm/os/held_path.hpp"
#include "shm/os/memory_file.hpp"
#include "shm/os/path.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"
#include "system.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

struct Processes : testing::Test {
  Processes() { fs::create_directories(folder); }
  ~Processes() override {
    std::error_code ignored;
    fs::remove_all(folder.parent_path(), ignored);
  }

  std::unique_ptr<Process> start(const std::string& verb, std::vector<std::string> words = {},
                                 RawHandle other = -1) const {
    words.insert(words.begin(),
                 {to_text(fs::absolute(to_path(CHILD))), verb, std::to_string(file.get())});
    std::vector<std::string> variables = environment();
    variables.emplace_back("WORD=größe=1");
    return spawn({words, variables, to_text(folder)}, std::array{file.get(), other});
  }

  std::string report() const {
    size_t offset = 0;
    return read_new_text(file, offset);
  }

  int reported_id() const {
    while (report().empty()) std::this_thread::sleep_for(1ms);
    return std::stoi(report());
  }

  Handle file = scratch_file("test");
  fs::path folder = fs::temp_directory_path() / ("ringstep-" + std::to_string(process_id())) /
                    to_path("две папки");
};

TEST_F(Processes, GetTheirWordsVariablesDirectoryAndHandlesUnchanged) {
  const std::vector<std::string> words{"",   "a b",      "\"",  "\\", "a b\\", "\\\\\" x",
                                       "\t", "日本語😀", "%X%", "*",  "a\nb"};
  const auto process = start("echo", words);
  ASSERT_TRUE(process->ended(60s));
  EXPECT_EQ(process->fate(), "exited with code 3");
  std::string expected = "größe=1|две папки";
  for (const std::string& word : words) expected += '|' + word;
  EXPECT_EQ(report(), expected);
}

TEST_F(Processes, AreRefusedWithoutAProgramOrADirectory) {
  EXPECT_THROW(spawn({{"no-such-program"}}, {}), Refused);
  EXPECT_THROW(spawn({{to_text(folder / "no-such-program")}}, {}), Refused);
  EXPECT_EQ(find_program({{"no-such-program"}, environment()}), "");
  const fs::path child = to_path(CHILD);
  const Program by_name{{to_text(child.stem())}, {"PATH=" + to_text(child.parent_path())}};
  EXPECT_TRUE(fs::equivalent(to_path(find_program(by_name)), child));
}

TEST_F(Processes, NameTheCrashThatEndedThem) {
#ifdef __SANITIZE_ADDRESS__
  const char* fate = "exited with code 1";
#else
  const char* fate = on_system::kCrashed;
#endif
  const auto process = start("crash");
  ASSERT_TRUE(process->ended(60s));
  EXPECT_EQ(process->fate(), fate);
}

TEST_F(Processes, AreKilledWithTheirOwner) {
  auto process = start("sleep");
  const int id = reported_id();
  EXPECT_EQ(process->id(), id);
  EXPECT_FALSE(process->ended(1ms));
  process.reset();
  EXPECT_FALSE(on_system::exists(id));
}

TEST_F(Processes, SayWhetherTheyHaveLeftChildrenRunning) {
  const auto alone = start("exit");
  ASSERT_TRUE(alone->ended(60s));
  while (alone->has_left_children()) std::this_thread::sleep_for(1ms);

  const auto parent = start("leave");
  ASSERT_TRUE(parent->ended(60s));
  std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(parent->has_left_children());
  on_system::kill(reported_id());
  while (parent->has_left_children()) std::this_thread::sleep_for(1ms);
}

TEST_F(Processes, OneThatWatchesAnotherHasTimeToActWhenThatIsKilled) {
  const auto parent = start("start", {"watch"});
  const int id = reported_id();
  const auto watcher = adopt(id);
  EXPECT_FALSE(watcher->ended(200ms));
  on_system::kill(parent->id());
  EXPECT_TRUE(watcher->ended(60s));
  EXPECT_EQ(report(), std::to_string(id) + " is alone");
}

#ifdef _WIN32
TEST_F(Processes, OneThatDoesNotWatchYetEndsWithWhoeverStartedIt) {
  const auto parent = start("start", {"sleep"});
  const auto child = adopt(reported_id());
  on_system::kill(parent->id());
  EXPECT_TRUE(child->ended(60s));
}
#endif

TEST_F(Processes, WakeEachOther) {
  file = anonymous_file("test");
  allocate(file, 4);
  const auto memory = map(file, 4);
  const auto& word = *reinterpret_cast<std::atomic<uint32_t>*>(memory.get());
  const WakeLine line = make_wake_line();
  const auto process = start("wake", {std::to_string(line.waker.get())}, line.waker.get());
  int sleeps = 0;
  for (; word == 0; ++sleeps) futex_wait(word, 0, 1h, &line);  // A lost wake-up would hang here.
  EXPECT_LE(sleeps, 3);
}

TEST_F(Processes, AHeldPathNeverLeadsToAnotherFileInSilence) {
  std::ofstream(folder / "plug-in") << "first";
  const HeldPath held(to_text(folder / "plug-in"));
  EXPECT_EQ(held.locate(), held.original());
  EXPECT_FALSE(held.out_of_reach() || held.removed() || held.rewritten());

  fs::rename(folder / "plug-in", folder / "old");
  std::ofstream(folder / "plug-in") << "second";
  std::string content;
  std::ifstream(to_path(held.locate())) >> content;
  EXPECT_EQ(held.out_of_reach(), content != "first");
  std::ofstream(folder / "old") << "rewritten";
  EXPECT_TRUE(held.rewritten());
}

}  // namespace
}  // namespace ringstep::os
