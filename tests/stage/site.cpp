#include "tests/stage/site.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/idset.hpp"

namespace tutti::stage {

Site::Site(Kind kind, Traits traits, std::int64_t nodes, Clock& clock, Dice& dice)
    : kind_(kind),
      traits_(traits),
      usable_from_(static_cast<std::size_t>(nodes), traits.boot > Seconds{0} ? Instant{never} : Instant{}),
      clock_(clock),
      dice_(dice) {}

std::vector<SiteLoad> Site::load() const {
  std::vector<SiteLoad> load;
  for (std::size_t rank = 0; traits_.boot > Seconds{0} && rank < usable_from_.size(); ++rank) {
    const Instant up = usable_from_[rank] < never ? usable_from_[rank] : now() + traits_.boot;
    if (up > now()) load.push_back({fmt::to_string(rank), {this_second(now()), next_second(up)}});
  }
  return load;
}

void Site::carry_out(const BackendCommand& order) {
  Holding& holding = holdings_[order.contract->key];
  holding.contract = order.contract;
  holding.shepherds.resize(order.contract->parts.size());
  std::visit([&](const auto& what) { on(holding, what); }, order.what);
}

void Site::sweep(const std::function<bool(BookingKey)>& is_wanted) {
  for (auto next = holdings_.begin(); next != holdings_.end();) {
    auto& [key, holding] = *next++;
    if (!is_wanted(key)) on(holding, order::Dispose{});
  }
}

void Site::later(BookingKey key, Millis delay, std::function<void(Holding&)> event) {
  clock_.after(delay, [this, key, event = std::move(event)] {
    if (const auto found = holdings_.find(key); found != holdings_.end()) event(found->second);
  });
}

void Site::on(Holding& holding, const order::Secure&) {
  const BookingKey key = holding.contract->key;
  for (const ContractPart& part : holding.contract->parts) wake_nodes(part);
  const bool at_once = kind_ != Kind::batch || holding.secured;
  later(key, at_once ? Millis{0} : Millis{dice_.between(0, longest_delay.count())},
        [this, key](Holding& same) {
          if (!same.secured && dice_.percent(percent_refused))
            return tell({key, news::Lost{"the site refused it"}});
          if (!same.secured && now() < refuses_until)
            return tell({key, news::Lost{"the user is at a submit limit", false, {{"SubmitLimit", true}}}});
          same.secured = true;
          tell({key, news::Secured{}});
        });
}

void Site::on(Holding& holding, const order::Prepare& prepare) {
  const std::size_t part = prepare.part;
  const Shepherd& shepherd = holding.shepherds[part];
  if (shepherd.outcome) return tell({holding.contract->key, news::Ended{part, *shepherd.outcome}});
  const bool queues = kind_ == Kind::placeholder && !shepherd.waiting;
  later(holding.contract->key, Millis{queues ? dice_.between(0, longest_delay.count()) : 0},
        [this, part](Holding& same) { await_nodes(same, part); });
}

void Site::wake_nodes(const ContractPart& part) {
  if (traits_.boot == Seconds{0}) return;
  for (const std::int64_t rank : parse_idset(part.grant.ranks)) {
    Instant& usable = usable_from_.at(static_cast<std::size_t>(rank));
    if (usable >= never) usable = now() + Millis{dice_.between(0, Millis{traits_.boot}.count())};
  }
}

void Site::await_nodes(Holding& holding, std::size_t part) {
  const BookingKey key = holding.contract->key;
  const ContractPart& agreed = holding.contract->parts[part];
  Instant usable{};
  for (const std::int64_t rank : parse_idset(traits_.whole_nodes ? agreed.grant.ranks : ""))
    usable = std::max(usable, usable_from_.at(static_cast<std::size_t>(rank)));
  if (agreed.launch.account == barred_account && kind_ == Kind::batch)
    return tell({key, news::Queued{part, {{"BadConstraints"}}}});
  if (usable > now() && !holding.shepherds[part].waiting) {
    tell({key, news::Queued{part, {{"Resources"}}}});
    return later(key, usable - now(), [this, part](Holding& same) { await_nodes(same, part); });
  }
  if (!std::exchange(holding.shepherds[part].waiting, true) && traits_.whole_nodes)
    tell({key, news::Queued{part, {}, this_second(now())}});
  tell({key, news::Ready{part, kind_ == Kind::placeholder ? "somewhere" : ""}});
}

void Site::on(Holding& holding, const order::Start& start) {
  const std::size_t part = start.part;
  Shepherd& shepherd = holding.shepherds[part];
  if (!claims_attempts && shepherd.began) shepherd = {};
  if (shepherd.began) tell({holding.contract->key, news::Started{part, *shepherd.began}});
  if (shepherd.outcome) return tell({holding.contract->key, news::Ended{part, *shepherd.outcome}});
  shepherd.cue = start.cue;
  if (std::exchange(shepherd.cued, true)) return;
  later(holding.contract->key, start.cue.at - now(), [this, part](Holding& same) { begin(same, part); });
}

void Site::begin(Holding& holding, std::size_t part) {
  Shepherd& shepherd = holding.shepherds[part];
  if (shepherd.outcome) return;
  if (now() >= shepherd.cue.start_deadline)
    return end(holding, part, {Ending::unstarted, {}, "go came too late"});
  shepherd.began = now();
  on_start(holding, part);
  tell({holding.contract->key, news::Started{part, now()}});
  const auto& command = holding.contract->parts[part].launch.command;
  later(holding.contract->key, Seconds{std::stol(command.at(0))},
        [this, part, code = std::stoi(command.at(1))](Holding& same) {
          end(same, part, {same.shepherds[part].told_to_end.value_or(Ending::exited), code});
        });
  watch_end(holding, part);
}

void Site::watch_end(Holding& holding, std::size_t part) {
  const StartSignal& cue = holding.shepherds[part].cue;
  later(holding.contract->key, cue.end - now(),
        [this, part, end = cue.end, grace = cue.grace](Holding& same) {
          if (same.shepherds[part].cue.end == end) return terminate(same, part, Ending::timed_out, grace);
          watch_end(same, part);
        });
}

void Site::on(Holding& holding, const order::Stop& stop) {
  const Shepherd& shepherd = holding.shepherds[stop.part];
  if (shepherd.outcome) return tell({holding.contract->key, news::Ended{stop.part, *shepherd.outcome}});
  if (!shepherd.began) return end(holding, stop.part, {Ending::unstarted});
  terminate(holding, stop.part, Ending::stopped, stop.grace);
}

void Site::terminate(Holding& holding, std::size_t part, Ending why, Seconds grace) {
  if (holding.shepherds[part].told_to_end) return;
  holding.shepherds[part].told_to_end = why;
  const bool stubborn = holding.contract->parts[part].launch.command.size() > 2;
  later(holding.contract->key, stubborn ? grace : Millis{5},
        [this, part, why, stubborn](Holding& same) { end(same, part, {why, stubborn ? 137 : 143}); });
}

void Site::end(Holding& holding, std::size_t part, Outcome outcome) {
  Shepherd& shepherd = holding.shepherds[part];
  if (shepherd.outcome) return;
  shepherd.outcome = outcome;
  if (shepherd.waiting && traits_.epilog > Seconds{0}) {
    for (const std::int64_t rank : parse_idset(holding.contract->parts[part].grant.ranks))
      usable_from_.at(static_cast<std::size_t>(rank)) =
          now() + Millis{dice_.between(0, Millis{traits_.epilog}.count())};
  }
  tell({holding.contract->key, news::Ended{part, std::move(outcome)}});
}

void Site::on(Holding& holding, const order::Stretch&) {
  tell({holding.contract->key,
        news::Stretched{dice_.percent(percent_refused) ? std::optional{"the site refused it"}
                                                       : std::nullopt}});
}

void Site::on(Holding& holding, const order::Retime&) {
  for (std::size_t part = 0; part < holding.shepherds.size(); ++part) {
    holding.shepherds[part].cue.end = holding.contract->parts[part].interval.end;
  }
}

void Site::on(Holding& holding, const order::Dispose&) {
  const BookingKey key = holding.contract->key;
  if (std::ranges::any_of(holding.shepherds, &Shepherd::is_running)) {
    throw Violation(fmt::format("job {} lost its booking while it was running", key.job));
  }
  holdings_.erase(key);
}

void Site::end_job(JobId job, const Outcome& outcome) {
  for (auto& [key, holding] : holdings_) {
    for (std::size_t part = 0; key.job == job && part < holding.shepherds.size(); ++part) {
      end(holding, part, holding.shepherds[part].began ? outcome : Outcome{Ending::unstarted});
    }
  }
}

void Site::lose(BookingKey key) { tell({key, news::Lost{"the site deleted its reservation"}}); }

}  // namespace tutti::stage
