#include "supervise/journal.hpp"

namespace ringstep::internal {

void Journal::record(const Command& command, const std::string& key, std::span<const uint32_t> rows,
                     const Arguments& arguments) {
  const auto shared = std::make_shared<std::string>();
  write_shared(*shared, arguments, std::nullopt);
  decltype(entries_) added;
  for (size_t position = 0; position < rows.size(); ++position) {
    Entry& entry = added[{rows[position], key}] = {count_++, command, shared, {}};
    write_row(entry.own, arguments, position);
  }
  for (const auto& [place, entry] : added) entries_.erase(place);
  entries_.merge(added);
}

void Journal::replay(Link& link) const {
  std::map<uint64_t, std::pair<uint32_t, const Entry*>> ordered;
  const auto end = entries_.lower_bound({link.envs().end(), {}});
  for (auto item = entries_.lower_bound({link.envs().first, {}}); item != end; ++item) {
    ordered[item->second.order] = {item->first.first, &item->second};
  }
  for (const auto& [order, item] : ordered) {
    const auto& [row, entry] = item;
    Pending& pending = link.new_command(entry->command);
    pending.command.first = row;
    pending.command.count = 1;
    pending.payload.append(*entry->shared).append(entry->own);
    link.post();
  }
}

}  // namespace ringstep::internal
