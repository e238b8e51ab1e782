#include "agent/backends/pbs/snapshot.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "agent/backends/pbs/reasons.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// A node looks for jobs past their walltime at least this often, unless the site has raised $max_check_poll.
constexpr Seconds walltime_check_period{120};
constexpr Seconds usual_kill_delay{10};
constexpr std::int64_t most_occurrences = 60;

bool is_unconfirmed(const PbsObject& reservation) { return reservation.text("resv_nodes").empty(); }

Interval interval_of(const PbsObject& reservation) {
  return {reservation.time("reserve_start").value_or(Time{}),
          reservation.time("reserve_end").value_or(never)};
}

// A standing reservation's next occurrences, as far as a rule such as "FREQ=DAILY;COUNT=9" has a fixed
// period.
std::vector<Interval> occurrences_of(const PbsObject& reservation) {
  const std::string rule = reservation.text("reserve_rrule");
  Seconds period{0};
  std::int64_t periods = 1;
  for (const std::string_view term : split(rule, ';')) {
    if (term == "FREQ=HOURLY") period = std::chrono::hours{1};
    if (term == "FREQ=DAILY") period = std::chrono::days{1};
    if (term == "FREQ=WEEKLY") period = std::chrono::weeks{1};
    if (term.starts_with("INTERVAL="))
      periods = std::min<std::int64_t>(parse_digits(term.substr(9)).value_or(1), 1000);
    if (term.starts_with("BY")) periods = 0;
  }
  std::vector<Interval> times{interval_of(reservation)};
  const std::int64_t later =
      reservation.count("reserve_count").value_or(1) - reservation.count("reserve_index").value_or(1);
  const Seconds step = period * periods;
  while (step > Seconds{0} && std::ssize(times) <= std::min(later, most_occurrences))
    times.push_back({times.back().start + step, after(times.back().end, step)});
  return times;
}

Interval interval_from(const PbsObject& job, Time start) {
  const auto walltime = job.count("Resource_List.walltime");
  return {start, walltime ? start + Seconds{*walltime} : never};
}

// A reservation's lists of users and groups, in the form of a queue's.
PbsLimits access_to(const PbsObject& reservation) {
  PbsObject access;
  for (const auto& [from, to] :
       {std::pair{"Authorized_Users", "acl_user"}, {"Authorized_Groups", "acl_group"}}) {
    if (reservation.text(from).empty()) continue;
    access.attributes.emplace(std::string(to) + "_enable", "True");
    access.attributes.emplace(std::string(to) + 's', reservation.text(from));
  }
  return PbsLimits(std::move(access));
}

}  // namespace

SiteState PbsSnapshot::site_state(Time now) {
  update_rules();
  SiteState site{.cluster = {nodes.specs()}, .rules = rules_, .overrun = overrun()};
  add_partitions(site);
  for (const PbsObject& reservation : reservations) add_reservation(site, reservation, now);
  add_jobs(site, now);
  std::map<std::string, Ranks> down;
  for (std::int64_t rank = 0; const PbsNode& node : nodes.all()) {
    if (node.down) down[*node.down].push_back(rank);
    ++rank;
  }
  for (const auto& [why, ranks] : down)
    site.load.push_back({{to_idset(ranks), {}, true, why}, SiteState::Load::Kind::down});
  return site;
}

void PbsSnapshot::update_rules() {
  PbsPolicy policy{.server = PbsLimits(server), .groups = groups, .foresee_limits = settings_.foresee_limits};
  for (const PbsObject& queue : queues) {
    // The server names a reservation's queue after it, as in R12, and the queues are listed less often.
    const bool is_reservations = queue.name.find_first_of("RSM") == 0 && parse_digits(queue.name.substr(1));
    if (!is_reservations) policy.queues.emplace(queue.name, queue);
  }
  for (const PbsObject& reservation : reservations) {
    if (!why_not_offered(reservation))
      policy.granted.emplace(granted_name(reservation), access_to(reservation));
  }
  if (!rules_ || rules_->policy() != policy) rules_ = std::make_shared<const PbsRules>(std::move(policy));
}

// A job in a granted reservation is in that reservation's queue, so no other queue applies to it.
void PbsSnapshot::add_partitions(SiteState& site) const {
  if (!settings_.granted.empty()) return;
  for (const auto& [name, queue] : rules_->policy().queues) {
    site.cluster.partitions.push_back({name, to_idset(ranks_of_queue(name))});
    if (name == server.text("default_queue")) site.default_partition = name;
  }
}

