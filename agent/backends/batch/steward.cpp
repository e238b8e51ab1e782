#include "agent/backends/batch/steward.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/idset.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

using State = NativeJob::State;

constexpr int most_passes = 5;  // in a round
constexpr int most_calls = 2;   // for one purpose
constexpr Seconds close_watch{1};
constexpr Seconds retry_after_silence{2};

bool all_over(const Wish& wish, std::span<const std::size_t> parts) {
  return std::ranges::all_of(parts, [&](std::size_t part) { return wish.parts[part].over; });
}

std::string fate_in_words(const NativeJob& job) {
  return fmt::format("the site's job {} {}", job.id, job.fate.empty() ? "has ended" : job.fate);
}

bool awaits_replaced(const Wish& wish, const Wishes& wishes) {
  return std::ranges::any_of(wish.replaces, [&](BookingKey key) {
    const auto found = wishes.find(key);
    return found != wishes.end() && !std::ranges::all_of(found->second.parts, &Wish::Part::over);
  });
}

}  // namespace

Steward::Steward(Scheduler& scheduler, const Spool& spool, const BatchSettings& settings)
    : scheduler_(scheduler),
      settings_(settings),
      spool_(spool),
      scene_(settings),
      sweeper_(scheduler, spool) {}

Findings Steward::round(const Wishes& wishes) {
  std::erase_if(cases_, [&](const auto& entry) { return !wishes.contains(entry.first); });
  findings_ = {.again = net::wall_clock() + settings_.poll_interval};
  try {
    if (settings_.reserve && !entitled_) scheduler_.check_right_to_reserve();
    entitled_ = true;
    acted_ = true;
    for (int pass = 0; acted_ && pass < most_passes; ++pass) look(wishes);
  } catch (const std::exception& error) {
    shown_.reset();
    findings_.silence = error.what();
    findings_.again = net::wall_clock() + retry_after_silence;
    return std::move(findings_);
  }
  if (acted_ || !sweeper_.is_clean()) look_again_by(net::wall_clock() + close_watch);

  SiteView view = scene_.view(shared_);
  if (!shown_ || view.graph != shown_->graph || view.load != shown_->load ||
      view.default_partition != shown_->default_partition) {
    findings_.view = shown_ = std::move(view);
  }
  return std::move(findings_);
}

void Steward::look(const Wishes& wishes) {
  scene_.update(scheduler_.survey(sweeper_.mark(wishes)));
  now_ = std::chrono::floor<Seconds>(net::wall_clock());
  shared_.clear();

  std::set<PartId> reservations;
  for (const auto& [key, wish] : wishes) {
    for (const Party& party : parties(wish)) {
      if (!all_over(wish, party.parts)) reservations.insert({key, party.parts.front()});
    }
  }
  acted_ = sweeper_.sweep(scene_.survey(), wishes, reservations, now_);

  for (const auto& [key, wish] : wishes) {
    if (!cases_.contains(key)) {
      const std::optional<Account> account = find_account(wish.contract->account);
      if (!account) continue;  // the flock has said so
      cases_[key].account = *account;
    }
    tend(wish, cases_[key], wishes);
  }
}

std::vector<Party> Steward::parties(const Wish& wish) const {
  if (!settings_.reserve) return {};
  std::vector<Interval> stretches;
  stretches.reserve(wish.parts.size());
  for (std::size_t part = 0; part < wish.parts.size(); ++part)
    stretches.push_back({wish.contract->parts[part].interval.start, wish.parts[part].kept_until});
  const auto pad = [&overhead = settings_.overhead](Interval& interval) {
    interval = {interval.start - overhead.early, interval.end + overhead.late()};
  };
  if (!scheduler_.admission_ends_reservation()) {
    std::ranges::for_each(stretches, pad);
    return parties_of(*wish.contract, stretches);
  }
  std::vector<Party> stages = parties_of(*wish.contract, stretches);
  std::ranges::for_each(stages, pad, &Party::interval);
  return one_after_another(std::move(stages));
}

void Steward::tend(const Wish& wish, Case& known, const Wishes& wishes) {
  if (!known.secured && awaits_replaced(wish, wishes)) return;
  const BookingKey key = wish.contract->key;
  std::vector<std::string> ids = known.native_ids;
  ids.resize(wish.parts.size());
  bool secured = true;
  const auto keep = [&](std::size_t part, const Party* party) {
    if (wish.parts[part].over) return;
    const NativeJob* job = known.failed.contains(part) ? nullptr : keep_submitted(part, party, wish, known);
    if (job != nullptr) ids[part] = job->id;
    secured &= job != nullptr;
  };

  const std::vector<Party> reserved = parties(wish);
  for (const Party& party : reserved) {
    if (all_over(wish, party.parts)) continue;
    if (!keep_reserved(party, wish, known)) {
      secured = false;
      continue;
    }
    for (const std::size_t part : party.parts) keep(part, &party);
    admit_due(party, wish, known);
  }
  for (std::size_t part = 0; !settings_.reserve && part < wish.parts.size(); ++part) keep(part, nullptr);
  report_fates(wish, known);

  if (secured && (!std::exchange(known.secured, true) || ids != known.native_ids)) {
    known.native_ids = ids;
    findings_.news.push_back({key, news::Secured{std::move(ids)}});
  }
  if (known.stretches != wish.stretches) answer_stretch(wish, known, reserved);
}

