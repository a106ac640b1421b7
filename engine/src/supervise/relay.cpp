#include "supervise/relay.hpp"

#include "shm/os/machine.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::internal {

using namespace std::chrono_literals;

std::string Relay::exchange(std::string_view message) {
  if (!message.empty()) last_traffic_ = os::Clock::now();
  try {
    if (failure_) throw Error(*failure_);
    while (const std::optional<Frame> frame = take_message<FrameHeader>(message)) act_on(*frame);
    wait();
  } catch (const os::Refused& refused) {
    failure_.emplace(ErrorCode::kResource, refused.what());
  } catch (const shm::Corrupt& corrupt) {
    failure_.emplace(ErrorCode::kCorrupt, corrupt.what());
  } catch (const Error& error) {
    failure_ = error;
  }
  if (failure_) {
    append_frame(reply_, {.kind = FrameKind::kLost}, [&] { reply_ += encode_fault({*failure_}); });
  }
  if (!reply_.empty()) last_traffic_ = os::Clock::now();
  reply_ += static_cast<char>(!failure_ && (!workers_->all_idle() || !exiting_.empty()));
  urgent_ = false;
  return std::exchange(reply_, {});
}

void Relay::act_on(const Frame& frame) {
  std::string_view body = frame.body;
  const uint32_t worker = frame.header.worker;
  if (frame.header.kind == FrameKind::kOpen) {
    const auto setup = take_item<NodeSetup>(body);
    require(setup.version == shm::kLayoutVersion,
            "their node has another release of ringstep; install the same one everywhere");
    envs_ = setup.envs;
    workers_.emplace(local_transport(program_, envs_, setup.workers), static_cast<Listener&>(*this),
                     static_cast<Owner&>(*this), Sharing{true, setup.neighbours});
    generations_.resize(std::max(setup.workers, 1U));
    return;
  }
  if (worker >= generations_.size()) throw shm::Corrupt("a frame for no worker");
  switch (frame.header.kind) {
    case FrameKind::kTimeLimit: {
      const Value limits = decode(body);
      const auto limit = [&](const char* name) {
        const Value* found = limits.find(name);
        return found == nullptr || found->is_none() ? Timeout() : Seconds(found->number());
      };
      return workers_->set_time_limits({limit("operation"), limit("close"), limit("stuck")});
    }
    case FrameKind::kSpec:
      spec_ = spec_from_value(decode(body));
      layout_.emplace(spec_, envs_.count);
      regions_.emplace(layout_->bytes(1));
      segment_ = shm::Segment::create(workers_->transport().data_file(), layout_->bytes(1));
      return;
    case FrameKind::kConnect:
      generations_[worker] = frame.header.generation;
      return workers_->install(workers_->connect(worker, take_item<Range>(body)));
    case FrameKind::kCommand:
      return post(workers_->link(worker), body);
    case FrameKind::kHalt:
      return workers_->link(worker).halt_rollout();
    case FrameKind::kKill:
      exiting_.erase(worker);
      workers_->link(worker).kill();
      return workers_->link(worker).drop_pending();
    default:
      throw shm::Corrupt("a frame of no known kind");
  }
}

void Relay::post(Link& link, std::string_view body) {
  auto command = take_item<Command>(body);
  command.slot = 0;
  if (command.op == Op::kClose) {
    // As in a local pool, a worker that died with nothing to do is no reason for a warning.
    if (link.idle() && link.ended(0s)) return report_progress(link.worker(), {command}, 1);
  }
  Pending& pending = link.new_command(command);
  pending.delivery = take_item<Delivery>(body);
  pending.payload = take_bytes(body, command.payload_bytes);
  if (reads_actions(command.op)) {
    RowArrays{layout_->actions, segment_.data(), envs_.first}.unpack(pending, command.units(),
                                                                     body);
  } else if (command.op == Op::kRollout) {
    place_rollout(pending);
    if (rollout_) {
      RolloutArrays(spec_, pending, envs_, link.envs()).copy_actions(RolloutArrays::out_of(body));
    }
  }
  link.post();
}

