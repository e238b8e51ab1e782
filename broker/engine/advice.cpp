#include "broker/engine/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "broker/engine/admission.hpp"
#include "broker/engine/screening.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

void take_in(client::PartWindows& part, const std::string& cluster, std::span<const Window> windows) {
  if (windows.empty()) return;
  if (!part.earliest || windows.front().start < part.earliest->start) {
    part.earliest = windows.front();
    part.cluster = cluster;
  }
  const Window longest = *longest_of(windows);
  if (!part.longest ||
      std::pair{-longest.length(), longest.start} < std::pair{-part.longest->length(), part.longest->start}) {
    part.longest = longest;
  }
}

std::vector<Window> windows_of(const SearchResult& findings) {
  std::vector<Window> windows;
  windows.reserve(findings.placements.size());
  for (const Placement& layout : findings.placements) windows.push_back(layout.window);
  return windows;
}

// One answer, put together from several surveys. It is sent when the last of them lets go.
class Consultation : public std::enable_shared_from_this<Consultation> {
 public:
  Consultation(World& world, ReplyTo to, Job job, bool alternatives)
      : world_(world), to_(std::move(to)), job_(std::move(job)), alternatives_(alternatives) {}

  void begin() {
    survey(job_.spec, SearchRequest::Goal::all, [this](const WindowSearch& found) { conclude(found); });
  }

 private:
  template <class Adjust, class Then>
  void survey(std::shared_ptr<const JobSpec> spec, const Adjust& adjust, const Then& then) {
    const Job job = hypothetical(job_.user, std::move(spec), {.frugal = job_.frugal});
    auto clusters = clusters_to_ask(world_, needs_of(*job.spec, world_.federation));
    SearchRequest brief = brief_for(world_, job, clusters);
    if constexpr (std::is_same_v<Adjust, SearchRequest::Goal>) {
      brief.goal = adjust;
      brief.explain = adjust == SearchRequest::Goal::all;
    } else {
      adjust(brief);
    }
    ++outstanding_;
    run_survey(world_, std::move(brief), {{}, world_.settings.timing.patience},
               [self = shared_from_this(), then](const WindowSearch& found) {
                 then(found);
                 if (--self->outstanding_ == 0)
                   self->world_.replies.send(self->to_, std::move(self->answer_));
               });
  }

  void conclude(const WindowSearch& common) {
    const SearchResult& findings = common.result();
    answer_.windows = windows_of(findings);
    answer_.exact = findings.exact;
    answer_.held_back_by = findings.blockers;
    note_omissions(common);
    answer_.parts.resize(job_.spec->parts.size());
    for (std::size_t part = 0; part < answer_.parts.size(); ++part) survey_part(common, part);
    if (!alternatives_ || findings.blockers.empty()) return;
    // Each alternative takes a dozen more surveys of every cluster.
    constexpr std::size_t most_clusters = 16;
    if (common.request().clusters.size() <= most_clusters) return seek_alternatives(findings.blockers);
    answer_.left_out.push_back(fmt::format(
        "smaller and shorter requests, which are not tried over more than {} clusters", most_clusters));
  }

  void note_omissions(const WindowSearch& common) {
    const SearchRequest& brief = common.request();
    const auto& unheard = common.result().unanswered;
    for (const auto& [name, cluster] : world_.federation.clusters()) {
      const auto uses_it = [&, name = name](const PartSpec& part) { return may_use(part, name); };
      if (!cluster.enrolled || std::ranges::none_of(job_.spec->parts, uses_it)) continue;
      if (std::ranges::find(brief.clusters, name, &CandidateCluster::name) == brief.clusters.end() ||
          std::ranges::find(unheard, name) != unheard.end()) {
        answer_.left_out.push_back(fmt::format("cluster {} could not be asked", name));
      } else if (cluster.estimates()) {
        answer_.left_out.push_back(
            fmt::format("cluster {} only estimates, as it holds with placeholders", name));
      }
    }
    answer_.left_out.emplace_back(
        "waiting jobs that have no reservation yet, and any that this job could displace or preempt");
  }

  // By itself, through its own stretch, and with no limit of the whole job's.
  void survey_part(const WindowSearch& common, std::size_t index) {
    const PartSpec& part = job_.spec->parts[index];
    answer_.parts[index] = {part.name, part.clusters.size() == 1 ? part.clusters[0] : ""};
    if (const auto groups = common.groups_of_part_alone(index)) {
      for (const PartGroup* group : *groups)
        take_in(answer_.parts[index], common.request().clusters[group->cluster].name,
                group->answer->page.windows);
      return;
    }
    JobSpec alone{.duration = length_of(part, *job_.spec->duration),
                  .not_before = common.request().from + part.offset,
                  .deadline = job_.spec->deadline,
                  .queue = job_.spec->queue,
                  .parts = {part}};
    alone.parts[0].offset = {};
    const auto without_limits = [](SearchRequest& brief) {
      brief.goal = SearchRequest::Goal::all;
      brief.min_size = brief.max_size = {};
    };
    survey(std::make_shared<const JobSpec>(std::move(alone)), without_limits,
           [this, index](const WindowSearch& found) {
             const auto& placements = found.result().placements;
             if (!placements.empty())
               take_in(answer_.parts[index], placements.front().parts.front().cluster,
                       windows_of(found.result()));
           });
  }

