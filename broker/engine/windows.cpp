#include "broker/engine/windows.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "broker/engine/reservation_requests.hpp"
#include "broker/engine/validation.hpp"
#include "broker/jobs/stored_description.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

// A reply has the windows of this many parts searched for at a time.
constexpr int parts_at_once = 8;
// No more of those searches or of the alternatives are begun after the first of these times, and every search
// is given up at the second. That leaves a round trip before the client takes the request for lost.
constexpr Seconds time_for_details = client::longest_poll;
constexpr Millis time_for_all = time_for_details + Millis{500};

// Notes the earliest and the longest of these windows, if they are better than those that the part has.
void add_windows(client::PartWindows& part, std::vector<std::string> clusters,
                 std::span<const Window> windows) {
  if (windows.empty()) return;
  if (!part.earliest || windows.front().start < part.earliest->start) {
    part.earliest = windows.front();
    part.cluster = clusters.size() == 1 ? clusters.front() : "";
    part.clusters = std::move(clusters);
  }
  const Window longest = *longest_of(windows);
  if (!part.longest ||
      std::pair{-longest.length(), longest.start} < std::pair{-part.longest->length(), part.longest->start}) {
    part.longest = longest;
  }
}

std::vector<Window> windows_of(const SearchResult& result) {
  std::vector<Window> windows;
  windows.reserve(result.placements.size());
  for (const Placement& placement : result.placements) windows.push_back(placement.window);
  return windows;
}

std::vector<std::string> clusters_of(const Placement& placement) {
  std::vector<std::string> clusters(placement.parts.size());
  std::ranges::transform(placement.parts, clusters.begin(), &PlacedPart::cluster);
  return clusters;
}

// Puts one reply together from several searches, and sends it when the last of them has finished.
class WindowsReply : public std::enable_shared_from_this<WindowsReply> {
 public:
  WindowsReply(const Clock& clock, const Federation& federation, WindowFinder& finder, Call call, Job job,
               bool with_alternatives, Instant began)
      : clock_(clock),
        federation_(federation),
        finder_(finder),
        call_(std::move(call)),
        job_(std::move(job)),
        with_alternatives_(with_alternatives),
        began_(began) {}

  void begin() {
    const auto every_window = [](SearchRequest& request) {
      request.goal = SearchRequest::Goal::all;
      request.explain = true;
    };
    search(job_.spec, every_window, [this](const WindowSearch& common) { take_common_windows(common); });
  }

 private:
  // One number of the description, which an alternative lowers.
  struct Quantity {
    std::function<void(JobSpec&, std::int64_t)> set;
    std::function<std::string(std::int64_t)> describe;
  };

  void search(std::shared_ptr<const JobSpec> spec, const std::function<void(SearchRequest&)>& adjust,
              std::function<void(const WindowSearch&)> then) {
    const Job job = hypothetical_job(
        job_.user, std::move(spec),
        {{.smallest_nodes = job_.smallest_nodes, .forgoes_commands = job_.forgoes_commands}});
    SearchRequest request = finder_.request_for(
        job, clusters_to_ask(federation_, needs_of(*job.spec, federation_), clock_.now()));
    adjust(request);
    ++outstanding_;
    finder_.search(std::move(request), {.for_a_request = true, .give_up_at = began_ + time_for_all},
                   [self = shared_from_this(), then = std::move(then)](const WindowSearch& found) {
                     self->exhausted_ |= found.result().exhausted;
                     then(found);
                     if (--self->outstanding_ == 0) self->call_.reply(std::move(self->reply_));
                   });
  }

  void take_common_windows(const WindowSearch& common) {
    const SearchResult& result = common.result();
    reply_.windows = windows_of(result);
    reply_.exact = result.exact && result.unanswered.empty();
    reply_.held_back_by = result.blockers;
    note_what_is_left_out(common);

    from_ = common.request().from;
    for (std::size_t part = 0; part < job_.spec->parts.size(); ++part) take_part_windows(common, part);
    for (int lane = 0; lane < parts_at_once; ++lane) search_next_part();

    find_reservations_to_request(common);
    if (!with_alternatives_ || result.blockers.empty()) return;
    // Each alternative takes a dozen more searches of every cluster.
    constexpr std::size_t most_clusters = 16;
    if (common.request().clusters.size() <= most_clusters) return find_alternatives(result.blockers);
    reply_.left_out.push_back(fmt::format(
        "smaller and shorter requests, which are not tried over more than {} clusters", most_clusters));
  }