void Relay::place_rollout(Pending& pending) {
  Command::Rollout& rollout = pending.command.rollout;
  if (!regions_) throw shm::Corrupt("a rollout before the spec");
  if (!rollout_ || rollout_serial_ != rollout.serial) {
    rollout_.reset();
    const size_t bytes = rollout_layout(spec_, pending.command, envs_.count).bytes(1);
    if (regions_->has_free(bytes) || bytes <= os::memory_headroom())
      rollout_ = regions_->take(workers_->transport().data_file(), bytes);
    rollout_serial_ = rollout.serial;
  }
  // Without a region, the worker reports the failure in its turn, and steps nothing.
  rollout.region = rollout_ ? rollout_->extent() : shm::Extent{};
  pending.region = rollout_ ? rollout_->data() : nullptr;
}

bool Relay::in_lock_step() const {
  return std::ranges::any_of(workers_->links(), [](auto& link) {
    for (size_t i = 0; i < link->pending().size(); ++i) {
      if (link->pending()[i].delivery == Delivery::kBatch) return true;
    }
    return false;
  });
}

void Relay::wait() {
  if (!workers_) throw shm::Corrupt("a message before the first");
  const auto& links = workers_->links();
  // Outside lock-step, the caller may have work for an idle worker, so ask for it soon: the sooner,
  // the more recently something has happened.
  os::Duration patience = 1s;
  if (!in_lock_step() && std::ranges::any_of(links, [](auto& link) { return link->idle(); })) {
    patience = std::clamp<os::Duration>((os::Clock::now() - last_traffic_) / 8, 2ms, 100ms);
  }
  const auto done = [&] {
    return urgent_ || workers_->all_idle() || (finished_rows_ && !in_lock_step());
  };
  finished_rows_ = false;
  workers_->wait(done, os::Clock::now() + patience, Wake::kOnAny);
  if (!workers_->all_idle()) return;
  rollout_.reset();
  wait_for_exits();
}

void Relay::wait_for_exits() {
  for (const os::Time end = os::Clock::now() + 1s; !exiting_.empty() && os::Clock::now() < end;) {
    const uint32_t worker = *exiting_.begin();
    Link& link = workers_->link(worker);
    const Timeout limit = exit_limit(link, workers_->time_limits().close);
    if (link.exited(10ms)) {
      link.kill();
      report_progress(worker, {{.op = Op::kClose}}, 1);
    } else if (limit && exit_time_.read(os::Clock::now(), *limit) >= *limit) {
      link.kill();
      on_fault(worker, blame_for_staying(link, *limit));
    } else {
      continue;
    }
    exiting_.erase(worker);
  }
}

void Relay::on_record(uint32_t worker, const Record& record) {
  append_frame(reply_, header(worker, FrameKind::kRecord),
               [&] { reply_.append(bytes_of(record.header)).append(record.body); });
  urgent_ = urgent_ || record.header.kind == RecordKind::kWorkerFailure;
}

void Relay::on_finished(uint32_t worker, const Pending& pending, uint32_t count) {
  // Once the caller hears of the close it ends the node's process, so let the worker exit first.
  if (pending.command.op == Op::kClose && workers_->link(worker).process() != nullptr) {
    exiting_.insert(worker);
  } else {
    report_progress(worker, pending, count);
  }
}

void Relay::report_progress(uint32_t worker, const Pending& pending, uint32_t count) {
  const Link& link = workers_->link(worker);
  const Op op = pending.command.op;
  if (writes_rows(op)) segment_.check();
  append_frame(reply_, header(worker, FrameKind::kProgress), [&] {
    reply_ += bytes_of(Progress{link.load(), count, link.process_id().value_or(0)});
    if (op == Op::kRollout && pending.region != nullptr && !pending.command.has(Command::kHalted)) {
      RolloutArrays(spec_, pending, envs_, link.envs())
          .copy_results(count, RolloutArrays::into(reply_));
    }
    if (!writes_rows(op)) return;
    RowArrays{layout_->slot.fields, segment_.data() + layout_->first_slot, envs_.first}.pack(
        pending, count, reply_);
  });
  finished_rows_ = true;
  urgent_ = urgent_ || is_call(op) || op == Op::kClose;
}

void Relay::on_fault(uint32_t worker, const Error& error) {
  Link& link = workers_->link(worker);
  append_frame(reply_, header(worker, FrameKind::kFault),
               [&] { reply_ += encode_fault({error, link.activity()}); });
  urgent_ = true;
  if (error.code() == ErrorCode::kTimeout) return;
  link.kill();
  link.drop_pending();
}

}  // namespace ringstep::internal
