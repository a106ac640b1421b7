#include "transport/stream_transport.hpp"

#include "shm/channel.hpp"
#include "transport/stopwatch.hpp"
#include "values/cast.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::internal {
namespace {

/// The caller's data segment, once it exists.
struct CallerData {
  shm::Segment segment;
  std::optional<DataLayout> layout;
  Spec spec;
  uint32_t envs = 0;
};

/// One stream to one node, which the links of the node's workers share.
struct Connection {
  struct Inbox {
    uint16_t generation = 0;
    std::string frames;
  };

  /// Frames that are half sent or half read cannot be taken up again. So if memory runs out in
  /// `work`, the node is lost, and the next check of its workers says so.
  template <class Work>
  void or_lose(Work&& work) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      std::string().swap(outbox);
      if (!lost) lost = out_of_memory;
    }
  }

  void send(FrameHeader header, std::string_view body) {
    or_lose([&] { append_frame(outbox, header, [&] { outbox += body; }); });
  }

  /// Sorts what has come into the workers' inboxes.
  void receive() {
    const std::unique_ptr<std::string> received = stream->take_frames();
    std::string_view bytes = received ? *received : std::string_view();
    while (const std::optional<Frame> frame = take_message<FrameHeader>(bytes)) {
      if (lost) return;
      const FrameHeader& header = frame->header;
      if (header.kind == FrameKind::kLost) {
        const Error cause = decode_fault(frame->body).error;
        lost.emplace(cause.code(), name_envs(node.envs) + ": " + cause.what());
      } else if (header.worker >= inboxes.size()) {
        throw shm::Corrupt("its node sent a frame for no worker");
      } else if (header.generation == inboxes[header.worker].generation) {
        inboxes[header.worker].frames.append(bytes_of(header)).append(frame->body);
      }
    }
    if (!bytes.empty()) throw shm::Corrupt("its node sent a frame that has no end");
  }

  Node node;
  std::shared_ptr<Stream> stream;
  bool envs_in_relay;
  std::vector<Inbox> inboxes{node.workers.count};
  std::string outbox;
  std::optional<Error> lost;
  Error out_of_memory{ErrorCode::kResource,
                      name_envs(node.envs) + ": this process has no memory for their messages"};
};

class StreamLink final : public Link {
 public:
  StreamLink(uint32_t worker, Range envs, std::shared_ptr<Connection> connection,
             const CallerData& data)
      : Link(worker, envs),
        connection_(std::move(connection)),
        data_(data),
        number_(worker - connection_->node.workers.first),
        inbox_(connection_->inboxes[number_]) {
    inbox_ = {static_cast<uint16_t>(inbox_.generation + 1)};
    connection_->send(header(FrameKind::kConnect), bytes_of(envs));
  }

  bool has_news() const override {
    return !inbox_.frames.empty() || connection_->stream->has_frames();
  }

  void pump(Listener& listener) override {
    connection_->or_lose([&] { read_frames(listener); });
  }

  Activity activity() const override { return activity_; }
  Load load() const override { return progress_.load; }

  std::optional<Error> reported_fault(os::Time now, const TimeLimits& limits) override {
    if (connection_->lost) return connection_->lost;
    // An overrun is reported once, and the worker may yet finish.
    if (fault_ && fault_->code() == ErrorCode::kTimeout && !killed_)
      return std::exchange(fault_, {});
    if (fault_ || !limits.operation || !close_sent_) return fault_;
    // Time out a silent relay, so that close() cannot hang. Once it has only to close, it gets
    // longer: it may be killing its workers, or closing envs itself.
    Seconds allowed = *limits.operation;
    if (pending().size() == 1) {
      allowed *= 3;
      if (connection_->envs_in_relay) {
        if (!limits.close) return std::nullopt;
        allowed += *limits.close * envs().count;
      }
    }
    const os::Time since = connection_->stream->waiting_since();
    if (since != std::exchange(silent_since_, since) || since == os::Time::max()) silence_ = {};
    if (silence_.read(now, allowed) <= allowed) return std::nullopt;
    return Error(ErrorCode::kTimeout, name_envs(envs()) + ": their node has been silent for " +
                                          format_number(allowed.count()) + " s");
  }

  Range lost_workers() const override {
    return connection_->lost ? connection_->node.workers : Link::lost_workers();
  }

  std::optional<int> process_id() const override {
    return progress_.process_id != 0 ? std::optional(progress_.process_id) : std::nullopt;
  }
  bool ended(os::Duration /*limit*/) override { return killed_ || connection_->lost; }
  void kill() override {
    if (!std::exchange(killed_, true)) connection_->send(header(FrameKind::kKill), {});
    if (!fault_)
      fault_.emplace(ErrorCode::kWorkerDied, name_envs(envs()) + ": the worker was killed");
  }

 private:
  FrameHeader header(FrameKind kind) const { return {0, number_, inbox_.generation, kind}; }

  void send() override {
    connection_->or_lose([&] { write_frames(); });
  }

  void send_halt(uint32_t /*serial*/) override { connection_->send(header(FrameKind::kHalt), {}); }

  RolloutArrays arrays_of(const Pending& rollout) const {
    return {data_.spec, rollout, {0, data_.envs}, envs()};
  }

  void read_frames(Listener& listener) {
    connection_->receive();
    std::swap(frames_, inbox_.frames);
    shm::recycle(inbox_.frames);
    std::string_view bytes = frames_;
    while (std::optional<Frame> frame = take_message<FrameHeader>(bytes)) {
      // After a death, the relay's answers no longer match our pending commands.
      if (fault_ && (killed_ || fault_->code() != ErrorCode::kTimeout)) break;
      if (frame->header.kind == FrameKind::kProgress) {
        take_progress(frame->body, listener);
      } else if (frame->header.kind == FrameKind::kFault) {
        const Fault fault = decode_fault(frame->body);
        fault_ = fault.error;
        activity_ = fault.activity;
      } else if (const std::optional<Record> record = take_record(frame->body)) {
        pass_record(*record, listener);
      }
    }
  }

