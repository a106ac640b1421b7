#include "view.hpp"

#include <algorithm>

#include "batch_reader.hpp"
#include "py_pool.hpp"

namespace ringstep::python {
namespace {

using namespace nb::literals;
using internal::Delivery;
using internal::Rows;

/// A ringstep._reset.ResetCall, in the form that the engine takes.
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

class View {
 public:
  View(PyPool& pool, int mode, nb::handle observation, nb::handle action)
      : pool_(pool),
        core_(pool.core()),
        viewer_(core_.new_viewer(static_cast<AutoresetMode>(mode))),
        observation_(observation, core_.spec().observations),
        action_(action, core_.spec().actions),
        tensors_(core_.spec().actions.size(), Actions(nullptr, DType::kBool, 0)) {}

  std::optional<std::string> pending() const {
    const internal::Op op = core_.peek([&] { return core_.pending(viewer_); });
    if (op == internal::Op::kIdle) return std::nullopt;
    return name_of(op);
  }
  bool interrupted() const {
    return core_.peek([&] { return core_.interrupted(); });
  }

  void start_reset(nb::handle call) { reset(core_.all(), call, Delivery::kBatch); }
  void send_reset(const EnvIdList& ids, nb::handle call) {
    reset(pool_.rows(ids), call, Delivery::kQueue);
  }
  void plan(const EnvIdList& ids, nb::handle call, bool once) {
    core_.plan(Turn(core_), pool_.rows(ids), ResetCall(pool_, call).arguments(), once);
  }

  void start_step(nb::handle actions) {
    start(Turn(core_), core_.all(), actions, Delivery::kBatch);
  }
  void send(const EnvIdList& ids, nb::handle actions) {
    start(Turn(core_), pool_.rows(ids), actions, Delivery::kQueue);
  }

  nb::tuple step(nb::handle actions) {
    return read([&](const Turn& turn) {
             start(turn, core_.all(), actions, Delivery::kBatch);
             return pool_.unlocked([&] { return core_.wait_batch(turn, viewer_, std::nullopt); });
           })
        .for_gymnasium();
  }

  BatchReader wait(std::optional<double> timeout) {
    return read([&](const Turn& turn) {
      return pool_.unlocked([&] { return core_.wait_batch(turn, viewer_, to_timeout(timeout)); });
    });
  }

  BatchReader receive(size_t least, size_t most, std::optional<double> timeout) {
    return read([&](const Turn& turn) {
      return pool_.unlocked([&] { return core_.receive(turn, least, most, to_timeout(timeout)); });
    });
  }

  void inherit(const EnvIdList& ids) { core_.inherit(Turn(core_), viewer_, pool_.rows(ids)); }

  nb::tuple reset_single(uint32_t env, nb::handle call) {
    return read([&](const Turn& turn) {
             const ResetCall reset(pool_, call);
             return pool_.unlocked(
                 [&] { return core_.reset_single(turn, viewer_.id, env, reset.arguments()); });
           })
        .for_single();
  }

  nb::tuple step_single(uint32_t env, nb::handle batch_of_one) {
    return read([&](const Turn& turn) {
             split(batch_of_one, std::span<const uint32_t>(&env, 1));
             return pool_.unlocked(
                 [&] { return core_.step_single(turn, viewer_.id, env, tensors_, values_); });
           })
        .for_single();
  }

 private:
  void reset(const Rows& rows, nb::handle call, Delivery delivery) {
    const Turn turn(core_);
    core_.start_reset(turn, viewer_, rows, ResetCall(pool_, call).arguments(), delivery);
  }

  void start(const Turn& turn, const Rows& rows, nb::handle actions, Delivery delivery) {
    split(actions, rows);
    core_.start_step(turn, viewer_, rows, tensors_, values_, delivery);
    arrays_.clear();
  }

  /// Fills tensors_ and values_, which the turn guards.
  void split(nb::handle actions, const Rows& rows) {
    values_.clear();
    arrays_.clear();
    action_.split(actions, [&](const SpaceTree& leaf, nb::handle part) {
      const bool is_tensor = leaf.kind == SpaceTree::Kind::kTensor;
      nb::object given = nb::borrow(part);
      if (!is_tensor || !array_dtype(part) ||
          !std::ranges::equal(shape_of(part), Shape(BatchShape(rows.size(), leaf.spec.shape)))) {
        nb::list ids;
        for (size_t i = 0; i < rows.size(); ++i) ids.append(rows[i]);
        given = leaf.node.attr("rows_of")(part, ids, core_.spec().uncast_actions);
      }
      const size_t count = rows.size() * leaf.count;
      if (const auto dtype = array_dtype(given)) {
        tensors_[leaf.tensor] = {data_of(arrays_.emplace_back(contiguous(given))), *dtype, count};
        return;
      }
      if (is_tensor) tensors_[leaf.tensor] = {nullptr, leaf.spec.dtype, count};
      values_.resize(rows.size());
      for (size_t i = 0; i < rows.size(); ++i)
        pool_.writer().value(nb::object(given[i]), values_[i]);
    });
  }

  template <class Take>
  BatchReader read(Take&& take) {
    Batch batch = take(Turn(core_));
    if (batch.internals().failed) {
      pool_.discard(batch);
      batch.internals().throw_if_failed();
    }
    return {std::move(batch), observation_, pool_.reader()};
  }

  PyPool& pool_;
  internal::PoolCore& core_;
  internal::Viewer viewer_;
  SpaceTree observation_, action_;
  std::vector<Actions> tensors_;
  std::vector<nb::object> arrays_;
  std::vector<std::string> values_;
};

}  // namespace

void bind_view(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def(nb::init<PyPool&, int, nb::handle, nb::handle>(), nb::keep_alive<1, 2>())
      .def_prop_ro("pending", &View::pending)
      .def_prop_ro("interrupted", &View::interrupted)
      .def("start_reset", &View::start_reset)
      .def("start_step", &View::start_step, "actions"_a.none())
      .def("step", &View::step, "actions"_a.none())
      .def(
          "wait",
          [](View& view, std::optional<double> timeout) {
            return view.wait(timeout).for_gymnasium();
          },
          "timeout"_a.none())
      .def("wait_sb3_step",
           [](View& view, nb::handle reset_infos) { return view.wait({}).for_sb3(reset_infos); })
      .def("wait_sb3_reset",
           [](View& view) {
             BatchReader batch = view.wait({});
             return nb::make_tuple(batch.observations(), batch.infos());
           })
      .def("send", &View::send, "env_ids"_a.none(), "actions"_a.none())
      .def("send_reset", &View::send_reset, "env_ids"_a.none(), "call"_a)
      .def(
          "receive",
          [](View& view, size_t least, size_t most, std::optional<double> timeout) {
            BatchReader batch = view.receive(least, most, timeout);
            return nb::make_tuple(batch.env_ids(), batch.for_gymnasium());
          },
          "least"_a, "most"_a, "timeout"_a.none())
      .def("wait_part", [](View& view) { return view.wait({}).for_joining(); })
      .def("receive_part",
           [](View& view, size_t least, double timeout) {
             return view.receive(least, SIZE_MAX, timeout).for_joining();
           })
      .def("inherit", &View::inherit)
      .def("plan", &View::plan, "env_ids"_a.none(), "call"_a, "once"_a)
      .def("reset_single", &View::reset_single)
      .def("step_single", &View::step_single);
}

}  // namespace ringstep::python
