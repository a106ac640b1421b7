#include "py_pool.hpp"

#include <nanobind/stl/variant.h>

#include "bind.hpp"
#include "errors.hpp"
#include "handover.hpp"
#include "transport/local_transport.hpp"
#include "transport/stream_transport.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::python {
namespace {

using namespace nb::literals;
using internal::Calls;
using internal::Verb;

void log_warning(const std::string& message) {
  const HeldGil lock;
  nb::module_::import_("ringstep._codec.engine_errors").attr("log_warning")(to_bytes(message));
}

void raise_for_signals() {
  const HeldGil lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// `given` is a ringstep._pool.options.PoolOptions.
PoolOptions options_of(nb::handle given) {
  const auto timeout = [&](const char* name) {
    return to_timeout(nb::cast<std::optional<double>>(given.attr(name)));
  };
  return {.num_workers = nb::cast<std::optional<uint32_t>>(given.attr("num_workers")),
          .worker_timeout = timeout("worker_timeout"),
          .max_restarts = nb::cast<uint32_t>(given.attr("max_restarts")),
          .seed_globals = nb::cast<bool>(given.attr("seed_globals")),
          .on_warning = log_warning,
          .on_wait = raise_for_signals,
          .close_timeout = timeout("close_timeout"),
          .wait = nb::cast<Wait>(given.attr("engine_wait"))};
}

/// `config(first, count)` gives the encoded configuration of the worker with those envs, and
/// `hooks.on_message(bytes)` gets what workers send.
void init_pool(PyPool* self,
               const std::variant<internal::WorkerProgram*, internal::Cluster*>& where,
               nb::callable config, uint32_t size, const nb::object& hooks, nb::handle given) {
  internal::Launch launch;
  launch.config = [call = share(std::move(config))](internal::Range envs) {
    const HeldGil lock;
    return std::string(view_of(nb::bytes((*call)(envs.first, envs.count))));
  };
  launch.on_message =
      [call = share(nb::cast<nb::callable>(hooks.attr("on_message")))](std::string_view message) {
        const HeldGil lock;
        try {
          (*call)(to_bytes(message));
        } catch (const nb::python_error& error) {
          // The message may have been handled in part. To repeat a print is better than to lose it.
          if (is_interruption(error)) (*call)(to_bytes(message));
          throw;
        }
      };
  const auto* program = std::get_if<internal::WorkerProgram*>(&where);
  if (program != nullptr) {
    launch.make_transport = internal::on_this_machine(**program);
    if ((*program)->env_step) launch.env_step = (*program)->env_step(launch.config({0, size}));
  } else {
    launch.make_transport = internal::on_cluster(*std::get<internal::Cluster*>(where));
  }
  const PoolOptions options = options_of(given);
  new (self) PyPool(std::move(launch), size, options, hooks,
                    program != nullptr && options.num_workers == 0U);
}

nb::dict stats_of(PyPool& pool) {
  const Stats stats = pool.look([&](const Turn& turn) { return pool.core().stats(turn); });
  nb::dict dict;
  dict["steps"] = stats.steps;
  dict["leased_batches"] = stats.leased_batches;
  dict["copied_batches"] = stats.copied_batches;
  dict["restarts"] = stats.restarts;
  dict["elapsed"] = stats.elapsed;
  dict["env_time"] = stats.env_time;
  dict["wait_time"] = stats.wait_time;
  dict["latency_p50"] = stats.latency_p50;
  dict["latency_p99"] = stats.latency_p99;
  dict["latency_p999"] = stats.latency_p999;
  dict["worker_load"] = stats.worker_load;
  dict["slowest_env"] = stats.slowest_env;
  dict["slowest_env_time"] = stats.slowest_env_time;
  return dict;
}

void take_replies(PyPool& pool) {
  pool.now_or_next([](const Turn& turn) { turn->calls.take(); });
}

/// The replies stay pending, for the pool's Handover.
template <class Start>
nb::list replies_to(PyPool& pool, Timeout timeout, Start&& start) {
  const auto replies = pool.drive([&](const Turn& turn) {
    return pool.unlocked([&] {
      start(turn->calls);
      return turn->calls.wait(timeout);
    });
  });
  try {
    replies->throw_if_failed();
  } catch (const Error& error) {
    const nb::object exception = to_exception(error);
    take_replies(pool);
    raise_exception(exception);
  }
  nb::list objects;
  for (const std::string_view value : replies->values) objects.append(pool.reader().read(value));
  return objects;
}

nb::list call(PyPool& pool, const EnvIdList& ids, Verb verb, nb::handle arguments) {
  const std::string shared = pool.encode(arguments);
  return replies_to(pool, {},
                    [&](Calls& calls) { calls.start(pool.rows(ids), verb, {.shared = shared}); });
}

void start_call(PyPool& pool, Verb verb, nb::handle arguments) {
  const std::string shared = pool.encode(arguments);
  pool.drive([&](const Turn& turn) {
    turn->calls.start_async(pool.core().all(), verb, {.shared = shared});
  });
}

nb::list wait_call(PyPool& pool, std::optional<double> timeout) {
  return replies_to(pool, to_timeout(timeout), [](Calls& /*calls*/) {});
}

void set(PyPool& pool, const EnvIdList& ids, nb::handle arguments, nb::handle values,
         const std::string& key) {
  const std::string shared = pool.encode(arguments);
  std::map<PyObject*, std::string> encoded;  // One object for many envs is encoded and sent once.
  std::vector<std::string_view> each;
  const nb::list held(values);
  PyObject* previous = nullptr;
  for (const nb::handle value : held) {
    if (std::exchange(previous, value.ptr()) == value.ptr()) {
      each.push_back(each.back());
      continue;
    }
    const auto [place, is_new] = encoded.try_emplace(value.ptr());
    if (is_new) place->second = pool.encode(value);
    each.push_back(place->second);
  }
  replies_to(pool, {}, [&](Calls& calls) {
    calls.start_set(pool.rows(ids), {.shared = shared, .borrowed = each}, key);
  });
  take_replies(pool);
}

/// Does nothing unless a request has been posted since the count was `posted`.
void mark_interrupted(PyPool& pool, uint64_t posted) {
  pool.now_or_next([posted](const Turn& turn) {
    if (turn->sender.posted() == posted) return;
    turn->deliveries.mark_interrupted();
    turn->calls.mark_interrupted();
  });
}

}  // namespace

PyPool::PyPool(internal::Launch launch, uint32_t size, PoolOptions options, const nb::object& hooks,
               bool in_caller)
    : in_caller_(in_caller), reader_(hooks), writer_(hooks) {
  core_ = unlocked([&] {
    return std::make_unique<internal::PoolCore>(
        std::make_shared<internal::Launch>(std::move(launch)), size, std::move(options));
  });
  remotes_->core = core_.get();
  if (in_caller) raise_postponed();
}

PyPool::~PyPool() {
  remotes_->core = nullptr;
  const bool closes_here = in_caller_ && !core_->closed();
  unlocked([&] { core_.reset(); });  // Closing may wait for threads that need the lock.
  if (closes_here) take_stop();      // A finalizer cannot raise it, and another pool must not.
}

void PyPool::catch_up(const Turn& turn) {
  for (const auto& work : std::exchange(later_, {})) work(turn);
}

void PyPool::close(Timeout timeout) {
  rollout_memory_ = {};
  if (core_->forked()) return core_->close(timeout);
  if (inside_call()) {
    const internal::OnExit note([this] {
      must_close_ = core_->closed();
      set_closed_by_handler(must_close_ && in_caller_);
    });
    return unlocked([&] { core_->close_inside_call(*turn_, timeout); });
  }
  const Turn turn(*core_, true);
  const Driving driving(*this, turn);
  with_postponed([&] { unlocked([&] { core_->close(turn, timeout); }); });
}

void PyPool::finish_closing() noexcept {
  if (turn_ != nullptr) return;  // This was a call inside the one that was meant, and was refused.
  must_close_ = false;
  set_closed_by_handler(false);
  try {
    const Turn turn(*core_, true);
    const Driving driving(*this, turn);
    unlocked([&] { core_->close(turn, std::nullopt); });
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("closing a ringstep pool");
  } catch (const std::exception& error) {
    PySys_FormatStderr("ringstep: while closing, %s\n", error.what());
  }
}

std::string PyPool::encode(nb::handle object) {
  std::string bytes;
  writer_.value(object, bytes);
  return bytes;
}

std::vector<std::string> PyPool::encode_each(nb::handle list) {
  std::vector<std::string> each;
  if (list.is_none()) return each;
  for (const nb::handle item : list) each.push_back(encode(item));
  return each;
}

void bind_pool(nb::module_& module) {
  nb::class_<RemoteHold>(module, "RemoteHold");  // NOLINT(bugprone-unused-raii)
  nb::class_<PyPool>(module, "Pool")
      .def("__init__", &init_pool, "where"_a, "config"_a, "size"_a, "hooks"_a, "options"_a)
      .def_prop_ro("num_workers", [](PyPool& pool) { return pool.core().num_workers(); })
      .def_prop_ro("belongs_to_parent", [](PyPool& pool) { return pool.core().forked(); })
      .def_prop_ro("closed", [](PyPool& pool) { return pool.core().closed(); })
      .def_prop_ro("lost_while_closing",
                   [](PyPool& pool) {
                     return to_bytes(pool.peek([](auto& parts) {
                       return parts.supervisor.lost_while_closing().value_or("");
                     }));
                   })
      .def_prop_ro("can_wait_for_call",
                   [](PyPool& pool) {
                     return pool.peek([](auto& parts) { return parts.calls.can_wait(); });
                   })
      .def_prop_ro("call_pending",
                   [](PyPool& pool) {
                     return pool.peek([](auto& parts) { return parts.calls.async_pending(); });
                   })
      .def("require_no_call",
           [](PyPool& pool) {
             if (!pool.core().closed())
               pool.peek([](auto& parts) { parts.calls.require_no_async(); });
           })
      .def("spec",
           [](PyPool& pool) {
             return pool.reader().read_dict(
                 internal::encode(internal::spec_to_value(pool.core().spec())));
           })
      .def("worker_pids",
           [](PyPool& pool) {
             return pool.look(
                 [](const Turn& turn) { return internal::PoolCore::worker_pids(turn); });
           })
      .def("stats", &stats_of)
      .def("call", &call, "env_ids"_a.none(), "verb"_a, "arguments"_a)
      .def("start_call", &start_call)
      .def("wait_call", &wait_call, "timeout"_a.none())
      .def("set", &set, "env_ids"_a.none(), "arguments"_a, "values"_a, "key"_a)
      .def("handover",
           [](PyPool& pool) { return Handover{nb::find(pool), [&pool] { take_replies(pool); }}; })
      .def_prop_ro(
          "posted",
          [](PyPool& pool) { return pool.peek([](auto& parts) { return parts.sender.posted(); }); })
      .def("mark_interrupted", &mark_interrupted)
      .def_prop_ro("held_remotes", [](PyPool& pool) { return pool.remotes()->held; })
      .def(
          "close",
          [](PyPool& pool, std::optional<double> timeout) { pool.close(to_timeout(timeout)); },
          "timeout"_a.none());
}

}  // namespace ringstep::python
