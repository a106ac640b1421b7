#include "python_group.hpp"

#include "protocol/record.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::python {

PythonGroup::PythonGroup(nb::object envs)
    : python_(std::move(envs)),
      writer_(python_.attr("hooks")),
      reader_(python_.attr("hooks")),
      local_(nb::cast<bool>(python_.attr("local"))) {}

PythonGroup::~PythonGroup() { messenger_->connect(nullptr); }

void PythonGroup::enter() {
  lock_.emplace();
  messenger_->begin_command();
  stopped_ = false;
}

void PythonGroup::leave() {
  messenger_->end_command();
  if (closing_) messenger_->connect(nullptr);
  lock_.reset();
}

void PythonGroup::idle() {
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void PythonGroup::connect(const Caller& caller) {
  messenger_->connect(caller.send);
  python_.attr("seeds_globals") = caller.seeds_globals;
  python_.attr("restarts") = caller.restarts;
  python_.attr("set_queued") =
      nb::cpp_function([set = caller.set_queued](bool queued) { set(queued); });
  python_.attr("post") =
      nb::cpp_function([messenger = messenger_](const nb::bytes& message, bool may_wait) {
        return messenger->post(view_of(message), may_wait);
      });
}

void PythonGroup::load(std::string_view config, uint32_t first, uint32_t count) {
  guarded([&] { python_.attr("load")(reader_.read(config), first, count); });
}

void PythonGroup::build(uint32_t env) {
  guarded([&] { python_.attr("build")(env); });
}

Spec PythonGroup::spec() {
  return guarded([&] { return take_description(python_.attr("describe")()); });
}

bool PythonGroup::describe_like(const Spec& spec, const std::string& nesting, bool may_differ) {
  const std::array<int64_t, 1> rank{std::ssize(spec.reward_shape)};
  const nb::object reward_shape = copied_array(DType::kInt64, rank, spec.reward_shape.data());
  const Spec own = take_description(python_.attr("describe_like")(to_bytes(nesting), reward_shape));
  if (internal::describe_shapes(own) != internal::describe_shapes(spec)) return false;
  if (nesting_ != nesting && !may_differ) python_.attr("refuse_nesting")();
  return nesting_ == nesting;
}

Spec PythonGroup::take_description(const nb::object& parts) {
  std::string bytes;
  writer_.value(nb::object(parts[0]), bytes);
  const Value described = internal::decode(bytes);
  Spec spec = internal::spec_from_value(described);
  nesting_ = internal::nesting_in(described);
  observation_.emplace(nb::object(parts[1]), spec.observations);
  action_.emplace(nb::object(parts[2]), spec.actions);
  spec_ = internal::without_bounds(spec);
  return spec;
}

void PythonGroup::call(uint32_t env, internal::Verb verb, const internal::RowArguments& request,
                       std::string& reply) {
  guarded([&] {
    const auto read = [&](std::string_view bytes) {
      return converting([&] { return reader_.read(bytes); });
    };
    const nb::object value = request.own.empty() ? nb::none() : read(request.own);
    const nb::object result = python_.attr("call")(env, verb, read(request.shared), value);
    appending(reply, [&] { writer_.value(result, reply); });
  });
}

std::string PythonGroup::changing_call() {
  return nb::cast<std::string>(python_.attr("changing_call"));
}

void PythonGroup::close(uint32_t env) {
  closing_ = true;
  guarded([&] { python_.attr("close")(env); });
}

void PythonGroup::seed_globals(uint64_t seed) {
  guarded([&] { python_.attr("seed_globals")(seed); });
}

void PythonGroup::release_remote(uint64_t id) {
  guarded([&] { writer_.release(id); });
}

void PythonGroup::discard_info(std::string_view info) {
  internal::for_each_remote(info, [&](uint64_t id) { release_remote(id); });
}

void PythonGroup::raise_for(const nb::python_error& error) {
  const bool is_stop = local_ && keep_if_stop(error);
  stopped_ = stopped_ || is_stop;
  throw env_raised(converting([&] { return python_.attr("explain")(error.value(), is_stop); }));
}

internal::EnvRaised env_raised(const nb::object& parts) {
  const auto text = [&](int index) {
    return std::string(view_of(nb::bytes(nb::object(parts[index]))));
  };
  const auto kind = nb::cast<internal::FailureKind>(parts[0]);
  if (nb::len(parts) == 2) return {kind, text(1)};
  return {kind, EnvFailure{text(1), text(2), text(3), text(4)}};
}

std::unique_ptr<internal::EnvGroup> make_python_group(nb::object envs) {
  const bool hosted = nb::cast<bool>(envs.attr("hosted"));
  return hosted ? make_hosted_group(std::move(envs)) : make_gymnasium_group(std::move(envs));
}

}  // namespace ringstep::python
