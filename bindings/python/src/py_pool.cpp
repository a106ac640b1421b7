#include "py_pool.hpp"

#include "python_group.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::python {
namespace {

using namespace nb::literals;

PoolOptions make_options(std::optional<uint32_t> workers, std::optional<double> timeout,
                         uint32_t restarts, bool seed_globals) {
  return {.num_workers = workers,
          .worker_timeout = to_timeout(timeout),
          .max_restarts = restarts,
          .seed_globals = seed_globals,
          .on_warning =
              [](const std::string& message) {
                const HeldGil lock;
                nb::module_::import_("ringstep._errors")
                    .attr("log_warning")(nb::bytes(message.data(), message.size()));
              },
          .on_wait =
              [] {
                const HeldGil lock;
                if (PyErr_CheckSignals() != 0) throw nb::python_error();
              }};
}

Value to_value(nb::handle object, const nb::object& hooks) {
  std::string bytes;
  ObjectWriter(hooks).value(object, bytes);
  return internal::decode(bytes);
}

/// `config(first, count)` gives a worker's configuration, and `host()` the one for local envs.
EnvSource python_source(std::vector<std::string> command, const nb::callable& config,
                        const nb::callable& host, const nb::object& hooks) {
  auto launch = std::make_shared<internal::Launch>(std::move(command));
  launch->config = [config, hooks](uint32_t first, uint32_t count) {
    const HeldGil lock;
    std::string bytes;
    ObjectWriter(hooks).value(config(first, count), bytes);
    return bytes;
  };
  launch->local_group = [host] { return make_python_group(host()); };
  return EnvSource(launch);
}

nb::dict stats_of(PyPool& pool) {
  const Stats stats = pool.core().stats(Turn(pool.core(), true));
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

}  // namespace

PyPool::PyPool(const EnvSource& source, uint32_t size, PoolOptions options, const nb::object& hooks)
    : local_(options.num_workers == 0U), reader_(hooks), writer_(hooks) {
  unlocked([&] { pool_.emplace(source, size, std::move(options)); });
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

nb::list PyPool::call(const EnvIdList& ids, nb::handle request) {
  const std::string shared = encode(request);
  return read_replies(unlocked([&] {
    const Turn turn(core());
    core().start_call(turn, rows(ids), {.shared = shared});
    return core().wait_call(turn, std::nullopt);
  }));
}

void PyPool::start_call(const EnvIdList& ids, nb::handle request) {
  const Turn turn(core());
  core().start_call(turn, rows(ids), {.shared = encode(request)});
}

nb::list PyPool::wait_call(std::optional<double> timeout) {
  return read_replies(
      unlocked([&] { return core().wait_call(Turn(core()), to_timeout(timeout)); }));
}

void PyPool::set(const EnvIdList& ids, nb::handle request, nb::handle values,
                 const std::string& key) {
  const std::string shared = encode(request);
  const std::vector<std::string> each = encode_each(values);
  read_replies(unlocked(
      [&] { return core().set(Turn(core()), rows(ids), {.shared = shared, .own = each}, key); }));
}

nb::list PyPool::read_replies(const std::vector<internal::CallTable::Reply>& replies) {
  nb::list results;
  for (const auto& reply : replies) {
    if (reply.failure) throw EnvError(*reply.failure);
    results.append(reader_.read(reply.value));
  }
  return results;
}

void PyPool::drain() {
  for (const Batch& batch : unlocked([&] { return core().drain(Turn(core())); })) discard(batch);
}

void PyPool::discard(const Batch& batch) {
  using internal::RecordKind;
  for (const auto& note : batch.internals().notes) {
    if (note.kind != RecordKind::kInfo && note.kind != RecordKind::kFinalInfo) continue;
    reader_.read(batch.internals().text(note));
  }
}

void PyPool::close(std::optional<double> timeout) {
  unlocked([&] { core().close(to_timeout(timeout)); });
}

void bind_pool(nb::module_& module) {
  nb::class_<EnvSource>(module, "Source")
      .def_static("python", &python_source)
      .def_static("native",
                  [](const std::string& name, nb::handle config, const nb::object& hooks) {
                    return EnvSource::native(name, to_value(config, hooks));
                  })
      .def_static("executable",
                  [](std::vector<std::string> command, nb::handle config, const nb::object& hooks) {
                    return EnvSource::executable(std::move(command), to_value(config, hooks));
                  });

  nb::class_<PyPool>(module, "Pool")
      .def(
          "__init__",
          [](PyPool* self, const EnvSource& source, uint32_t size, const nb::object& hooks,
             std::optional<uint32_t> workers, std::optional<double> timeout, uint32_t restarts,
             bool seed_globals) {
            new (self)
                PyPool(source, size, make_options(workers, timeout, restarts, seed_globals), hooks);
          },
          "source"_a, "size"_a, "hooks"_a, "num_workers"_a.none(), "worker_timeout"_a.none(),
          "max_restarts"_a, "seed_globals"_a)
      .def_prop_ro("num_workers", [](PyPool& pool) { return pool.core().num_workers(); })
      .def_prop_ro("closed", [](PyPool& pool) { return pool.core().closed(); })
      .def_prop_ro(
          "call_started",
          [](PyPool& pool) { return pool.core().peek([&] { return pool.core().call_started(); }); })
      .def("spec",
           [](PyPool& pool) {
             return pool.reader().read(
                 internal::encode(internal::spec_to_value(pool.core().spec())));
           })
      .def("worker_pids",
           [](PyPool& pool) { return pool.core().worker_pids(Turn(pool.core(), true)); })
      .def("stats", &stats_of)
      .def("call", &PyPool::call, "env_ids"_a.none(), "request"_a)
      .def("start_call", &PyPool::start_call, "env_ids"_a.none(), "request"_a)
      .def("wait_call", &PyPool::wait_call, "timeout"_a.none())
      .def("set", &PyPool::set, "env_ids"_a.none(), "request"_a, "values"_a, "key"_a)
      .def("release_remote",
           [](PyPool& pool, uint32_t env, uint64_t id) { pool.core().release_remote(env, id); })
      .def("drain", &PyPool::drain)
      .def("close", &PyPool::close, "timeout"_a.none());
}

}  // namespace ringstep::python