// Returns whether the party's jobs can be tended.
bool Steward::keep_reserved(const Party& party, const Wish& wish, Case& known) {
  const PartId id{wish.contract->key, party.parts.front()};
  const Reservation wanted{
      id, to_idset(party.ranks), {std::max(party.interval.start, now_), party.interval.end}};
  const Reservation* actual = scene_.reservation(id);
  bool queued = false;
  bool running = false;
  bool shares = false;
  for (const std::size_t part : party.parts) {
    const NativeJob* job = job_of({id.key, part}, known);
    queued |= job != nullptr && job->state == State::queued;
    running |= !wish.parts[part].over &&
               (wish.parts[part].arrived || (job != nullptr && job->state == State::running));
    shares |= !needs_of(wish.contract->parts[part]).whole;
  }
  if (shares) shared_.push_back({wanted.ranks, party.interval});

  Effort& effort = known.efforts[fmt::format("reserve {} until {}", id.part, to_text(wanted.interval.end))];
  const bool in_place =
      actual != nullptr && actual->ranks == wanted.ranks && actual->interval.start <= wanted.interval.start;
  if (in_place && actual->interval.end == wanted.interval.end) {
    effort = {};
    return true;
  }
  const auto reserve = [&] {
    scheduler_.reserve(wanted, scene_.hosts_of(wanted.ranks), known.account, in_place);
  };
  // A job that has its nodes keeps them. So does one that was admitted, where that ends the reservation.
  if (running || (actual == nullptr && queued)) {
    if (in_place) strive(effort, reserve);
    return true;
  }

  const auto give_up = [&](const std::string& why, bool for_good = false) {
    for (const std::size_t part : party.parts) fail(wish, known, part, why, for_good);
    return false;
  };
  if (known.failed.contains(id.part)) return false;
  if (actual != nullptr && !actual->ranks.empty() && !in_place)
    return give_up("the site changed its reservation");
  const Grant& grant = wish.contract->parts[id.part].grant;
  if (scene_.hosts_of(grant.ranks) != grant.hosts) return give_up("the site's list of nodes has changed");
  if (!in_place && scene_.is_taken({{}, party.ranks, wanted.interval})) {
    return give_up(fmt::format("the site has taken some of {} for that time", grant.hosts));
  }
  if (sweeper_.is_in_the_way(party)) return false;
  if (const auto refusal = strive(effort, reserve)) {
    return give_up(fmt::format("the reservation was refused: {}", refusal->what()), refusal->for_good);
  }
  return false;
}

// Another user's job of the same name is not the part's.
const NativeJob* Steward::job_of(const PartId& id, const Case& known) const {
  for (const NativeJob* job : scene_.jobs_of(id)) {
    if (job->uid == known.account.uid || known.submitted.contains(job->id)) return job;
  }
  return nullptr;
}

const NativeJob* Steward::keep_submitted(std::size_t part, const Party* party, const Wish& wish,
                                         Case& known) {
  const PartId id{wish.contract->key, part};
  const Wish::Part& wanted = wish.parts[part];
  const NativeJob* job = job_of(id, known);
  const auto is_twin = [&](const NativeJob* other) {
    return other != job && other->uid == job->uid && other->state != State::over;
  };
  if (job == nullptr) {
    wanted.arrived ? fail(wish, known, part, "the site no longer knows its job")
                   : submit(part, party, wish, known);
  } else if (job->uid != known.account.uid) {
    fail(wish, known, part,
         fmt::format("the site would run it as user {}, not as {}", job->uid, known.account.name), true);
  } else if (job->state == State::over || job->state == State::stranded) {
    fail(wish, known, part, fate_in_words(*job));
  } else if (!wanted.began && std::ranges::any_of(scene_.jobs_of(id), is_twin)) {
    fail(wish, known, part, "a submission that had timed out was accepted after all");
  }
  if (job == nullptr || known.failed.contains(part)) return nullptr;

  known.efforts.erase(fmt::format("submit {}", part));
  if (job->state == State::running) findings_.landed[id] = scene_.hosts_of(job->ranks);
  const Time begin = wish.contract->parts[part].interval.start - settings_.overhead.early;
  if (!wanted.began && (party != nullptr || wanted.arrived))
    look_again_by(party != nullptr && now_ < begin ? Instant{begin} : net::wall_clock() + close_watch);
  return job;
}

