// The interpreter lock, for a caller's thread that is inside the engine.
//
// Before Python 3.14, a daemon thread that asks for the lock while the interpreter exits is unwound
// on the spot, which aborts the process if a destructor asked. These classes make such a thread
// sleep until the process ends.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <thread>

namespace ringstep::python {

template <class Acquire>
auto acquire_or_sleep(Acquire&& acquire) {
  try {
    return acquire();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class HeldGil {
 public:
  HeldGil() : state_(acquire_or_sleep([] { return PyGILState_Ensure(); })) {}
  HeldGil(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    acquire_or_sleep([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

template <class Work>
auto without_gil(Work&& work) {
  const ReleasedGil released;
  return work();
}

/// A Python callable that the engine may copy and destroy without the interpreter lock.
inline std::shared_ptr<nanobind::callable> share(nanobind::callable function) {
  return {new nanobind::callable(std::move(function)), [](nanobind::callable* last) {
            const HeldGil lock;
            delete last;
          }};
}

}  // namespace ringstep::python