  void find_reservations_to_request(const WindowSearch& common) {
    if (const auto& placements = common.result().placements; !placements.empty()) {
      reply_.to_request = reservations_to_request(federation_, common.request(), placements.front());
      return;
    }
    std::set<std::string> granting;
    for (const CandidateCluster& cluster : common.request().clusters) {
      if (federation_.at(cluster.name).inventory.granted) granting.insert(cluster.name);
    }
    if (!granting.empty()) try_asking(granting, "");
  }

  // Tries new reservations on these clusters. Then it tries without each of them in turn, from the one after
  // `spared`, so that what a site has granted already is used.
  void try_asking(std::set<std::string> clusters, std::string spared) {
    const auto assume = [&](SearchRequest& request) { assume_granted(federation_, clusters, request); };
    search(job_.spec, assume,
           [this, clusters, spared = std::move(spared)](const WindowSearch& found) mutable {
             if (const auto& placements = found.result().placements; !placements.empty()) {
               reply_.to_request = reservations_to_request(federation_, found.request(), placements.front());
             } else if (!spared.empty()) {
               clusters.insert(spared);
             }
             const auto next = clusters.upper_bound(spared);
             if (next == clusters.end() || clusters.size() == 1 || clock_.now() >= began_ + time_for_details)
               return;
             spared = clusters.extract(next).value();
             try_asking(std::move(clusters), std::move(spared));
           });
  }

  bool may_try_alternatives() {
    if (!exhausted_ && clock_.now() < began_ + time_for_details) return true;
    if (std::exchange(with_alternatives_, false))
      reply_.left_out.emplace_back("some smaller and shorter requests, which cost too much to try");
    return false;
  }

  void note_what_is_left_out(const WindowSearch& common) {
    const auto& asked = common.request().clusters;
    const auto& unanswered = common.result().unanswered;
    for (const auto& [name, cluster] : federation_.clusters()) {
      const auto may_use_it = [&, name = name](const PartSpec& part) { return may_use(part, name); };
      if (!cluster.enrolled || std::ranges::none_of(job_.spec->parts, may_use_it)) continue;
      if (std::ranges::find(asked, name, &CandidateCluster::name) == asked.end() ||
          std::ranges::find(unanswered, name) != unanswered.end()) {
        reply_.left_out.push_back(fmt::format("cluster {} could not be asked", name));
      } else if (cluster.uses_placeholders()) {
        reply_.left_out.push_back(
            fmt::format("cluster {} only estimates, as it holds with placeholders", name));
      }
    }
    reply_.left_out.emplace_back(
        "waiting jobs that have no reservation yet, and any that this job could displace or preempt");
  }

  // Reuses a part's windows from the search for the common ones, if that asked for them.
  void take_part_windows(const WindowSearch& common, std::size_t index) {
    const PartSpec& part = job_.spec->parts[index];
    auto& windows = reply_.parts.emplace_back(
        client::PartWindows{part.name, part.clusters.size() == 1 ? part.clusters[0] : ""});
    const auto groups = common.groups_of_part_alone(index);
    if (!groups) return parts_to_search_.push_back(index);
    for (const PartGroup* group : *groups)
      add_windows(windows, {common.request().clusters[group->cluster].name}, group->answer->page.windows);
  }

  // The windows of one part as if it were a job by itself, with no limit on its size.
  void search_next_part() {
    if (parts_to_search_.empty()) return;
    if (clock_.now() >= began_ + time_for_details) {
      parts_to_search_.clear();
      reply_.exact = false;
      reply_.left_out.emplace_back("the windows of some parts by themselves, which took too long to find");
      return;
    }
    const std::size_t index = parts_to_search_.front();
    parts_to_search_.pop_front();
    const PartSpec& part = job_.spec->parts[index];
    JobSpec alone{.duration = length_of(part, *job_.spec->duration),
                  .not_before = from_ + part.offset,
                  .deadline = job_.spec->deadline,
                  .queue = job_.spec->queue,
                  .parts = {part}};
    alone.parts[0].offset = {};
    const auto without_limits = [](SearchRequest& request) {
      request.goal = SearchRequest::Goal::all;
      request.min_size = request.max_size = {};
    };
    search(std::make_shared<const JobSpec>(std::move(alone)), without_limits,
           [this, index](const WindowSearch& found) {
             const auto& placements = found.result().placements;
             if (!placements.empty())
               add_windows(reply_.parts[index], clusters_of(placements.front()), windows_of(found.result()));
             reply_.exact &= !found.result().exhausted;
             search_next_part();
           });
  }

