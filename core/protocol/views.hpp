// What the broker shows of jobs, clusters and policy. None of it holds a command, an environment or a key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/ids.hpp"
#include "core/model/job.hpp"
#include "core/model/size.hpp"
#include "core/model/time.hpp"
#include "core/protocol/reason_code.hpp"

namespace tutti {

enum class JobState {
  pending,
  reserved,
  starting,
  running,
  completed,
  failed,
  cancelled,
  timeout,
  preempted
};
constexpr auto words(JobState) {
  return word_list("pending", "reserved", "starting", "running", "completed", "failed", "cancelled",
                   "timeout", "preempted");
}
constexpr bool is_final(JobState state) { return state >= JobState::completed; }

// "20 running, 180 completed".
inline std::string counts_text(const std::map<JobState, std::int64_t>& counts) {
  std::string text;
  for (const auto& [state, count] : counts) {
    if (count > 0)
      text += (text.empty() ? "" : ", ") + std::to_string(count) + ' ' + std::string(to_word(state));
  }
  return text;
}

// Whether a start is backed by a reservation, or is only an estimate because the site uses placeholders.
enum class Guarantee { reserved, estimated };
constexpr auto words(Guarantee) { return word_list("reserved", "estimated"); }

// In the structures below, an empty string means that the value is not known, or does not apply.

// One thing that keeps a job from starting.
struct Blocker {
  std::string part;
  std::string cluster;
  OpenEnum<ReasonCode> code;
  std::string detail;
  std::optional<Time> until;

  TUTTI_FIELDS(part, cluster, code, detail, until)
};

// A part's placeholder, until the job begins.
struct PlaceholderView {
  enum class State {
    withheld,  // Tutti will submit it later, so that it meets the others
    queued,
    idling,  // it has its nodes, and waits for the others
  };

  State state = State::queued;
  std::optional<std::int64_t> position;  // in the site's queue, from 1
  std::optional<Time> estimated_start;   // by the site
  std::int64_t idle_seconds = 0;         // of all this part's placeholders so far

  TUTTI_FIELDS(state, position, estimated_start, idle_seconds)
};
constexpr auto words(PlaceholderView::State) { return word_list("withheld", "queued", "idling"); }

// A part's files that are on their way to its cluster, or back.
struct TransferView {
  bool outputs = false;  // or else inputs
  std::int64_t bytes = 0;
  std::optional<std::int64_t> total;

  TUTTI_FIELDS(outputs, bytes, total)
};

struct PartView {
  std::string name;
  std::string cluster;
  std::string hosts;
  JobState state = JobState::pending;
  std::optional<Time> start;
  std::optional<Time> end;
  std::optional<int> exit_code;
  std::optional<Guarantee> guarantee;
  std::string native_id;
  Size size;
  std::string reservation;  // the granted one that it is booked in
  std::optional<PlaceholderView> placeholder;
  std::optional<TransferView> transfer;
  std::optional<Time> finished;  // when it really ended, if it ran

  TUTTI_FIELDS(name, cluster, hosts, state, start, end, exit_code, guarantee, native_id, size, reservation,
               placeholder, transfer, finished)
};

// A change of a job's state or place.
struct Event {
  std::int64_t cursor = 0;  // rises over the whole federation, and through restarts
  Instant at{};
  JobId job{};
  JobState state = JobState::pending;
  std::string text;
  bool lacks_outputs = false;  // it says which of a part's outputs were not saved

  TUTTI_FIELDS(cursor, at, job, state, text, lacks_outputs)
};

struct JobView {
  JobId id{};
  std::string name;
  std::string user;
  std::string bank;
  std::string queue;
  int priority = 0;
  JobState state = JobState::pending;
  int attempt = 1;
  std::string reason;
  OpenEnum<ReasonCode> reason_code;
  std::vector<Blocker> blockers;
  Time submitted{};
  std::optional<Time> start;
  std::optional<Time> end;
  std::optional<Time> finished;
  std::vector<PartView> parts;
  std::vector<Event> history;     // filled in only when a single job is shown
  std::int64_t idle_seconds = 0;  // of all its placeholders together
  std::optional<std::int64_t> idle_budget_seconds;
  std::optional<ArrayMember> array;
  Labels labels;
  std::optional<std::int64_t> elapsed_seconds;  // that its present or last attempt has run
  std::int64_t restarts = 0;                    // so far
  std::optional<JobId> resubmitted_as;

