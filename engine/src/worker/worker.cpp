#include "worker/worker.hpp"

#include "values/spec_codec.hpp"

namespace ringstep::internal {
namespace {

class Entered {
 public:
  explicit Entered(EnvGroup& envs) : envs_(envs) { envs_.enter(); }
  Entered(const Entered&) = delete;
  ~Entered() { envs_.leave(); }

 private:
  EnvGroup& envs_;
};

template <class T>
T item_at(std::string_view array, size_t index) {
  T item;
  std::memcpy(&item, &array[index * sizeof item], sizeof item);
  return item;
}

uint32_t count_at(const Value& dict, const char* key) {
  return static_cast<uint32_t>(dict[key].as<int64_t>());
}

}  // namespace

Worker::Worker(shm::Control& control, const shm::Descriptor& data_file, EnvGroup& envs)
    : control_(control),
      data_file_(data_file),
      envs_(envs),
      commands_(control),
      payloads_(shm::to_worker(control)),
      arrival_(control),
      reporter_(control) {}

bool Worker::can_advance() const {
  if (unpublished_ != 0) return reporter_.channel().can_flush();
  return awaiting_payload_ ? payloads_.can_fill() : commands_.ready();
}

void Worker::advance() {
  if (unpublished_ != 0) return publish(0);
  if (!awaiting_payload_) {
    if (!commands_.ready()) return;
    command_ = commands_.pop();
  }
  if (command_.payload_bytes == 0) return execute(command_, {});

  payloads_.fill();
  awaiting_payload_ = payloads_.bytes().size() < command_.payload_bytes;
  if (awaiting_payload_) return shm::Bell(control_.caller_bell).ring();
  execute(command_, payloads_.bytes().substr(0, command_.payload_bytes));
  payloads_.consume(command_.payload_bytes);
}

void Worker::execute(const Command& command, std::string_view payload) {
  {
    const Entered entered(envs_);
    try {
      switch (command.op) {
        case Op::kStart:
          start(payload);
          break;
        case Op::kAttach:
          attach(decode(payload));
          break;
        case Op::kRelease:
          for (size_t i = 0; i < payload.size() / sizeof(uint64_t); ++i) {
            envs_.release_remote(item_at<uint64_t>(payload, i));
          }
          break;
        case Op::kClose:
          close_envs();
          break;
        default:
          // After a failed start the caller has its reason, and will end this worker.
          if (!stage_) return;
          if (command.op == Op::kStep && payload.empty() && command.units() == count_ &&
              (steps_many_ || !command.has(Command::kStream))) {
            step_all(command);
          } else {
            run_rows(command, payload);
          }
          if (command.has(Command::kMailbox)) control_.mailbox = stage_->mail();
      }
    } catch (const std::exception&) {
      if (command.count != 0) throw;  // Envs' own failures are caught row by row.
      reporter_.send_failure(first_ + std::min(built_, count_ - 1), RecordKind::kWorkerFailure);
    }
  }
  reporter_.note(Op::kIdle);
  publish(command.count == 0 ? 1 : 0);
}

void Worker::start(std::string_view payload) {
  reporter_.note(Op::kStart);
  Decoder decoder(payload);
  const Value request = decoder.value();
  first_ = count_at(request, "first");
  count_ = count_at(request, "count");
  manners_ = {request["crowded"].as<bool>(), static_cast<int>(request["home"].as<int64_t>())};
  envs_.load(decoder.next(Tag::kBytes).bytes, first_, count_);
  for (; built_ < count_; ++built_) {
    reporter_.note(Op::kBuild, first_ + built_);
    envs_.build(built_);
  }
  Spec spec = envs_.spec();
  validate(spec);
  reporter_.send(first_, RecordKind::kSpec, encode(spec_to_value(spec)));
  spec_ = std::move(spec);
}

void Worker::attach(const Value& request) {
  if (!spec_) return;
  reporter_.note(Op::kAttach);
  const auto& expected = request["shapes"].as<std::string>();
  if (describe_shapes(*spec_) != expected) {
    throw EnvRaised({"RuntimeError", "its spaces differ from env 0's: it has " +
                                         describe_shapes(*spec_) + "; env 0 has " + expected});
  }
  Seed recovery;
  if (const Value* seed = request.find("recovery_seed")) recovery = seed->as<int64_t>();
  if (recovery && request["seed_globals"].as<bool>()) envs_.seed_globals(*recovery);
  stage_.emplace(envs_, reporter_, shm::Segment::open(data_file_), *spec_,
                 count_at(request, "total"), first_, count_);
  steps_many_ = envs_.can_step_many();
  autoreset_.emplace(*stage_, recovery);
  meter_.emplace(control_.gauges, first_, count_);
}

/// The usual step: every env, and nothing to decode.
void Worker::step_all(const Command& command) {
  static constexpr RowArguments kNoArguments;
  stage_->begin(command);
  meter_->begin();
  if (steps_many_) {
    autoreset_->step_many(command.mode);
  } else {
    for (uint32_t env = 0; env < count_; ++env) {
      autoreset_->step(env, command.mode, kNoArguments);
      meter_->env_done(env);
    }
  }
  stage_->copy_flags(0, count_);
  unpublished_ += count_;
  meter_->end(count_);
}

void Worker::run_rows(const Command& command, std::string_view payload) {
  const bool listed = command.has(Command::kListed);
  const bool steps = command.op == Op::kStep;
  const bool writes_slot = steps || command.op == Op::kReset;
  const size_t list_bytes = listed ? command.count * sizeof(uint32_t) : 0;
  if (command.count == 0 || list_bytes > payload.size()) throw shm::Corrupt("a bad command");
  if (writes_slot) stage_->begin(command);
  if (steps) meter_->begin();

  ArgumentReader reader(payload.substr(list_bytes));
  if (const Seed seed = reader.globals_seed()) envs_.seed_globals(*seed);
  const bool row_by_row = listed || command.has(Command::kStream);
  for (uint32_t i = 0; i < command.count; ++i) {
    const uint32_t row = listed ? item_at<uint32_t>(payload, i) : command.first + i;
    const uint32_t env = row - first_;
    if (env >= count_) throw shm::Corrupt("a command for another worker's env");
    const RowArguments arguments = reader.next(row);
    if (i < command.skip) continue;
    if (steps) {
      autoreset_->step(env, command.mode, arguments);
      meter_->env_done(env);
    } else if (command.op == Op::kReset) {
      autoreset_->reset(env, arguments);
    } else if (command.op == Op::kPlan) {
      autoreset_->plan(env, arguments, command.has(Command::kOnce));
    } else {
      call(env, arguments, command.serial);
    }
    ++unpublished_;
    if (writes_slot && row_by_row) stage_->copy_flags(env, 1);
    if (command.has(Command::kStream) && i + 1 < command.count) publish(0);
  }
  if (writes_slot && !row_by_row) stage_->copy_flags(command.first - first_, command.count);
  if (steps) meter_->end(command.count);
}

void Worker::call(uint32_t env, const RowArguments& arguments, uint16_t serial) {
  reporter_.note(Op::kCall, first_ + env);
  try {
    envs_.call(env, arguments, reply_);
    reporter_.send(first_ + env, RecordKind::kReply, reply_, serial);
  } catch (const std::exception&) {
    reporter_.send_failure(first_ + env, RecordKind::kCallFailure, serial);
  }
  shm::recycle(reply_);
}

void Worker::close_envs() {
  closing_ = true;
  for (uint32_t env = 0, built = std::exchange(built_, 0); env < built; ++env) {
    reporter_.note(Op::kClose, first_ + env);
    try {
      envs_.close(env);
    } catch (const std::exception&) {
      reporter_.send_failure(first_ + env, RecordKind::kWorkerFailure);
    }
  }
}

void Worker::abandon() {
  const Entered entered(envs_);
  close_envs();
}

void Worker::publish(uint32_t units) {
  unpublished_ += units;
  shm::ChannelWriter& channel = reporter_.channel();
  if (!channel.idle()) channel.flush();
  set_stalled(!channel.idle());
  if (stalled_) return shm::Bell(control_.caller_bell).ring();
  arrival_.arrive(std::exchange(unpublished_, 0));
}

void Worker::set_stalled(bool stalled) {
  if (stalled == stalled_) return;
  stalled_ = stalled;
  // The fences of the two bells order this against the caller's read counter; see Link::receive.
  control_.stalled.store(stalled ? 1 : 0, std::memory_order_relaxed);
}

}  // namespace ringstep::internal
