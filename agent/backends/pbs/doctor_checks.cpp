#include "agent/backends/pbs/doctor_checks.hpp"

#include <fmt/format.h>

#include <thread>

#include "agent/backends/batch/diagnoses.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::agent {
namespace {

using Status = Diagnosis::Status;

constexpr std::string_view tried_pbs_release = "23.06.";
constexpr Seconds time_for_a_trial{30};

Diagnosis check_queues(const PbsSnapshot& pbs, const std::string& account) {
  std::vector<std::string> usable;
  std::string refusal = "has no queue with a node for it";
  for (const auto& [name, queue] : pbs.rules().policy().queues) {
    const Ranks ranks = pbs.ranks_of_queue(name);
    if (ranks.empty()) continue;
    Demand demand{.request = whole_nodes(1)};
    demand.request.partition = name;
    const RuleVerdict verdict = pbs.rules().check_part(
        account, demand, {1, amount_of(pbs.nodes.all()[ranks.front()].amounts, "ncpus")});
    if (verdict.refusal && !verdict.too_small) {
      refusal = *verdict.refusal;
    } else {
      usable.push_back(
          name + (verdict.longest < forever ? " for " + to_text(verdict.longest) : " with no time limit"));
    }
  }
  return limits_diagnosis(account, usable, refusal, "raise that limit, or have jobs name another project");
}

Diagnosis check_granted(const PbsSnapshot& pbs, const SiteState& site) {
  std::vector<std::string> others;
  others.reserve(pbs.reservations.size());
  for (const PbsObject& reservation : pbs.reservations)
    others.push_back(pbs.granted_name(reservation) + ' ' +
                     pbs.why_not_offered(reservation).value_or("is over"));
  return granted_diagnosis(site.granted, others);
}

}  // namespace

std::vector<Diagnosis> diagnose_pbs(const PbsSnapshot& pbs, const BatchSystemSettings& settings,
                                    const SiteState& site) {
  const std::string version = pbs.server.text("pbs_version");
  std::vector<Diagnosis> found{version_diagnosis("PBS " + version,
                                                 fmt::format("OpenPBS {}x", tried_pbs_release),
                                                 version.starts_with(tried_pbs_release))};
  if (!settings.granted.empty()) found.push_back(check_granted(pbs, site));
  for (const std::string& account : settings.granted.empty() ? settings.accounts : std::set<std::string>{})
    found.push_back(check_queues(pbs, account));
  if (pbs.server.flag("query_other_jobs") != true) {
    found.push_back({"visibility", Status::warning,
                     "query_other_jobs is off, so only an operator sees when other users' jobs will end",
                     "unless the agent is one, as root on the server's host is, ask the site to turn it on"});
  }
  for (const char* list : {"acl_resv_user_enable", "acl_resv_group_enable", "acl_resv_host_enable"}) {
    if (settings.granted.empty() && pbs.server.flag(list) == true) {
      found.push_back(
          {"privilege", Status::warning, fmt::format("{} limits who may make reservations", list),
           R"(see that it admits the mapped accounts, or set holds = "placeholder" or "granted")"});
    }
  }
  return found;
}

std::string run_trial_job(const PbsCommands& commands, const PbsSnapshot& pbs, const TrialJob& trial) {
  const ScratchFolder folder(trial.folder);
  give_to(trial.user, folder.path());
  const std::string output = folder.path() / "output";
  std::vector<std::string> qsub = qsub_command("tutti-doctor", std::chrono::minutes{1}, output, "/dev/null");
  // The rest of the cluster may be too busy for the job.
  for (const PbsObject& reservation : pbs.reservations) {
    if (reservation.text("reserve_state") != "RESV_RUNNING" ||
        !pbs.rules().account_in_reservation(trial.user.name, {}, pbs.granted_name(reservation)))
      continue;
    qsub.insert(qsub.end(), {"-q", reservation.text("queue")});
    break;
  }
  std::string script = "#!/bin/sh\nexec";
  for (const std::string& word : trial.command) script += ' ' + quoted_for_shell(word);
  const std::string id(trimmed(commands.run(std::move(qsub), trial.user, script + '\n')));

  const Instant deadline = net::wall_clock() + time_for_a_trial;
  for (auto jobs = commands.jobs({id}, trial.user); !jobs.empty(); jobs = commands.jobs({id}, trial.user)) {
    if (net::wall_clock() >= deadline) {
      commands.run({"qdel", id}, trial.user);
      throw SiteError("it was still waiting. " + jobs.front().text("comment"));
    }
    std::this_thread::sleep_for(Millis{500});
  }
  const ActingAs user(trial.user);
  if (!std::filesystem::exists(output)) throw SiteError("PBS did not deliver its output to " + output);
  return read_file(output, mebibyte);
}

}  // namespace tutti::agent