// PBS makes no reservation on a node that belongs to a queue.
Ranks PbsSnapshot::ranks_of_queue(const std::string& queue) const {
  std::set<std::int64_t> ranks;
  for (const PbsLimits* destination : rules_->destinations_of(queue)) {
    for (const std::int64_t rank : nodes.ranks_for(*destination)) {
      const PbsNode& node = nodes.all()[rank];
      if (!makes_reservations || (node.is_reservable && node.queue.empty())) ranks.insert(rank);
    }
  }
  return {ranks.begin(), ranks.end()};
}

void PbsSnapshot::add_reservation(SiteState& site, const PbsObject& reservation, Time now) const {
  const std::string ranks = to_idset(nodes.ranks_in(reservation.text("resv_nodes")));
  const Interval next = interval_of(reservation);
  const auto part = part_of(reservation);
  if (part && reservation.text("reserve_state") != "RESV_BEING_DELETED") {
    site.reservations.push_back({.id = *part,
                                 .ranks = ranks,
                                 .interval = next,
                                 .unconfirmed = is_unconfirmed(reservation),
                                 .owner = account_in(reservation.text("Reserve_Owner"))});
    return;
  }
  if (ranks.empty()) return;
  if (part) {
    site.load.push_back({{ranks, {now, now + Seconds{1}}}, SiteState::Load::Kind::completing, "", now});
    return;
  }
  // PBS shows only the next occurrence's nodes. The later ones are likely the same, but cannot be relied on.
  if (!why_not_offered(reservation)) {
    site.granted.push_back({granted_name(reservation), ranks, {next}, next.start <= now});
    return;
  }
  for (const Interval& time : occurrences_of(reservation))
    site.load.push_back(
        {{ranks, time, false, "the reservation " + reservation.name, Seconds{0}, time == next}});
}

void PbsSnapshot::add_jobs(SiteState& site, Time now) const {
  std::map<std::string, Ranks> running;
  for (std::int64_t rank = 0; const PbsNode& node : nodes.all()) {
    for (const std::string& id : node.jobs) running[id].push_back(rank);
    ++rank;
  }
  for (const auto& [id, job] : own_jobs) {
    running.erase(id);
    if (const auto part = parse_native_name(settings_.tag, job.text("Job_Name")))
      site.jobs.push_back(own_job(job, *part));
    add_job_load(site, job, nodes.ranks_in(job.text("exec_vnode")), now);
  }
  for (const auto& [id, job] : others_jobs) {
    if (!running.contains(id) && job.text("job_state") == "Q") add_job_load(site, job, {}, now);
  }
  // The server may hide other users' jobs, which then have no known end.
  for (const auto& [id, ranks] : running) {
    const auto known = others_jobs.find(id);
    const bool is_shown = known != others_jobs.end() && !known->second.attributes.empty() &&
                          known->second.text("job_state") != "Q";
    add_job_load(site, is_shown ? known->second : PbsObject{id, {{"job_state", "R"}}}, ranks, now);
  }
}

void PbsSnapshot::add_job_load(SiteState& site, const PbsObject& job, const Ranks& ranks, Time now) const {
  using enum SiteState::Load::Kind;
  const std::string state = job.text("job_state");
  if (state == "Q") {
    const auto start = job.time("estimated.start_time");
    const std::string planned_on = to_idset(nodes.ranks_in(job.text("estimated.exec_vnode")));
    if (start > now && !planned_on.empty())
      site.load.push_back(
          {{planned_on, interval_from(job, *start), false, "", overrun()}, planned, job.name});
    return;
  }
  if (ranks.empty() || state == "F" || state == "W" || state == "H") return;
  Interval held = interval_from(job, std::min(job.time("stime").value_or(now), now));
  Seconds cleanup = overrun();
  // A reservation ends its jobs.
  const auto inside = std::ranges::find(reservations, job.text("reserve_ID"), &PbsObject::name);
  if (inside != reservations.end() && interval_of(*inside).end <= after(held.end, cleanup)) {
    held.end = interval_of(*inside).end;
    cleanup = Seconds{0};
  }
  held.end = state == "E" ? now + Seconds{1} : std::max(held.end, now + Seconds{1});
  site.load.push_back(
      {{to_idset(ranks), held, false, "its job " + job.name, cleanup, state != "E" && held.end < never},
       state == "E" ? completing : taken,
       job.name,
       now});
}

