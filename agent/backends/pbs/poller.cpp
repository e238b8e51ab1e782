#include "agent/backends/pbs/poller.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "agent/backends/pbs/reasons.hpp"
#include "core/model/text.hpp"
#include "core/net/log.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds fresh_enough{3};
constexpr std::chrono::minutes longest_memory{5};
constexpr int most_jobs_read_again = 500;  // in one poll

// A job's listing has its whole environment, and there may be many thousands.
PbsObject without_details(PbsObject job) {
  static const std::set<std::string_view> needed{
      "job_state",           "stime", "reserve_ID", "Resource_List.walltime", "estimated.start_time",
      "estimated.exec_vnode"};
  std::erase_if(job.attributes, [](const auto& attribute) { return !needed.contains(attribute.first); });
  return job;
}

std::vector<std::string> group_names_of(const Account& account) {
  std::vector<std::string> names{group_name(account.gid)};
  for (const gid_t group : account.groups) names.push_back(group_name(group));
  return names;
}

}  // namespace

void PbsPoller::refresh(std::span<const PartId> own, ReadScope scope) {
  const Instant now = net::wall_clock();
  const auto read = [&](Instant& last, bool is_wanted, const auto& reader) {
    if (last != Instant{} && !is_wanted) return;
    last = {};
    reader();
    last = now;
  };
  const auto is_due = [&](Instant last) {
    return scope.poll || scope.for_a_hold || (scope.everything && now >= last + fresh_enough);
  };
  const bool awaits_confirmation = std::ranges::any_of(snapshot_.reservations, [](const PbsObject& each) {
    return each.text("reserve_state") != "RESV_CONFIRMED" && each.text("reserve_state") != "RESV_RUNNING" &&
           each.text("Reserve_Name").starts_with("tutti-");
  });
  read(read_at.rules, is_due(read_at.rules) || scope.rules, [this] { read_rules(); });
  read(seldom_read_at_, now >= seldom_read_at_ + longest_memory, [this] { read_what_seldom_changes(); });
  read(read_at.reservations, is_due(read_at.reservations) || (scope.jobs && awaits_confirmation),
       [this] { read_reservations(); });
  read(read_at.own_jobs, is_due(read_at.own_jobs) || scope.jobs, [&] { read_own_jobs(own, scope.poll); });
  read(read_at.nodes, is_due(read_at.nodes), [this] {
    read_nodes();
    read_others_jobs();
  });
}

void PbsPoller::expect_job_of(const std::string& account) {
  active_accounts_.insert(account);
  read_at.own_jobs = {};
}

void PbsPoller::read_rules() {
  std::vector<PbsObject> servers = read_pbs_objects(commands_.run({"qstat", "-B", "-f"}), "Server:");
  if (servers.empty()) throw SiteError("qstat does not show the server to this account");
  snapshot_.server = std::move(servers.front());
  snapshot_.queues = read_pbs_objects(commands_.run({"qstat", "-Q", "-f"}), "Queue:");
}

void PbsPoller::read_what_seldom_changes() try {
  active_accounts_ = settings_.accounts;
  for (const std::string& name : settings_.accounts) {
    if (const auto account = find_account(name)) snapshot_.groups[name] = group_names_of(*account);
  }
  const auto resources = read_pbs_objects(commands_.run({"qmgr", "-c", "list resource"}), "Resource ");
  not_consumable_.clear();
  for (const PbsObject& resource : resources) {
    if (resource.text("flag").find_first_of("nf") == std::string::npos) not_consumable_.insert(resource.name);
  }
} catch (const SiteError& error) {  // a site may keep qmgr from its users
  log_warning(fmt::format("every resource that is a number counts as consumable: {}", error.what()));
}

void PbsPoller::read_nodes() try {
  snapshot_.nodes = PbsNodes(read_pbs_objects(commands_.run({"pbsnodes", "-a", "-v"}), ""), not_consumable_);
} catch (const SiteError& error) {
  if (error.code != pbs_has_no_nodes) throw;
  snapshot_.nodes = {};
}

// A running job is read again now and then, as an operator may have changed its walltime.
void PbsPoller::read_others_jobs() {
  const Instant now = net::wall_clock();
  std::set<std::string> unread = select({"-s", "Q", "-t", "t.gt." + pbs_time(this_second(now))});
  std::set<std::string> running;
  for (const PbsNode& node : snapshot_.nodes.all()) running.insert(node.jobs.begin(), node.jobs.end());
  std::erase_if(others_read_at_, [&](const auto& entry) { return !running.contains(entry.first); });
  for (int read_again = 0; const std::string& id : running) {
    const auto last = others_read_at_.find(id);
    if (last == others_read_at_.end() ||
        (now >= last->second + longest_memory && ++read_again <= most_jobs_read_again))
      unread.insert(id);
  }
  std::erase_if(unread, [this](const std::string& id) { return snapshot_.own_jobs.contains(id); });

  std::vector<PbsObject> shown = commands_.jobs({unread.begin(), unread.end()});
  auto& jobs = snapshot_.others_jobs;
  std::erase_if(jobs, [&](const auto& entry) { return !running.contains(entry.first); });
  for (const std::string& id : unread) {
    jobs[id] = {id};
    others_read_at_[id] = now;
  }
  for (PbsObject& job : shown) {
    const auto id = unread.extract(job.name);
    if (!id) continue;
    // A job has no start until its prologue is over.
    if (job.text("job_state") == "Q" || !job.time("stime")) others_read_at_.erase(job.name);
    jobs[id.value()] = without_details(std::move(job));
  }
}

