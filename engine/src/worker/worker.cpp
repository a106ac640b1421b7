#include "worker/worker.hpp"

#include "values/spec_codec.hpp"
#include "worker/states.hpp"

namespace ringstep::internal {
namespace {

/// Brackets a command with EnvGroup::enter and leave.
class Entered {
 public:
  explicit Entered(EnvGroup& envs) : envs_(envs) { envs_.enter(); }
  Entered(const Entered&) = delete;
  ~Entered() { envs_.leave(); }

 private:
  EnvGroup& envs_;
};

Range range_in(const Value& request) {
  return {static_cast<uint32_t>(request["first"].as<int64_t>()),
          static_cast<uint32_t>(request["count"].as<int64_t>())};
}

}  // namespace

Worker::Worker(shm::Control& control, shm::Bell caller_bell, const os::Handle& data_file,
               EnvGroup& envs, MakePolicy make_policy)
    : control_(control),
      caller_bell_(caller_bell),
      data_(data_file),
      envs_(envs),
      make_policy_(std::move(make_policy)),
      commands_(control),
      payloads_(shm::to_worker(control)),
      reporter_(control, caller_bell) {}

bool Worker::can_advance() const {
  if (reporter_.stalled()) return reporter_.can_publish();
  if (stage_ == Stage::kNone) return commands_.ready();
  return stage_ != Stage::kAwaitingPayload || payloads_.can_fill();
}

void Worker::advance() {
  if (reporter_.stalled()) return reporter_.publish();
  if (stage_ == Stage::kNone) {
    if (!commands_.ready()) return;
    command_ = commands_.pop();
  } else if (stage_ == Stage::kRunning) {  // Only a loop in the caller is called after it threw.
    throw Error(ErrorCode::kWorkerDied, name_envs(rows_) + ": memory ran out in mid-command");
  }
  resumed_ = stage_ == Stage::kPaused;
  if (command_.payload_bytes == 0) return execute({});

  if (!resumed_) {
    stage_ = Stage::kAwaitingPayload;
    if (command_.op == Op::kRestore) payloads_.expect(command_.payload_bytes);
    payloads_.fill();
    // The channel has room for more now.
    if (payloads_.bytes().size() < command_.payload_bytes) return caller_bell_.ring();
  }
  execute(payloads_.bytes().substr(0, command_.payload_bytes));
  if (stage_ == Stage::kNone) payloads_.consume(command_.payload_bytes);
}

void Worker::execute(std::string_view payload) {
  if (command_.count != 0 && !stepper_) {
    stage_ = Stage::kNone;
    return;  // The start failed. The caller has been told why, and will end this worker.
  }
  stage_ = Stage::kRunning;
  uint32_t left = 0;
  {
    const Entered entered(envs_);
    if (command_.count == 0) {
      run_without_rows(payload);
    } else if (command_.op == Op::kRollout) [[unlikely]] {
      left = stepper_->rollouts().run(command_, payload, resumed_);
    } else {
      left = run_rows({command_, payload, rows_});
    }
  }
  stage_ = left == 0 ? Stage::kNone : Stage::kPaused;
  command_.skip = command_.count - left;
  reporter_.set_activity(Op::kIdle);
  const bool is_midway = left != 0 && command_.op == Op::kRollout;
  reporter_.publish(is_midway ? Reporter::Ring::kNever : Reporter::Ring::kAlways);
}

void Worker::run_without_rows(std::string_view payload) {
  try {
    switch (command_.op) {
      case Op::kStart:
        start(payload);
        break;
      case Op::kAttach:
        attach(decode(payload));
        break;
      case Op::kRelease:
        for (size_t i = 0; i < payload.size() / sizeof(uint64_t); ++i) {
          envs_.calls().release_remote(item_at<uint64_t>(payload, i));
        }
        break;
      case Op::kClose:
        close_envs();
        break;
      default:
        throw shm::Corrupt("a bad command");
    }
  } catch (const std::exception&) {
    reporter_.send_failure(rows_.first + std::min(built_, rows_.count - 1),
                           RecordKind::kWorkerFailure);
  }
  reporter_.finish(1);
}

/// Envs' own failures are caught row by row, so what leaves here ends the worker.
uint32_t Worker::run_rows(const CommandRows& rows) {
  switch (command_.op) {
    case Op::kStep:
      return stepper_->step(rows);
    case Op::kReset:
      if (const Seed seed = rows.globals_seed(); seed && !resumed_) envs_.seed_globals(*seed);
      return stepper_->reset(rows);
    case Op::kSetAutoreset:
      stepper_->set_autoreset(rows);
      return 0;
    case Op::kRestore:
      return stepper_->restore(rows);
    case Op::kSave:
      save_states(rows, envs_.states(), stepper_->autoreset(), reporter_, reply_);
      return 0;
    case Op::kCheck:
      check_states(rows, envs_.states(), reporter_);
      return 0;
    case Op::kAdopt:
      adopt_states(rows, envs_.states(), reporter_);
      return 0;
    case Op::kCall:
      rows.for_each([&](uint32_t env, const RowArguments& own) { call(env, own); });
      return 0;
    default:
      throw shm::Corrupt("a bad command");
  }
}

void Worker::start(std::string_view payload) {
  reporter_.set_activity(Op::kStart);
  Decoder decoder(payload);
  const Value request = decoder.value();
  rows_ = range_in(request);
  seeds_globals_ = request["seed_globals"].as<bool>();
  restarts_ = request["restarts"].as<bool>();
  envs_.connect({[this](std::string_view body) { reporter_.send_message(rows_.first, body); },
                 [this](bool queued) { reporter_.set_queued(queued); }, seeds_globals_, restarts_});
  envs_.load(decoder.next(Tag::kBytes).bytes, rows_.first, rows_.count);
  for (; built_ < rows_.count; ++built_) {
    reporter_.set_activity(Op::kBuild, rows_.first + built_);
    envs_.build(built_);
  }
  Spec spec = envs_.spec();
  validate(spec);
  std::string described = encode(spec_to_value(spec, envs_.nesting()));
  if (const EnvStates* states = envs_.states(); states != nullptr && states->checks_states()) {
    grow_dict(described);
    Encoder(described).string("checks_states");
    Encoder(described).boolean(true);
  }
  if (restarts_ && rows_.first == 0) {
    grow_dict(described);
    Encoder(described).string("config");
    Encoder(described).blob(Tag::kString, envs_.config_for_replacements());
  }
  reporter_.send(rows_.first, RecordKind::kSpec, described);
  spec_ = std::move(spec);
}

void Worker::attach(const Value& request) {
  if (!spec_) return;
  reporter_.set_activity(Op::kAttach);
  const Value described = decode(request["spec"].as<std::string>());
  const Spec pools = spec_from_value(described);
  const std::string nesting = nesting_in(described);
  if (describe_shapes(*spec_) != describe_shapes(pools) || envs_.nesting() != nesting) {
    if (!envs_.adapt_to(pools, nesting)) {
      throw EnvRaised(FailureKind::kRuntimeError, "its spaces differ from env 0's: it has " +
                                                      describe_shapes(*spec_) + "; env 0 has " +
                                                      describe_shapes(pools));
    }
    spec_ = pools;
  }
  Seed recovery;
  if (const Value* seed = request.find("recovery_seed")) recovery = seed->as<int64_t>();
  if (recovery && seeds_globals_) envs_.seed_globals(*recovery);
  stepper_.emplace(envs_,
                   RowWriter(envs_, reporter_, data_.open(), *spec_, range_in(request), rows_),
                   reporter_, control_, data_.file(), recovery, make_policy_);
}

void Worker::call(uint32_t env, const RowArguments& arguments) {
  const uint32_t row = rows_.first + env;
  reporter_.set_activity(Op::kCall, row);
  try {
    envs_.calls().call(env, command_.call.verb, arguments, reply_);
    reporter_.send(row, RecordKind::kReply, reply_, command_.call.serial);
  } catch (const std::exception&) {
    reporter_.send_failure(row, RecordKind::kCallFailure, command_.call.serial);
  }
  shm::recycle(reply_);
  if (restarts_) report_change(env, row, command_.call.serial, envs_, reporter_);
  reporter_.finish(1);
}

void Worker::close_envs() {
  closing_ = true;
  for (uint32_t env = 0, built = std::exchange(built_, 0); env < built; ++env) {
    reporter_.set_activity(Op::kClose, rows_.first + env);
    try {
      envs_.close(env);
    } catch (const std::exception&) {
      reporter_.send_failure(rows_.first + env, RecordKind::kWorkerFailure);
    }
  }
}

void Worker::abandon() {
  const Entered entered(envs_);
  close_envs();
}

}  // namespace ringstep::internal
