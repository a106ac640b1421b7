#pragma once

#include "pool/data_segment.hpp"
#include "protocol/rows.hpp"
#include "transport/link.hpp"

namespace ringstep::internal {

/// What the caller knows of each env: which view drives it, whether it has a command outstanding
/// outside a lock-step batch, and the records that wait to be delivered with its row.
class RowTable {
 public:
  static constexpr uint32_t kNobody = 0;

  explicit RowTable(uint32_t size);

  uint32_t size() const { return static_cast<uint32_t>(phases_.size()); }

  /// Each throws Error and changes nothing. The first also refuses a bad or a repeated env.
  void require_idle(const Rows& rows);
  void require_driver(const Rows& rows, uint32_t view);
  void require_driver(uint32_t row, uint32_t view) const;

  uint32_t driver(uint32_t row) const { return drivers_[row]; }
  /// A quick test, which may be false though the view does.
  bool drives_all(uint32_t view) const { return common_driver_ == view; }
  void set_driver(uint32_t row, uint32_t view) {
    drivers_[row] = view;
    common_driver_ = kNobody;
  }
  void set_driver(const Rows& rows, uint32_t view);

  void start(const Rows& rows, Delivery delivery);
  void finish(Range rows, Delivery delivery);
  bool in_flight(uint32_t row) const {
    return phases_[row] == Phase::kQueueFlight || phases_[row] == Phase::kHeldFlight;
  }
  bool held(uint32_t row) const {
    return phases_[row] == Phase::kHeldFlight || phases_[row] == Phase::kHeldDone;
  }
  size_t busy_rows() const { return busy_; }

  /// First-ready rows: those sent and not yet taken, and those of them that are finished.
  size_t queued() const { return queued_; }
  bool is_queued(uint32_t row) const {
    return phases_[row] == Phase::kQueueFlight || phases_[row] == Phase::kQueueDone;
  }
  size_t ready() const { return ready_rows_; }
  bool has_failure() const { return !failed_.empty(); }
  /// Lists the rows that finished earliest, so that none starves; or one failed row alone, so that
  /// its error costs no other row its result.
  void list_ready(size_t most, std::vector<uint32_t>& rows) const;

  /// If it throws, it has added nothing.
  void add_record(const Record& record);
  bool has_records() const { return free_.size() != buffers_.size(); }
  std::string_view records(uint32_t row) const {
    return has_records(row) ? buffers_[buffer_of_[row]] : std::string_view();
  }
  void forget_records(uint32_t row);
  /// Copies the records of these envs into a batch that has their rows.
  void copy_records(const Rows& rows, BatchData& batch) const;

  // These forget rows that have been delivered, and make them idle.
  /// `rows` are held, or are what list_ready has given.
  void retire(const Rows& rows) noexcept;
  /// No row may be in flight.
  void retire_all() noexcept;

  /// A finished first-ready row, taken out of the table while a lock-step command uses its env.
  struct Aside {
    uint32_t row;
    std::string records;
  };
  /// The rows that are ready, earliest first, without those whose mask is 1.
  std::vector<Aside> ready_except(std::span<const uint8_t> mask) const;
  /// Makes an idle row ready again. No row may have records but those that were put back.
  void put_back(Aside& aside) noexcept;

 private:
  /// kListed marks a row only within require_idle. The rest are by Delivery: running, then
  /// finished.
  enum class Phase : uint8_t { kIdle, kListed, kQueueFlight, kQueueDone, kHeldFlight, kHeldDone };

  void set_phase(Range rows, Phase phase);
  bool has_records(uint32_t row) const {
    return has_records() && (marks_[row / 64] >> (row % 64) & 1) != 0;
  }
  /// Gives the row the last free buffer.
  std::string& take_buffer(uint32_t row);
  void add_ready(Range rows);
  void drop_ready(uint32_t count);
  template <class Visit>
  void for_each_with_records(Range rows, Visit&& visit) const;
  void forget_records(Range rows);

  std::vector<uint32_t> drivers_;
  uint32_t common_driver_ = kNobody;  // known to drive every row
  std::vector<Phase> phases_;
  size_t busy_ = 0;
  size_t queued_ = 0;
  Fifo<Range> ready_;
  size_t ready_rows_ = 0;
  Fifo<uint32_t> failed_;
  // Few rows have records in any one step, so they take turns with buffers that stay in the cache.
  // All four are empty until the first record comes.
  std::vector<std::string> buffers_;
  std::vector<uint32_t> free_;
  std::vector<uint32_t> buffer_of_;  // by row
  std::vector<uint64_t> marks_;      // a bit for each row that has a buffer
};

}  // namespace ringstep::internal