  TUTTI_FIELDS(id, name, user, bank, queue, priority, state, attempt, reason, reason_code, blockers,
               submitted, start, end, finished, parts, history, idle_seconds, idle_budget_seconds, array,
               labels, elapsed_seconds, restarts, resubmitted_as)
};

struct ArrayView {
  JobId id{};
  std::map<JobState, std::int64_t> counts;  // of its members, also of those that are no longer kept

  TUTTI_FIELDS(id, counts)
};

struct DrainView {
  std::string hosts;
  Interval interval;
  std::string reason;

  bool operator==(const DrainView&) const = default;
  TUTTI_FIELDS(hosts, interval, reason)
};

struct ClusterView {
  std::string name;
  bool up = false;
  std::string reason;  // why the cluster is down
  std::string backend;
  Guarantee guarantee = Guarantee::reserved;
  Size size;
  std::vector<DrainView> drains;
  std::optional<Instant> last_heard;
  Millis clock_offset{0};

  TUTTI_FIELDS(name, up, reason, backend, guarantee, size, drains, last_heard, clock_offset)
};

struct BookingView {
  JobId job{};
  std::string part;
  std::string cluster;
  std::string hosts;
  Interval interval;
  bool committed = false;
  Size size;

  TUTTI_FIELDS(job, part, cluster, hosts, interval, committed, size)
};

// Nodes that are not the federation's to book: a site's own jobs, reservations and drains.
struct LoadView {
  std::string cluster;
  Interval interval;
  std::int64_t nodes = 0;

  TUTTI_FIELDS(cluster, interval, nodes)
};

// Bounds that may each be absent.
struct Limits {
  std::optional<std::int64_t> running_jobs;
  std::optional<std::int64_t> nodes;
  std::optional<std::int64_t> cores;
  std::optional<std::int64_t> gpus;

  bool operator==(const Limits&) const = default;
  TUTTI_FIELDS(running_jobs, nodes, cores, gpus)
};

// What a queue, a bank or a user has pending and running now.
struct CurrentUse {
  std::int64_t waiting_jobs = 0;
  std::int64_t running_jobs = 0;
  Size running;

  TUTTI_FIELDS(waiting_jobs, running_jobs, running)
};

struct QueueView {
  std::string name;
  bool is_default = false;
  std::optional<Seconds> default_duration;
  std::optional<Seconds> max_duration;
  Limits min_size;
  Limits max_size;
  std::vector<std::string> properties;
  CurrentUse use;

  TUTTI_FIELDS(name, is_default, default_duration, max_duration, min_size, max_size, properties, use)
};

struct MemberView {
  std::string user;
  CurrentUse use;

  TUTTI_FIELDS(user, use)
};

struct BankView {
  std::string name;
  std::int64_t shares = 1;
  double recent_node_hours = 0;  // past usage, which decays with the policy's half-life
  Limits guarantee;
  Limits limits;
  Limits user_limits;
  CurrentUse use;
  std::vector<MemberView> users;

  TUTTI_FIELDS(name, shares, recent_node_hours, guarantee, limits, user_limits, use, users)
};

struct UsageView {
  std::string bank;
  std::string user;
  std::string cluster;
  Size seconds;  // node-, core- and GPU-seconds

  TUTTI_FIELDS(bank, user, cluster, seconds)
};

struct TokenView {
  std::string id;  // the start of its hash
  std::string user;
  std::string name;
  bool read_only = false;
  Time created{};
  Time expires{};

  bool operator==(const TokenView&) const = default;
  TUTTI_FIELDS(id, user, name, read_only, created, expires)
};

}  // namespace tutti