  // One number of the request, and how to say that it has been lowered.
  struct Dial {
    std::function<void(JobSpec&, std::int64_t)> set;
    std::function<std::string(std::int64_t)> describe;
  };

  void seek_alternatives(const std::vector<Blocker>& blockers) {
    const JobSpec& spec = *job_.spec;
    Seconds shortest{1};
    for (const PartSpec& part : spec.parts)
      shortest = std::max(shortest, part.offset + part.duration.value_or(Seconds{1}));
    bisect({[](JobSpec& changed, std::int64_t seconds) {
              changed.max_duration = changed.duration = Seconds{seconds};
            },
            [](std::int64_t seconds) { return "duration " + to_text(Seconds{seconds}); }},
           shortest.count() - 1, spec.duration->count(), std::nullopt);

    for (std::size_t index = 0; index < spec.parts.size(); ++index) {
      if (std::ranges::find(blockers, spec.parts[index].name, &Blocker::part) != blockers.end())
        seek_smaller(index);
    }
  }

  void seek_smaller(std::size_t index) {
    const PartSpec* part = &job_.spec->parts[index];
    if (part->request.resources.size() != 1) return;
    const Resource& resource = part->request.resources[0];
    const bool plain_cores = resource.with.size() == 1 && resource.with[0] == Resource{"core"};
    const std::string unit = resource.type == "slot" && plain_cores ? "core" : resource.type;
    bisect({[index](JobSpec& changed, std::int64_t count) {
              changed.parts[index].request.resources[0].count = {count};
            },
            [unit, name = part->name](std::int64_t count) {
              return fmt::format("part {} with {} {}{}", name, count, unit, count == 1 ? "" : "s");
            }},
           part->split ? part->split->min_nodes - 1 : 0, resource.count.min, std::nullopt);
  }

  // The highest setting that starts sooner lies in [gains, no_gain). A smaller request never starts later.
  void bisect(const Dial& dial, std::int64_t gains, std::int64_t no_gain, std::optional<Time> start) {
    if (gains + 1 >= no_gain) {
      if (start) answer_.alternatives.push_back({dial.describe(gains), *start});
      return;
    }
    const std::int64_t middle = gains + (no_gain - gains) / 2;
    JobSpec changed = *job_.spec;
    dial.set(changed, middle);
    const auto only_sooner = [this](SearchRequest& brief) {
      brief.longest = *brief.shape.spec->duration;
      if (!answer_.windows.empty())
        brief.last_start = std::min(brief.last_start, answer_.windows.front().start - Seconds{1});
    };
    survey(std::make_shared<const JobSpec>(std::move(changed)), only_sooner,
           [=, this](const WindowSearch& found) {
             const auto& placements = found.result().placements;
             if (placements.empty()) return bisect(dial, gains, middle, start);
             bisect(dial, middle, no_gain, placements.front().window.start);
           });
  }

  World& world_;
  ReplyTo to_;
  Job job_;
  bool alternatives_;
  client::Windows answer_;
  int outstanding_ = 0;
};

}  // namespace

void find_windows(World& world, const ReplyTo& to, client::FindWindows request) {
  if (auto refused = check_description(world, to.user, request.job))
    return world.replies.send(to, *std::move(refused));
  if (auto refused = check_times(world, request.job)) {
    return world.replies.send(to, client::Windows{.held_back_by = {{.code = ReasonCode::deadline,
                                                                    .detail = std::move(refused->text)}}});
  }
  const auto spec = std::make_shared<const JobSpec>(std::move(request.job));
  const auto consult = [&world, to, spec, alternatives = request.alternatives](const Vetting& vetting) {
    std::make_shared<Consultation>(world, to, hypothetical(to.user, spec, vetting), alternatives)->begin();
  };
  // Only under a limit can it matter which of a cluster's nodes the job would be kept to.
  const bool limited = queue_rules(world.policy(), spec->queue).max_size != Limits{} ||
                       !world.quotas->limits_of(spec->bank, to.user).entries.empty();
  if (limited) return vet(world, to.user, spec, consult);
  consult({});
}

}  // namespace tutti::broker