  void write_frames() {
    std::string& out = connection_->outbox;
    for (; sent_ < pending().size(); ++sent_) {
      const Pending& next = pending()[sent_];
      if (next.command.op == Op::kClose) close_sent_ = true;
      append_frame(out, header(FrameKind::kCommand), [&] {
        out.append(bytes_of(next.command)).append(bytes_of(next.delivery)).append(next.payload);
        if (next.command.op == Op::kRollout) arrays_of(next).copy_actions(RolloutArrays::into(out));
        if (!reads_actions(next.command.op)) return;
        RowArrays{data_.layout->actions, data_.segment.data(), 0}.pack(next, next.command.units(),
                                                                       out);
      });
    }
  }

  void take_progress(std::string_view body, Listener& listener) {
    progress_ = take_item<Progress>(body);
    if (idle() || progress_.units > pending()[0].command.units()) {
      throw shm::Corrupt("its node finished rows that were never asked for");
    }
    if (const Pending& oldest = pending()[0]; writes_rows(oldest.command.op)) {
      std::byte* slot = data_.segment.data() + data_.layout->bytes(oldest.command.slot);
      RowArrays{data_.layout->slot.fields, slot, 0}.unpack(oldest, progress_.units, body);
    } else if (oldest.command.op == Op::kRollout &&
               !body.empty()) {  // A node may have left it out.
      arrays_of(oldest).copy_results(progress_.units, RolloutArrays::out_of(body));
    }
    fault_.reset();  // It can only have been an overrun, which is now past.
    activity_ = {};
    pass_finished(progress_.units, listener);
  }

  std::shared_ptr<Connection> connection_;
  const CallerData& data_;
  uint32_t number_;  // on its node
  Connection::Inbox& inbox_;
  std::string frames_;
  Progress progress_{};
  std::optional<Error> fault_;
  Activity activity_;  // at the last fault
  bool close_sent_ = false;
  os::Time silent_since_{};
  Stopwatch silence_;
  bool killed_ = false;
};

class StreamTransport final : public Transport {
 public:
  StreamTransport(Cluster cluster, bool in_relays)
      : Transport(Kind::kRemote, cluster.nodes),
        cluster_(std::move(cluster)),
        in_relays_(in_relays),
        connections_(nodes().size()) {}

  ~StreamTransport() override {
    for (uint32_t node = 0; node < connections_.size(); ++node) disconnect(node);
  }

  std::unique_ptr<Link> connect(uint32_t worker, Range envs, shm::WaitPolicy /*policy*/) override {
    uint32_t node = 0;
    while (!nodes()[node].workers.contains(worker)) ++node;
    if (!connections_[node] || connections_[node]->lost) open(node);
    return std::make_unique<StreamLink>(worker, envs, connections_[node], data_);
  }

  void set_data(const Spec& spec, const shm::Segment& segment) override {
    const uint32_t envs = nodes().back().envs.end();
    data_ = {segment, DataLayout(spec, envs), spec, envs};
    announce(FrameKind::kSpec, spec_to_value(spec));
  }

  void set_time_limits(const TimeLimits& limits) override {
    const auto number = [](Timeout limit) { return limit ? Value(limit->count()) : Value(); };
    announce(FrameKind::kTimeLimit, Value::Dict{{"operation", number(limits.operation)},
                                                {"close", number(limits.close)},
                                                {"stuck", number(limits.stuck)}});
  }

  void send_messages() override {
    for (const std::shared_ptr<Connection>& connection : connections_) {
      if (!connection || connection->outbox.empty()) continue;
      connection->or_lose([&] { connection->stream->send(connection->outbox); });
      shm::recycle(connection->outbox);
    }
  }

  void wait_until_sent() override {
    for (const std::shared_ptr<Connection>& connection : connections_) {
      if (connection) connection->stream->wait_until_sent();
    }
  }

 private:
  void open(uint32_t node) {
    disconnect(node);
    const Node& share = nodes()[node];
    auto connection = std::make_shared<Connection>(
        Connection{share, std::make_shared<Stream>(pool_bell()), in_relays_});
    const NodeSetup setup{shm::kLayoutVersion, share.envs, in_relays_ ? 0 : share.workers.count,
                          share.neighbours};
    connection->send({.kind = FrameKind::kOpen}, bytes_of(setup));
    connection->outbox += announcements_;
    cluster_.connect(node, connection->stream);
    connections_[node] = std::move(connection);
  }

  void disconnect(uint32_t node) {
    if (!connections_[node]) return;
    std::exchange(connections_[node], nullptr)->stream->close();
    cluster_.disconnect(node);
  }

  /// Tells every node, and every node that is yet to come.
  void announce(FrameKind kind, const Value& value) {
    const std::string body = encode(value);
    append_frame(announcements_, {.kind = kind}, [&] { announcements_ += body; });
    for (const std::shared_ptr<Connection>& connection : connections_) {
      if (connection) connection->send({.kind = kind}, body);
    }
  }

  Cluster cluster_;
  bool in_relays_;
  CallerData data_;
  std::string announcements_;
  std::vector<std::shared_ptr<Connection>> connections_;
};

}  // namespace

decltype(Launch::make_transport) on_cluster(Cluster cluster) {
  return [cluster = std::move(cluster)](uint32_t /*envs*/, uint32_t workers) {
    return std::make_unique<StreamTransport>(cluster, workers == 0);
  };
}

}  // namespace ringstep::internal