NativeJob PbsSnapshot::own_job(const PbsObject& job, const PartId& part) const {
  using enum NativeJob::State;
  const std::string state = job.text("job_state");
  NativeJob own{.part = part, .id = job.name, .owner = account_in(job.text("Job_Owner"))};
  const std::optional<Account> owner = find_account(own.owner);
  own.uid = owner ? owner->uid : static_cast<uid_t>(-1);
  if (state == "Q" || state == "W" || state == "T" || state == "H") {
    own.state = state == "H" ? blocked : queued;
    own.estimated_start = job.time("estimated.start_time");
    // A held job may still have the comment from when it was queued.
    const bool was_held_by_hand = state == "H" && job.text("comment").find("held") == std::string::npos;
    apply_pbs_comment(own, was_held_by_hand ? "it is held" : job.text("comment"));
    return own;
  }
  own.state = state == "F" || state == "M" ? over : state == "E" ? completing : running;
  own.ranks = to_idset(nodes.ranks_in(job.text("exec_vnode")));
  own.interval = interval_from(job, job.time("stime").value_or(Time{}));
  // The comment of a job in the server's history goes on as in "Job run at ... and terminated".
  const std::string comment = job.text("comment");
  if (const std::size_t fate = comment.rfind(" and "); own.state == over && fate != std::string::npos)
    own.end_reason = "has ended: " + comment.substr(fate + 5);
  return own;
}

std::optional<PartId> PbsSnapshot::part_of(const PbsObject& reservation) const {
  if (!settings_.accounts.contains(account_in(reservation.text("Reserve_Owner")))) return std::nullopt;
  return parse_native_name(settings_.tag, reservation.text("Reserve_Name"));
}

const PbsObject* PbsSnapshot::reservation_of(const PartId& id, const std::string& owner) const {
  const auto found = std::ranges::find_if(reservations, [&](const PbsObject& each) {
    return part_of(each) == id && account_in(each.text("Reserve_Owner")) == owner &&
           each.text("reserve_state") != "RESV_BEING_DELETED";
  });
  return found == reservations.end() ? nullptr : &*found;
}

std::optional<std::string> PbsSnapshot::why_not_offered(const PbsObject& reservation) const {
  const auto matches = [&](const std::string& pattern) {
    return std::ranges::any_of(
        std::array{reservation.text("Reserve_Name"), reservation.text("queue")},
        [&](const std::string& name) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
  };
  if (std::ranges::none_of(settings_.granted, matches)) return "is not among the agent's reservations";
  if (is_unconfirmed(reservation)) return "is not confirmed";
  if (reservation.text("Reserve_Name").starts_with("tutti-")) return "is another agent's";

  const PbsRules access({.granted = {{"", access_to(reservation)}}, .groups = groups});
  if (std::ranges::none_of(settings_.accounts, [&](const std::string& account) {
        return access.account_in_reservation(account, {}, "").has_value();
      }))
    return "admits none of the mapped accounts";
  std::int64_t cpus = 0;
  for (const std::int64_t rank : nodes.ranks_in(reservation.text("resv_nodes")))
    cpus += amount_of(nodes.all()[rank].amounts, "ncpus");
  if (reservation.count("Resource_List.ncpus") < cpus) return "does not have all the CPUs of its nodes";
  return std::nullopt;
}

// Reservations need have no name, and several may have the same one.
std::string PbsSnapshot::granted_name(const PbsObject& reservation) const {
  const std::string name = reservation.text("Reserve_Name");
  const auto has_the_name = [&](const PbsObject& each) { return each.text("Reserve_Name") == name; };
  const bool is_first = &*std::ranges::find_if(reservations, has_the_name) == &reservation;
  return is_first && name != "NULL" && !name.empty() ? name : reservation.text("queue");
}

Seconds PbsSnapshot::overrun() const {
  Seconds kill_delay = usual_kill_delay;
  for (const PbsObject& queue : queues)
    kill_delay = std::max(kill_delay, Seconds{queue.count("kill_delay").value_or(0)});
  return walltime_check_period + kill_delay;
}

}  // namespace tutti::agent
