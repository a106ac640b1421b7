// The worker program for plug-ins: runs the envs of one plug-in for the pool that started it.
#include <cstdio>

#include "plugin/native_group.hpp"
#include "shm/os/this_process.hpp"
#include "worker/worker_process.hpp"

int main(int argc, char** argv) {
  using namespace ringstep::internal;
  try {
    WorkerProcess process;
    ringstep::os::restore_write_signals_for_children();
    process.serve(*make_plugin_group(argc > 1 ? ringstep::os::argument(argv, 1) : ""));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ringstep-worker: %s\n", error.what());
    return 1;
  }
}
