#include "agent/backends/pbs/reasons.hpp"

#include <array>

#include "agent/backends/batch/known_errors.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// The phrases are in lower case. A hook may refuse in any other words.
constexpr auto known_pbs_errors = [] {
  using enum SiteError::Kind;
  return std::to_array<KnownError>({
      {"cannot connect to server", unanswered},
      {"end of file", unanswered},
      {"server shutting down", unanswered},
      {"has no node list", refused, pbs_has_no_nodes},
      {"queue is not enabled", transient, "QueueDisabled"},
      {"would exceed", transient, "QueuedLimit"},
      {"maximum number of jobs", transient, "QueuedLimit"},
      {"unauthorized request", final, pbs_not_permitted},
      {"not authorized to", final, pbs_not_permitted},
      {"access to queue is denied", final},
      {"unknown queue", final},
      {"unknown resource", final},
      {"violates queue and/or server resource limits", final},
      {"rejected by all possible destinations", final},
      {"illegal attribute or resource value", final},
      {"bad uid for job execution", final},
      {"bad gid for job execution", final},
  });
}();

}  // namespace

SiteError classify_pbs_error(const SiteError& error) {
  return classified(error, lower_case(error.what()), known_pbs_errors);
}

void apply_pbs_comment(NativeJob& job, std::string_view comment) {
  constexpr std::size_t longest_code = 120;
  const bool is_hopeless = comment.starts_with("Can Never Run: ");
  if (is_hopeless || comment.starts_with("Not Running: ")) comment.remove_prefix(comment.find(':') + 2);
  // What follows in brackets are amounts, which change while the job waits.
  const std::string code(trimmed(comment.substr(0, std::min(comment.find(" ("), longest_code))));
  if (code.empty()) return;
  const std::string lower = lower_case(code);
  const auto mentions = [&](const char* words) { return lower.find(words) != std::string::npos; };
  job.reason = {code, !is_hopeless && job.state != NativeJob::State::blocked &&
                          (mentions("limit") || mentions("not started") || mentions("dedicated time") ||
                           mentions("primetime"))};
  if (is_hopeless) job.state = NativeJob::State::stranded;
  if (job.state != NativeJob::State::queued) job.end_reason = "cannot start: " + code;
}

}  // namespace tutti::agent
