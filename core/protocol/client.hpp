// What a user's program and the broker say to each other: one reply to each request. Every request can be
// repeated safely, and no reply is held back for longer than `longest_poll`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/job.hpp"
#include "core/model/window.hpp"
#include "core/protocol/selector.hpp"
#include "core/protocol/views.hpp"

namespace tutti::client {

inline constexpr Seconds longest_poll{3};
inline constexpr std::int64_t largest_page = 5000;         // jobs or events
inline constexpr std::int64_t largest_log_read = 1 << 20;  // bytes

// Replies.

enum class RefusalKind {
  refused,  // by a rule, or for lack of a right; also how a client takes a kind that it does not know
  invalid,  // the request is malformed
  busy,     // nothing was done, and the same request may succeed in a moment
};
constexpr auto words(RefusalKind) { return word_list("refused", "invalid", "busy"); }

enum class RefusalCause { not_found, forbidden, not_leader };
constexpr auto words(RefusalCause) { return word_list("not-found", "forbidden", "not-leader"); }

struct Refusal {
  OpenEnum<RefusalKind> kind = RefusalKind::refused;
  std::string text;
  OpenEnum<RefusalCause> cause;       // empty for any other cause
  std::optional<std::string> leader;  // its address, from a broker that does not lead and knows which does

  TUTTI_TAG("refusal")
  TUTTI_FIELDS(kind, text, cause, leader)
};

inline Refusal not_found(std::string text) {
  return {.text = std::move(text), .cause = RefusalCause::not_found};
}
inline Refusal forbidden(std::string text) {
  return {.text = std::move(text), .cause = RefusalCause::forbidden};
}
Refusal no_such_job(JobId id);

struct Done {
  std::string note;
  std::vector<JobId> affected;

  TUTTI_TAG("done")
  TUTTI_FIELDS(note, affected)
};

struct Accepted {
  JobId job{};
  std::vector<std::string> notes;  // what its scripts would go without on clusters where they may run
  std::int64_t members = 0;        // of an array; their ids follow one another, from `job`
  std::optional<JobView> view;     // see Submit::shows_job

  TUTTI_TAG("accepted")
  TUTTI_FIELDS(job, notes, members, view)
};

struct Jobs {
  std::vector<JobView> jobs;  // in order of id; see ListJobs::newest_first
  bool more = false;          // there is another page after these
  // Where the next page begins, if that is not after the last of `jobs`; see ListJobs::may_stop_early.
  std::optional<JobId> resume_after;
  std::vector<ArrayView> arrays;  // see ListJobs::folds_arrays
  std::vector<JobId> unknown;     // ids in the selector that the broker does not have
  bool selected = false;          // false from a broker before version 0.7, which overlooks a selector
  bool knows_keys = false;        // false from one before version 0.8, which overlooks ListJobs::key_prefix

  TUTTI_TAG("jobs")
  TUTTI_FIELDS(jobs, more, resume_after, arrays, unknown, selected, knows_keys)
};

struct JobCounts {
  std::map<JobState, std::int64_t> counts;  // a count may be 0

  TUTTI_TAG("job-counts")
  TUTTI_FIELDS(counts)
};

struct Description {
  JobSpec job;
  TUTTI_TAG("description")
  TUTTI_FIELDS(job)
};

// When one part could run, if it did not have to wait for the others.
struct PartWindows {
  std::string name;
  std::string cluster;  // the cluster that has the part's earliest window; empty if that takes several
  std::optional<Window> earliest;
  std::optional<Window> longest;
  // All that the earliest window takes; empty from a broker of version 0.2.
  std::vector<std::string> clusters;

  TUTTI_FIELDS(name, cluster, earliest, longest, clusters)
};

// A smaller or shorter request that would start sooner.
struct Alternative {
  std::string change;  // "part ocean with 48 nodes", "duration 1h30m"
  Time start{};

  TUTTI_FIELDS(change, start)
};

// A reservation to ask a site for, so that the job could run.
struct ReservationToRequest {
  std::string cluster;
  std::vector<std::string> parts;
  std::int64_t nodes = 0;
  Time start{};
  Time end{};
  bool needed = true;  // or else the cluster's placeholders would do, with a start that is not firm

  TUTTI_FIELDS(cluster, parts, nodes, start, end, needed)
};

struct Windows {
  std::vector<Window> windows;
  bool exact = true;
  std::vector<PartWindows> parts;
  std::vector<Blocker> held_back_by;  // what delays the first window, or why there is no window
  std::vector<Alternative> alternatives;
  std::vector<std::string> left_out;  // sentences that say what the answer does not take into account
  std::vector<ReservationToRequest> to_request;  // at one common time, from sites that promise none as it is

  TUTTI_TAG("windows")
  TUTTI_FIELDS(windows, exact, parts, held_back_by, alternatives, left_out, to_request)
};

struct Log {
  std::string bytes;      // not always UTF-8; a line of Tutti's own stands in for output that was left out
  bool finished = false;  // the part has ended, and nothing follows these bytes