// While a change waits for the scheduler, PBS shows the new times as if they had been granted.
void PbsPoller::read_reservations() {
  std::vector<PbsObject> listed = read_pbs_objects(commands_.run({"pbs_rstat", "-f"}), "Resv ID:");
  for (PbsObject& reservation : listed) {
    const auto earlier = std::ranges::find(snapshot_.reservations, reservation.name, &PbsObject::name);
    if (reservation.text("reserve_state") != "RESV_BEING_ALTERED" || earlier == snapshot_.reservations.end())
      continue;
    for (const char* time : {"reserve_start", "reserve_end"}) {
      reservation.attributes.erase(time);
      reservation.attributes.emplace(time, earlier->text(time));
    }
  }
  snapshot_.reservations = std::move(listed);
}

bool PbsPoller::is_own(const PbsObject& job, std::span<const PartId> own) const {
  const auto part = parse_native_name(settings_.tag, job.text("Job_Name"));
  return part && std::ranges::binary_search(own, *part);
}

// Root is an ordinary user to PBS except on the server's host, so it may see only its own jobs.
void PbsPoller::read_own_jobs(std::span<const PartId> own, bool also_waiting) {
  std::erase_if(snapshot_.own_jobs, [&](const auto& entry) { return !is_own(entry.second, own); });
  if (own.empty()) return;
  if (::geteuid() != 0 || snapshot_.server.flag("query_other_jobs") == true) {
    read_own_jobs_as(std::nullopt, own, also_waiting);
    return;
  }
  for (const auto& [id, job] : snapshot_.own_jobs) active_accounts_.insert(account_in(job.text("Job_Owner")));
  for (const std::string& name : active_accounts_) {
    if (const auto account = find_account(name)) read_own_jobs_as(account, own, also_waiting);
  }
  active_accounts_.clear();
}

void PbsPoller::read_own_jobs_as(const std::optional<Account>& user, std::span<const PartId> own,
                                 bool also_waiting) {
  const std::string owners = user ? user->name : fmt::to_string(fmt::join(settings_.accounts, ","));
  const std::set<std::string> listed = select({"-u", owners}, user);
  auto& jobs = snapshot_.own_jobs;
  std::set<std::string>& not_own = not_own_[owners];
  std::erase_if(not_own, [&](const std::string& id) { return !listed.contains(id); });
  const Instant now = net::wall_clock();
  std::vector<std::string> to_read;
  std::ranges::copy_if(listed, std::back_inserter(to_read), [&](const std::string& id) {
    const auto known = jobs.find(id);
    return !not_own.contains(id) &&
           (known == jobs.end() || also_waiting || known->second.text("job_state") != "W" ||
            known->second.time("Execution_Time").value_or(Time{}) <= now);
  });
  for (PbsObject& job : commands_.jobs(to_read, user)) {
    if (!listed.contains(job.name) || not_own.contains(job.name)) continue;
    if (!is_own(job, own)) not_own.insert(job.name);
    if (is_own(job, own)) jobs[job.name] = std::move(job);
  }

  std::vector<std::string> gone;
  for (auto& [id, job] : jobs) {
    const bool is_anothers = user && account_in(job.text("Job_Owner")) != user->name;
    if (is_anothers || listed.contains(id) || job.text("job_state") == "F") continue;
    gone.push_back(id);
    job.attributes.erase("comment");
    job.attributes.erase("job_state");
    job.attributes.emplace("job_state", "F");
  }
  if (snapshot_.server.flag("job_history_enable") != true) return;
  for (const PbsObject& job : commands_.jobs(gone, user, true)) {
    if (const auto known = jobs.find(job.name); known != jobs.end())
      known->second.attributes.emplace("comment", job.text("comment"));
  }
}

std::set<std::string> PbsPoller::select(std::vector<std::string> options,
                                        const std::optional<Account>& user) const {
  options.insert(options.begin(), "qselect");
  const std::string listing = commands_.run(std::move(options), user);
  const auto ids = split(trimmed(listing), '\n');
  return {ids.begin(), ids.end()};
}

}  // namespace tutti::agent
