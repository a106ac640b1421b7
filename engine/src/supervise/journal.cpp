#include "supervise/journal.hpp"

namespace ringstep::internal {
namespace {

/// The part of one change that concerns one worker.
struct Replayed {
  void post(Link& link) const {
    Pending& pending = link.new_command(change->command);
    pending.command.flags |= Command::kListed;
    pending.command.first = rows.front();
    pending.command.count = static_cast<uint32_t>(rows.size());
    for (const uint32_t row : rows) pending.payload.append(bytes_of(row));
    const Arguments arguments{.seed = change->seed,
                              .seeds = seeds,
                              .shared = change->shared,
                              .borrowed = values,
                              .attached = attached};
    ArgumentWriter writer(pending.payload, arguments);
    for (size_t position = 0; position < rows.size(); ++position) writer.row(position);
    link.post();
  }

  const Journal::Change* change = nullptr;
  std::vector<uint32_t> rows;
  std::vector<Seed> seeds;
  std::vector<std::string_view> values;
  std::vector<std::vector<std::string_view>> attached;
};

}  // namespace

Journal::Settings Journal::settings_of(const Command& command, const std::string& key,
                                       std::span<const uint32_t> rows, const Arguments& arguments) {
  const auto change = std::make_shared<const Change>(
      Change{next_order(), command, key, arguments.seed, std::string(arguments.shared)});
  std::map<std::pair<const char*, size_t>, std::shared_ptr<const std::string>> copies;
  Settings settings;
  for (size_t i = 0; i < rows.size(); ++i) {
    std::string_view value;
    if (!arguments.own.empty()) value = arguments.own[i];
    if (!arguments.borrowed.empty()) value = arguments.borrowed[i];
    auto& copy = copies[{value.data(), value.size()}];
    if (!copy) copy = std::make_shared<const std::string>(value);
    settings[{rows[i], key}] = {change, arguments.seeds.empty() ? Seed() : arguments.seeds[i],
                                copy};
  }
  return settings;
}

void Journal::keep(Settings&& settings) noexcept {
  for (const auto& [place, setting] : settings) settings_.erase(place);
  settings_.merge(std::move(settings));
}

Journal::ChangePointer Journal::of_states(uint64_t order, std::shared_ptr<const StateList> states,
                                          std::string_view context, bool own_states) {
  Command command{.op = Op::kAdopt};
  command.call = {.own_states = own_states};
  return std::make_shared<const Change>(
      Change{order, command, {}, {}, std::string(context), std::move(states)});
}

void Journal::keep_state(uint32_t env, const ChangePointer& change, uint32_t entry) noexcept {
  states_[env] = {change, entry};
  if (!lost_calls_.empty()) lost_calls_.erase(env);
}

std::set<std::string> Journal::replay(Link& link) {
  std::map<std::pair<uint64_t, const Change*>, Replayed> ordered;
  const auto add = [&](const ChangePointer& change, uint32_t env, std::string_view value) -> auto& {
    Replayed& part = ordered[{change->order, change.get()}];
    part.change = change.get();
    part.rows.push_back(env);
    part.values.push_back(value);
    return part;
  };
  const Range envs = link.envs();
  const auto end = settings_.lower_bound({envs.end(), {}});
  for (auto item = settings_.lower_bound({envs.first, {}}); item != end; ++item) {
    const Setting& setting = item->second;
    add(setting.change, item->first.first, *setting.value).seeds.push_back(setting.seed);
  }
  std::set<std::string> lost;
  for (uint32_t env = envs.first; env < envs.end(); ++env) {
    if (auto names = lost_calls_.extract(env)) lost.merge(names.mapped());
    const auto& [change, entry] = states_[env];
    if (!change) continue;
    const std::string_view row = change->states->entries[entry].row;
    add(change, env, row).attached.push_back(change->states->attached_to(row));
  }
  for (const auto& [order, part] : ordered) part.post(link);
  return lost;
}

}  // namespace ringstep::internal