  // The rest answers only a request that names an attempt, and a daemon of version 0.2 leaves it out.
  std::optional<std::int64_t> next_offset;  // where to read on; if absent, just after these bytes
  std::optional<std::int64_t> end;          // the offset at which the attempt's output ends so far
  std::string cluster;                      // whose log this is
  std::optional<int> next_attempt;          // nothing follows in this attempt, and that one is next
  std::optional<std::string> problem;       // why this attempt, which is not the latest, cannot be read

  TUTTI_TAG("log")
  TUTTI_FIELDS(bytes, finished, next_offset, end, cluster, next_attempt, problem)
};

struct Clusters {
  std::vector<ClusterView> clusters;

  TUTTI_TAG("clusters")
  TUTTI_FIELDS(clusters)
};

struct Bookings {
  std::vector<BookingView> bookings;
  std::vector<LoadView> load;
  std::vector<std::string> unreachable;

  TUTTI_TAG("bookings")
  TUTTI_FIELDS(bookings, load, unreachable)
};

struct PolicyInUse {
  std::string queue_policy;
  std::vector<QueueView> queues;
  std::vector<BankView> banks;

  TUTTI_TAG("policy")
  TUTTI_FIELDS(queue_policy, queues, banks)
};

struct Usage {
  Interval period;  // the period that was asked for, widened to whole hours
  std::vector<UsageView> usage;

  TUTTI_TAG("usage")
  TUTTI_FIELDS(period, usage)
};

struct Events {
  std::vector<Event> events;
  std::int64_t cursor = 0;  // pass this as `after` in the next ReadEvents
  bool missed = false;      // some of the events that were asked for are no longer kept

  TUTTI_TAG("events")
  TUTTI_FIELDS(events, cursor, missed)
};

struct Tokens {
  std::vector<TokenView> tokens;  // the oldest first

  TUTTI_TAG("tokens")
  TUTTI_FIELDS(tokens)
};

using ReplyBody = std::variant<Refusal, Done, Accepted, Jobs, Windows, Log, Clusters, Bookings, PolicyInUse,
                               Usage, Events, Description, JobCounts, Tokens>;

struct Reply {
  Ticket ticket{};
  ReplyBody body;

  TUTTI_FIELDS(ticket, body)
};

// Requests. The comment beside each names its reply, though any request may get a Refusal instead.

struct Submit {  // Accepted
  JobSpec job;
  // If the same user submits with the same key again, the broker returns the first job. Clients make up a key
  // so that they can retry safely.
  std::string key;
  std::vector<JobId> repeats;  // the jobs that this one, or each of its members in turn, is a rerun of
  bool shows_job = false;      // in the reply, which saves a Show

  TUTTI_TAG("submit")
  TUTTI_FIELDS(job, key, repeats, shows_job)
};

struct FindWindows {  // Windows
  JobSpec job;
  bool alternatives = false;

  TUTTI_TAG("find-windows")
  TUTTI_FIELDS(job, alternatives)
};

struct ListJobs {  // Jobs
  bool all = false;
  std::string user;
  std::string bank;
  std::string cluster;
  std::vector<JobState> states;
  JobId after{};
  std::int64_t limit = largest_page;
  // The page may end, even empty, once the filter has passed over many jobs. Version 0.2 does not ask for
  // that.
  bool may_stop_early = false;
  JobSelector selector;
  bool own = false;    // only the caller's
  bool brief = false;  // without parts, times and reasons
  // List only the first member of each array that is chosen, and the array's counts.
  bool folds_arrays = false;
  // A broker before version 0.8 overlooks the rest.
  bool newest_first = false;       // `after` then stands for the lower ids, unless it is 0
  std::string search;              // the id, or a piece of the name, the user or a label, in any letter case
  std::optional<Interval> during;  // only jobs that ran, run or are booked at some time within this
  std::string key_prefix;          // only the caller's jobs whose Submit::key, or whose array's, begins so

  TUTTI_TAG("list-jobs")
  TUTTI_FIELDS(all, user, bank, cluster, states, after, limit, may_stop_early, selector, own, brief,
               folds_arrays, newest_first, search, during, key_prefix)
};

struct CountJobs {  // JobCounts
  TUTTI_TAG("count-jobs")
  TUTTI_FIELDS()
};

struct Show {  // Jobs, with the one job and its history
  JobId job{};
  bool await_end = false;  // answer only when the job has ended, or after longest_poll

  TUTTI_TAG("show")
  TUTTI_FIELDS(job, await_end)
};

struct ShowSpec {  // Description
  JobId job{};
  bool whole_array = false;  // or else a member is described as an array of one
  bool own = false;          // refuse another user's job even to an administrator
  TUTTI_TAG("show-spec")
  TUTTI_FIELDS(job, whole_array, own)
};

struct Cancel {  // Done
  JobId job{};
  std::vector<JobState> states;  // if there are any, the job is left alone unless it is still in one of them
  TUTTI_TAG("cancel")
  TUTTI_FIELDS(job, states)
};

struct SetPriority {  // Done
  JobId job{};
  int priority = 0;