  // Tries a shorter duration, and a smaller size for each part that holds the job back.
  void find_alternatives(const std::vector<Blocker>& blockers) {
    const JobSpec& spec = *job_.spec;
    Seconds shortest{1};
    for (const PartSpec& part : spec.parts)
      shortest = std::max(shortest, part.offset + part.duration.value_or(Seconds{1}));
    const Quantity duration{[](JobSpec& changed, std::int64_t seconds) {
                              changed.max_duration = changed.duration = Seconds{seconds};
                            },
                            [](std::int64_t seconds) { return "duration " + to_text(Seconds{seconds}); }};
    bisect(duration, shortest.count() - 1, spec.duration->count(), std::nullopt);

    for (std::size_t index = 0; index < spec.parts.size(); ++index) {
      if (std::ranges::find(blockers, spec.parts[index].name, &Blocker::part) != blockers.end())
        find_smaller_part(index);
    }
  }

  void find_smaller_part(std::size_t index) {
    const PartSpec& part = job_.spec->parts[index];
    if (part.request.resources.size() != 1) return;
    const Resource& resource = part.request.resources[0];
    const bool plain_cores = resource.with.size() == 1 && resource.with[0] == Resource{"core"};
    const std::string unit = resource.type == "slot" && plain_cores ? "core" : resource.type;
    const Quantity size{[index](JobSpec& changed, std::int64_t count) {
                          changed.parts[index].request.resources[0].count = {count};
                        },
                        [unit, name = part.name](std::int64_t count) {
                          return fmt::format("part {} with {} {}{}", name, count, unit,
                                             count == 1 ? "" : "s");
                        }};
    bisect(size, part.split ? part.split->min_nodes - 1 : 0, resource.count.min, std::nullopt);
  }

  // Finds the highest value with which the job starts sooner, which lies in [low, high). That works because a
  // smaller request never starts later. `start` is the start with `low`, once some value is known to help.
  void bisect(const Quantity& quantity, std::int64_t low, std::int64_t high, std::optional<Time> start) {
    if (low + 1 >= high || !may_try_alternatives()) {
      if (start) reply_.alternatives.push_back({quantity.describe(low), *start});
      return;
    }
    const std::int64_t middle = low + (high - low) / 2;
    JobSpec changed = *job_.spec;
    quantity.set(changed, middle);
    const auto only_sooner = [this](SearchRequest& request) {
      request.longest = *request.shape.spec->duration;
      if (!reply_.windows.empty())
        request.last_start = std::min(request.last_start, reply_.windows.front().start - Seconds{1});
    };
    search(std::make_shared<const JobSpec>(std::move(changed)), only_sooner,
           [=, this](const WindowSearch& found) {
             const auto& placements = found.result().placements;
             if (placements.empty()) return bisect(quantity, low, middle, start);
             bisect(quantity, middle, high, placements.front().window.start);
           });
  }

  const Clock& clock_;
  const Federation& federation_;
  WindowFinder& finder_;
  Call call_;
  Job job_;
  bool with_alternatives_;
  Instant began_;
  client::Windows reply_;
  int outstanding_ = 0;
  bool exhausted_ = false;  // one of the searches ran out of its budget
  Time from_{};
  std::deque<std::size_t> parts_to_search_;
};

}  // namespace

void WindowsHandler::find_windows(const Call& call, client::FindWindows request) {
  if (auto refusal = check_description(request.job, call.user, policy_, federation_, clock_.now()))
    return call.reply(*std::move(refusal));
  if (auto refusal = check_times(request.job, clock_.now()))
    return call.reply(client::Windows{
        .held_back_by = {{.code = ReasonCode::deadline, .detail = std::move(refusal->text)}}});

  const auto spec = std::make_shared<const JobSpec>(without_launches(request.job));
  const auto search = [this, call, spec, alternatives = request.alternatives,
                       began = clock_.now()](const Feasibility& feasibility) {
    std::make_shared<WindowsReply>(clock_, federation_, finder_, call,
                                   hypothetical_job(call.user, spec, feasibility), alternatives, began)
        ->begin();
  };
  // Only under a limit can it matter whether the job would be kept to a cluster's smallest nodes.
  const bool limited = queue_rules(policy_, spec->queue).max_size != Limits{} ||
                       !quotas_.quotas()->limits_of(spec->bank, call.user).entries.empty();
  if (limited) return feasibility_.check_feasible(call.user, spec, search, clock_.now() + time_for_all / 2);
  search({});
}

}  // namespace tutti::broker