// All at once, or the site's own jobs would slip in between. Those that are spread take what the others
// leave.
void Steward::admit_due(const Party& party, const Wish& wish, Case& known) {
  const auto& parts = wish.contract->parts;
  std::vector<const NativeJob*> due;
  for (const std::size_t part : party.parts) {
    const NativeJob* job = job_of({wish.contract->key, part}, known);
    if (wish.parts[part].over || known.failed.contains(part) ||
        now_ < parts[part].interval.start - settings_.overhead.early)
      continue;
    if (job == nullptr) return;
    if (job->state == State::held) due.push_back(job);
  }
  if (due.empty()) return;
  std::ranges::stable_partition(due, [&](const NativeJob* job) { return !is_spread(parts[job->part.part]); });
  const auto refusal = strive(known.efforts["admit " + due.front()->id],
                              [&] { scheduler_.admit(due, {wish.contract->key, party.parts.front()}); });
  if (!refusal) return;
  for (const NativeJob* job : due)
    fail(wish, known, job->part.part, fmt::format("its job could not be let in: {}", refusal->what()));
}

void Steward::report_fates(const Wish& wish, const Case& known) {
  for (std::size_t part = 0; part < wish.parts.size(); ++part) {
    const NativeJob* job = wish.parts[part].over ? job_of({wish.contract->key, part}, known) : nullptr;
    if (job != nullptr && !job->fate.empty()) findings_.fates[job->part] = fate_in_words(*job);
  }
}

void Steward::submit(std::size_t part, const Party* party, const Wish& wish, Case& known) {
  const PartId id{wish.contract->key, part};
  const ContractPart& agreed = wish.contract->parts[part];
  Submission submission{.id = id,
                        .account = known.account,
                        .part = agreed,
                        .needs = needs_of(agreed),
                        .folder = spool_.folder(id).path(),
                        .limit = agreed.interval.length() + settings_.limit_overhead(),

                        .begin = agreed.interval.start - settings_.overhead.early};
  if (party != nullptr) {
    submission.reservation = PartId{id.key, party->parts.front()};
    submission.allowed_ranks = is_spread(agreed) ? scene_.suiting(agreed, party->ranks) : agreed.grant.ranks;
  } else {
    submission.limit += agreed.demand.offset;
    scene_.confine(submission);
  }
  const auto refusal = strive(known.efforts[fmt::format("submit {}", part)],
                              [&] { known.submitted.insert(scheduler_.submit(submission)); });
  if (refusal)
    fail(wish, known, part, fmt::format("its job was refused: {}", refusal->what()), refusal->for_good);
}

// The reservation is extended first, by keep_reserved, since a job's limit can be raised into anyone's time.
void Steward::answer_stretch(const Wish& wish, Case& known, const std::vector<Party>& parties) {
  const BookingKey key = wish.contract->key;
  std::optional<std::string> refusal;
  for (const Party& party : parties) {
    if (all_over(wish, party.parts)) continue;
    const Reservation* actual = scene_.reservation({key, party.parts.front()});
    if (actual != nullptr && actual->interval.end < party.interval.end) {
      if (acted_) return;
      refusal = "the site would not extend its reservation";
    }
    for (const std::size_t part : party.parts) {
      const NativeJob* job = job_of({key, part}, known);
      const Time end = wish.parts[part].kept_until + settings_.overhead.grace;
      if (refusal || wish.parts[part].over || job == nullptr || job->interval.end >= end) continue;
      if (wish.parts[part].kept_until <= wish.contract->parts[part].interval.end) continue;
      try {
        scheduler_.extend(*job, end);
      } catch (const SiteError& error) {
        refusal = error.what();
      }
    }
  }
  known.stretches = wish.stretches;
  findings_.news.push_back({key, news::Stretched{refusal}});
}

template <class Call>
std::optional<SiteError> Steward::strive(Effort& effort, Call call) {
  if (effort.calls == most_calls) return SiteError(effort.complaint, effort.for_good);
  ++effort.calls;
  acted_ = true;
  try {
    call();
  } catch (const SiteError& error) {
    effort.complaint = error.what();
    effort.for_good = error.for_good;
  }
  return {};
}

void Steward::fail(const Wish& wish, Case& known, std::size_t part, const std::string& why, bool for_good) {
  if (known.failed.insert(part).second)
    findings_.failures.push_back({{wish.contract->key, part}, why, for_good});
}

void Steward::look_again_by(Instant when) { findings_.again = std::min(findings_.again, when); }

}  // namespace tutti::agent
