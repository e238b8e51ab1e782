#include "agent/backends/slurm/reasons.hpp"

#include <algorithm>
#include <array>

#include "agent/backends/batch/known_errors.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using ErrorKind = SiteError::Kind;

// The phrases are in lower case.
constexpr auto known_errors = std::to_array<KnownError>({
    {"unable to contact", ErrorKind::unanswered},
    {"timed out", ErrorKind::unanswered},
    {"unexpected message", ErrorKind::unanswered},
    {"zero bytes", ErrorKind::unanswered},
    {"connection", ErrorKind::unanswered},
    {"standby mode", ErrorKind::unanswered},
    {"authentication error", ErrorKind::unanswered},
    {"authentication credential", ErrorKind::unanswered},
    {"temporarily", ErrorKind::transient},
    {"rate limit exceeded", ErrorKind::transient},
    {"submissions disabled", ErrorKind::transient, "SubmissionsDisabled"},
    {"partition not available", ErrorKind::transient, "PartitionInactive"},
    {"partition in down state", ErrorKind::transient, "PartitionDown"},
    {"nodes are busy", ErrorKind::transient, "NodesBusy"},
    {"overlaps with another reservation", ErrorKind::transient, "NodesBusy"},
    {"node not available", ErrorKind::transient, "ReqNodeNotAvail"},
    {"reservation is invalid", ErrorKind::refused, slurm_no_such_reservation},
    {"permission denied", ErrorKind::refused, slurm_access_denied},
    {"invalid user id", ErrorKind::refused, slurm_not_permitted},
    {"invalid account", ErrorKind::final},
    {"invalid qos", ErrorKind::final},
    {"invalid partition", ErrorKind::final},
    {"invalid license", ErrorKind::final},
    {"invalid wckey", ErrorKind::final},
    {"invalid generic resource", ErrorKind::final},
    {"group not permitted", ErrorKind::final},
    {"time limit is invalid", ErrorKind::final},
    {"unrecognized option", ErrorKind::final},
});

bool has_any(std::string_view text, std::initializer_list<std::string_view> pieces) {
  return std::ranges::any_of(pieces,
                             [text](auto piece) { return text.find(piece) != std::string_view::npos; });
}

bool names_a_limit(std::string_view word) {
  return word.starts_with("QOS") || word.starts_with("Assoc") || word.starts_with("Max");
}

// Whether the job exceeds the limit by itself, wherever and whenever it runs.
bool is_limit_on_one_job(std::string_view reason) {
  return has_any(reason,
                 {"PerJob", "PerNode", "QOSMin", "NotAllowed", "PartitionTimeLimit", "MaxMemPerLimit"});
}

// Whether the limit is a budget that only an administrator, or the next accounting period, renews.
bool is_spent_budget(std::string_view reason) {
  return has_any(reason, {"GrpWall"}) || (has_any(reason, {"Minutes"}) && !has_any(reason, {"RunMinutes"}));
}

// sbatch names the limit in a line of its own, just before its error.
SiteError limit_error(const SiteError& error) {
  std::string_view limit;
  for (const std::string_view word : split(error.what(), ' ')) {
    if (names_a_limit(word)) limit = word;
  }
  const ErrorKind kind = is_limit_on_one_job(limit)   ? ErrorKind::final
                         : has_any(limit, {"Submit"}) ? ErrorKind::transient
                                                      : ErrorKind::refused;
  return SiteError(error.what(), kind, std::string(limit));
}

}  // namespace

SiteError classify_slurm_error(const SiteError& error) {
  if (error.kind == ErrorKind::unanswered) return error;
  // What comes before Slurm's own verdict may be a plugin's banner, or the user's text.
  std::string text = lower_case(error.what());
  if (const auto verdict = text.rfind("submission failed:"); verdict != std::string::npos)
    text.erase(0, verdict);
  if (has_any(text, {"violates accounting/qos policy"})) return limit_error(error);
  return classified(error, text, known_errors);
}

void apply_pending_reason(NativeJob& job, std::string_view reason) {
  // Some reasons have details, as "ReqNodeNotAvail, UnavailableNodes:n[1-4]" does, and some are sentences.
  const std::string code(reason.substr(0, std::min<std::size_t>(reason.find_first_of(",:("), 80)));
  if (code.empty() || code == "None" || code == "BeginTime") return;
  job.reason = {code};
  job.permanently_refused = is_limit_on_one_job(code);
  const bool blocked = is_spent_budget(code) || has_any(code, {"JobHeld", "held", "BadConstraints",
                                                               "PartitionNodeLimit", "PartitionConfig"});
  if (job.permanently_refused || blocked) {
    job.state = job.permanently_refused ? NativeJob::State::stranded : NativeJob::State::blocked;
    job.end_reason = "cannot start, for the reason " + code;
  } else {
    job.reason->transient = names_a_limit(code) || has_any(code, {"Licenses", "Partition", "BurstBuffer"});
  }
}

}  // namespace tutti::agent