  TUTTI_TAG("set-priority")
  TUTTI_FIELDS(job, priority)
};

struct Update {  // Done. For a running job, the only change allowed is a longer duration.
  JobId job{};
  std::optional<Seconds> duration;
  std::optional<Time> not_before;
  std::optional<Time> deadline;
  std::optional<Time> start;
  std::optional<std::vector<Dependency>> dependencies;  // in place of those that it has

  [[nodiscard]] bool changes_times() const { return duration || not_before || deadline || start; }

  TUTTI_TAG("update")
  TUTTI_FIELDS(job, duration, not_before, deadline, start, dependencies)
};

// A cluster has one log of a part, with every attempt that ran there. An offset counts all that the part has
// printed on that cluster, kept or not. A read begins no earlier than its attempt does.
struct ReadLog {  // Log, at once; empty for a part that has not started
  JobId job{};
  std::string part;  // as Show names it
  std::int64_t offset = 0;
  // As users count attempts. Without one, the whole log on the part's latest cluster is read, and the offset
  // counts the bytes that replies have held.
  std::optional<int> attempt;

  TUTTI_TAG("read-log")
  TUTTI_FIELDS(job, part, offset, attempt)
};

struct ListClusters {  // Clusters
  TUTTI_TAG("list-clusters")
  TUTTI_FIELDS()
};

struct ListBookings {  // Bookings
  bool with_load = false;
  bool only_load = false;  // an agent of version 0.1 lists its bookings all the same

  TUTTI_TAG("list-bookings")
  TUTTI_FIELDS(with_load, only_load)
};

struct Drain {  // Done, with the jobs affected
  std::string cluster;
  std::string hosts;  // empty for all
  std::optional<Time> start;
  std::optional<Time> end;
  std::string reason;
  bool dry_run = false;

  TUTTI_TAG("drain")
  TUTTI_FIELDS(cluster, hosts, start, end, reason, dry_run)
};

struct Resume {  // Done
  std::string cluster;
  std::string hosts;

  TUTTI_TAG("resume")
  TUTTI_FIELDS(cluster, hosts)
};

struct ShowPolicy {  // PolicyInUse
  TUTTI_TAG("show-policy")
  TUTTI_FIELDS()
};

struct ShowUsage {  // Usage
  Interval period;

  TUTTI_TAG("show-usage")
  TUTTI_FIELDS(period)
};

struct ReadEvents {                   // Events
  std::optional<std::int64_t> after;  // a cursor; by default, begin with the oldest event that is kept
  bool await_one = false;
  JobSelector selector;

  TUTTI_TAG("read-events")
  TUTTI_FIELDS(after, await_one, selector)
};

struct Recover {       // Done, with the jobs that it ended
  bool force = false;  // go ahead even though some clusters have not reported

  TUTTI_TAG("recover")
  TUTTI_FIELDS(force)
};

// The remaining requests touch files and keys, so the daemon answers them rather than the engine.

struct Reload {  // Done
  TUTTI_TAG("reload")
  TUTTI_FIELDS()
};

enum class Role { user, cluster };
constexpr auto words(Role) { return word_list("user", "cluster"); }

struct Enroll {  // Done
  Role role = Role::user;
  std::string name;
  std::string public_key;
  bool administrator = false;

  TUTTI_TAG("enroll")
  TUTTI_FIELDS(role, name, public_key, administrator)
};

struct Revoke {  // Done
  Role role = Role::user;
  std::string name;

  TUTTI_TAG("revoke")
  TUTTI_FIELDS(role, name)
};

// The client makes up the token, and sends only its hash. So a repeated request makes no second one.
struct CreateToken {  // Tokens, with the one
  std::string hash;
  std::string name;
  std::optional<Seconds> lifetime;
  bool read_only = false;
  // For a token that is made with another: it expires no later, and is revoked with that one.
  std::optional<Time> latest_expiry;
  std::string parent;  // that one's id

  TUTTI_TAG("create-token")
  TUTTI_FIELDS(hash, name, lifetime, read_only, latest_expiry, parent)
};

struct ListTokens {  // Tokens
  bool all_users = false;

  TUTTI_TAG("list-tokens")
  TUTTI_FIELDS(all_users)
};

struct RevokeToken {  // Done
  std::string id;

  TUTTI_TAG("revoke-token")
  TUTTI_FIELDS(id)
};

using RequestBody =
    std::variant<Submit, FindWindows, ListJobs, Show, Cancel, SetPriority, Update, ReadLog, ListClusters,
                 ListBookings, Drain, Resume, ShowPolicy, ShowUsage, ReadEvents, Recover, Reload, Enroll,
                 Revoke, ShowSpec, CountJobs, CreateToken, ListTokens, RevokeToken>;

struct Request {
  Ticket ticket{};
  RequestBody body;
  bool finds_leader = false;  // the sender knows what to do with a `not_leader` refusal

  TUTTI_FIELDS(ticket, finds_leader, body)
};

}  // namespace tutti::client
