#include "py_view.hpp"

#include "bind.hpp"
#include "errors.hpp"
#include "handover.hpp"

namespace ringstep::python {
namespace {

using namespace nb::literals;
using internal::Rows;

/// A ringstep._pool.reset.ResetCall, in the form that the engine takes.
class ResetCall {
 public:
  ResetCall(PyPool& pool, nb::handle call)
      : seed_(nb::cast<internal::Seed>(call.attr("seed"))),
        seeds_(nb::cast<std::vector<internal::Seed>>(call.attr("seeds"))),
        mask_(call.attr("mask")),
        each_(pool.encode_each(call.attr("each"))) {
    const nb::object shared = call.attr("keywords");
    if (nb::len(shared) > 0) shared_ = pool.encode(shared);
  }

  internal::Arguments arguments() const {
    return {
        seed_, seeds_, {static_cast<const uint8_t*>(mask_.data()), mask_.size()}, shared_, each_};
  }

 private:
  internal::Seed seed_;
  std::vector<internal::Seed> seeds_;
  nb::bytes mask_;
  std::vector<std::string> each_;
  std::string shared_;
};

/// An array such as recv gives is read here. Python reads all else, and explains what is wrong.
EnvIdList env_ids_in(nb::handle given, uint32_t size) {
  if (given.is_none()) return std::nullopt;
  if (array_dtype(given) == DType::kInt64 && shape_of(given).size() == 1 &&
      PyArray_ISCARRAY_RO(as_array(given))) {
    const std::span<const uint64_t> wide(data_of<uint64_t>(given), shape_of(given)[0]);
    uint64_t signs = 0;
    for (const uint64_t id : wide) signs |= id | (size - 1 - id);
    if (signs >> 63 == 0) return std::vector<uint32_t>(wide.begin(), wide.end());
  }
  const nb::object read = nb::module_::import_("ringstep._pool.options").attr("env_id_list");
  return nb::cast<EnvIdList>(read(given, size));
}

void write_bytes(const internal::StepActions& actions, std::string& out) {
  out.clear();
  for (const Actions& tensor : actions.tensors) {
    out += static_cast<char>(tensor.dtype);
    if (tensor.data == nullptr) continue;
    out.append(static_cast<const char*>(tensor.data), tensor.count * size_of(tensor.dtype));
  }
  for (const std::string& values : actions.values) out += values;
}

nb::object amend_with(nb::handle amend, Format format, nb::handle result, nb::handle reset_infos) {
  if (format == Format::kGymnasium) return amend.attr("gymnasium")(result);
  if (format == Format::kListed) return amend.attr("listed")(result);
  if (format == Format::kSingle) return amend.attr("single")(result);
  return amend.attr("sb3")(result, reset_infos);
}

}  // namespace

PyView::PyView(PyPool& pool, AutoresetMode mode, nb::handle observation, nb::handle action,
               nb::object amend)
    : pool_(pool),
      core_(pool.core()),
      view_(std::make_shared<internal::View>(core_, mode)),
      reader_(nb::borrow(pool.reader().hooks())),
      amend_(std::move(amend)),
      observation_(observation, core_.spec().observations),
      splitter_(action, core_.spec(), pool.writer()),
      finals_(observation_) {}

internal::Op PyView::pending_op() const {
  return pool_.peek([&](auto& parts) { return view_->pending(parts); });
}

std::optional<std::string> PyView::pending() const {
  const internal::Op op = pending_op();
  if (op == internal::Op::kIdle) return std::nullopt;
  return name_of(op);
}

bool PyView::interrupted() const {
  return pool_.peek([](auto& parts) { return parts.deliveries.lock_step().interrupted; });
}

void PyView::step_in_any_state() {
  pool_.drive([&](const Turn& turn) { view_->step_in_any_state(turn); });
}

void PyView::start_reset(nb::handle call) {
  start([&](const Turn& turn) {
    const ResetCall reset(pool_, call);
    pool_.unlocked([&] { view_->start_reset(turn, reset.arguments()); });
  });
}

void PyView::send_reset(const EnvIdList& ids, nb::handle call) {
  start([&](const Turn& turn) {
    view_->send_reset(turn, pool_.rows(ids), ResetCall(pool_, call).arguments());
  });
}

void PyView::set_autoreset(const EnvIdList& ids, nb::handle call, bool once) {
  pool_.drive([&](const Turn& turn) {
    view_->set_autoreset(turn, pool_.rows(ids), ResetCall(pool_, call).arguments(), once);
  });
}

void PyView::start_step(nb::handle actions) {
  start([&](const Turn& turn) { view_->start_step(turn, split(turn, actions, core_.all())); });
}

void PyView::send(nb::handle env_ids, nb::handle actions) {
  const EnvIdList ids = env_ids_in(env_ids, core_.size());
  const Rows rows = pool_.rows(ids);
  start([&](const Turn& turn) { view_->send(turn, rows, split(turn, actions, rows)); });
}

nb::tuple PyView::step(nb::handle actions) {
  Batch batch = pool_.drive([&](const Turn& turn) {
    // Only the wait releases the lock, so that no thread can change the actions meanwhile.
    view_->start_step(turn, split(turn, actions, core_.all()));
    splitter_.release();
    return pool_.unlocked([&] { return view_->wait(turn, std::nullopt); });
  });
  return read(std::move(batch), Format::kGymnasium);
}

nb::tuple PyView::wait(Format format, std::optional<double> timeout, nb::handle reset_infos) {
  Batch batch = pool_.drive([&](const Turn& turn) {
    // SB3's formats are those of a step.
    const internal::Op op = view_->pending(*turn);
    if (is_sb3(format) && (op == internal::Op::kReset || op == internal::Op::kRestore)) {
      const std::string name = name_of(op);
      throw Error(ErrorCode::kNotPending, "a " + name + " was interrupted: " + name);
    }
    return pool_.unlocked([&] { return view_->wait(turn, to_timeout(timeout)); });
  });
  return read(std::move(batch), format, reset_infos);
}

nb::tuple PyView::receive(Format format, size_t least, size_t most, std::optional<double> timeout) {
  Batch batch = pool_.drive([&](const Turn& turn) {
    return pool_.unlocked([&] { return view_->receive(turn, least, most, to_timeout(timeout)); });
  });
  const nb::object ids = env_ids_of(batch);
  return nb::make_tuple(ids, read(std::move(batch), format));
}

nb::list PyView::queued() const {
  nb::list envs;
  pool_.drive([&](const Turn& turn) {
    for (uint32_t env = 0; env < turn->table.size(); ++env) {
      if (turn->table.is_queued(env)) envs.append(env);
    }
  });
  return envs;
}

size_t PyView::queued_count() const {
  size_t count = 0;
  pool_.drive([&](const Turn& turn) { count = turn->table.queued(); });
  return count;
}

nb::tuple PyView::reset_single(uint32_t env, nb::handle call) {
  return single([&](const Turn& turn) {
    const ResetCall reset(pool_, call);
    pool_.unlocked([&] { view_->start_single_reset(turn, env, reset.arguments()); });
  });
}

nb::tuple PyView::step_single(uint32_t env, nb::handle batch_of_one) {
  return single([&](const Turn& turn) {
    const auto actions = split(turn, batch_of_one, std::span<const uint32_t>(&env, 1));
    write_bytes(actions, asked_action_);
    if (view_->single_step_pending(turn) && asked_action_ == sent_action_) return;
    view_->start_single_step(turn, env, actions);
    sent_action_.swap(asked_action_);
  });
}

void PyView::take(bool unread) {
  pool_.now_or_next([view = view_, unread](const Turn& turn) { view->take(turn, unread); });
  for (size_t i = 0; !unread && i < holds_.size(); ++i)
    nb::inst_ptr<RemoteHold>(holds_[i])->begin();
  holds_.clear();
}

template <class Start>
nb::tuple PyView::single(Start&& start) {
  Batch batch = pool_.drive([&](const Turn& turn) {
    start(turn);
    return pool_.unlocked([&] { return view_->wait_single(turn); });
  });
  return read(std::move(batch), Format::kSingle);
}

void PyView::let_carriers_send(const Turn& turn) {
  internal::Transport& transport = turn->supervisor.workers().transport();
  if (transport.kind() != internal::Transport::Kind::kRemote) return;
  without_gil([&] { transport.wait_until_sent(); });
}

nb::tuple PyView::convert(Batch batch, Format format, nb::handle reset_infos, HoldsById* known) {
  const internal::OnExit forget([this] { reader_.remotes.clear(); });
  nb::tuple result =
      BatchReader(std::move(batch), observation_, reader_).read(format, reset_infos, finals_);
  if (!amend_.is_none()) result = nb::tuple(amend_with(amend_, format, result, reset_infos));
  for (const auto& [id, remote] : reader_.remotes) {
    nb::object hold = nb::cast(RemoteHold(pool_.remotes(), id));
    if (known != nullptr) hold = known->try_emplace(id, hold).first->second;
    remote.attr("_hold") = holds_.emplace_back(std::move(hold));
  }
  return result;
}

nb::tuple PyView::convert_pending(Batch batch, Format format, nb::handle reset_infos,
                                  HoldsById* known) {
  try {
    holds_.clear();
    return convert(std::move(batch), format, reset_infos, known);
  } catch (const nb::python_error& error) {
    if (!is_interruption(error)) take(true);
    throw;
  } catch (const Error&) {
    take();  // It is corrupt, so its Remotes cannot be found.
    throw;
  }
}

nb::tuple PyView::read(Batch batch, Format format, nb::handle reset_infos) {
  if (batch.internals().failed) raise_failure(batch);
  return convert_pending(std::move(batch), format, reset_infos);
}

std::optional<nb::object> PyView::read_survivors(const Batch& batch) {
  // ringstep's warnings come only once. If one is made an error, the rows can be read after it.
  for (bool has_warned = false;; has_warned = true) {
    try {
      holds_.clear();
      Batch rows = batch.internals().survivors();
      const nb::object ids = env_ids_of(rows);
      const nb::object type = nb::module_::import_("ringstep").attr("Batch");
      return type(ids, *convert(std::move(rows), Format::kGymnasium, {}));
    } catch (const nb::python_error& error) {
      if (is_interruption(error)) throw;
      if (has_warned || !error.matches(PyExc_Warning)) return std::nullopt;
    } catch (const Error&) {
      take();  // It is corrupt, so its Remotes cannot be found.
      throw;
    }
  }
}

void PyView::raise_failure(const Batch& batch) {
  const std::optional<nb::object> survivors = read_survivors(batch);
  const nb::object exception = to_exception(batch.internals().errors());
  if (survivors) attach_results(exception, "batch", *survivors);
  take(!survivors);
  raise_exception(exception);
}

internal::StepActions PyView::split(const Turn& turn, nb::handle actions, const Rows& rows,
                                    nb::list* parts) {
  turn->calls.require_no_async();  // View would say so too, but only after any bad action.
  return splitter_.split(actions, rows, parts);
}

void bind_view(nb::module_& module) {
  nb::class_<PyView>(module, "View")
      .def(nb::init<PyPool&, AutoresetMode, nb::handle, nb::handle, nb::object>(), "pool"_a,
           "mode"_a, "observation"_a, "action"_a, "amend"_a = nb::none(), nb::keep_alive<1, 2>())
      .def("handover",
           [](PyView& view) { return Handover{nb::find(view), [&view] { view.take(); }}; })
      .def_prop_ro("pending", &PyView::pending)
      .def_prop_ro("interrupted", &PyView::interrupted)
      .def("step_in_any_state", &PyView::step_in_any_state)
      .def("step_past_endings", &PyView::step_past_endings)
      .def("start_reset", &PyView::start_reset)
      .def("start_step", &PyView::start_step, "actions"_a.none())
      .def("step", &PyView::step, "actions"_a.none())
      .def("wait", &PyView::wait, "format"_a, "timeout"_a.none(), "reset_infos"_a.none())
      .def("send", &PyView::send, "env_ids"_a.none(), "actions"_a.none())
      .def("send_reset", &PyView::send_reset, "env_ids"_a.none(), "call"_a)
      .def("receive", &PyView::receive, "format"_a, "least"_a, "most"_a, "timeout"_a.none())
      .def("queued", &PyView::queued)
      .def_prop_ro("queued_count", &PyView::queued_count)
      .def("set_autoreset", &PyView::set_autoreset, "env_ids"_a.none(), "call"_a, "once"_a)
      .def("reset_single", &PyView::reset_single)
      .def("step_single", &PyView::step_single);
}

}  // namespace ringstep::python
