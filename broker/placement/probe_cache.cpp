#include "broker/placement/probe_cache.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

namespace tutti::broker {
namespace {

constexpr std::size_t most_questions_at_outset = 1024;
constexpr std::size_t most_bytes_at_outset = std::size_t{8} << 20;
constexpr std::int64_t full_page = 4096;

bool are_identical(const PartSpec& left, const PartSpec& right) {
  const auto terms = [](const PartSpec& part) {
    return std::tie(part.clusters, part.request, part.offset, part.duration, part.per_cluster, part.features);
  };
  return !left.split && !right.split && left.files.empty() == right.files.empty() &&
         terms(left) == terms(right) &&
         what_placement_needs(left.launch) == what_placement_needs(right.launch);
}

peer::Answer no_answer() {
  return {.obstacle = peer::Obstacle{ReasonCode::cluster_down, "it does not answer"}};
}

Time page_end(const PartGroup& group) {
  return group.asks_capacity() ? group.answer->capacity.known_until : group.answer->page.known_until;
}

}  // namespace

std::size_t estimated_bytes(std::span<const peer::Question> questions) {
  std::size_t bytes = 0;
  for (const peer::Question& question : questions) {
    for (const Demand& demand : question.demands) bytes += estimated_bytes(demand.request);
  }
  return bytes;
}

bool PartGroup::known_at(Time start) const { return answer && start < page_end(*this); }

Time PartGroup::end_from(Time start) const {
  const auto& windows = answer->page.windows;
  const auto next = std::ranges::upper_bound(windows, start, {}, &Window::start);
  return next == windows.begin() ? start : std::max(start, std::prev(next)->end);
}

std::int64_t PartGroup::capacity_at(Time start) const {
  const auto& steps = answer->capacity.steps;
  const auto next = std::ranges::upper_bound(steps, start, {}, &CapacityStep::from);
  return next == steps.begin() ? 0 : std::prev(next)->nodes;
}

Time PartGroup::next_change(Time start) const {
  if (!known_at(start)) return never;
  if (asks_capacity()) {
    const auto next = std::ranges::upper_bound(answer->capacity.steps, start, {}, &CapacityStep::from);
    return std::min(page_end(*this), next == answer->capacity.steps.end() ? never : next->from);
  }
  const auto next = std::ranges::upper_bound(answer->page.windows, start, {}, &Window::start);
  return next == answer->page.windows.end() ? page_end(*this) : next->start;
}

ProbeCache::ProbeCache(const SearchRequest& request)
    : request_(request), unresponsive_(request.clusters.size()) {
  for (std::size_t cluster = 0; cluster < request.clusters.size(); ++cluster) {
    roots_.push_back(&groups_.emplace_back(PartGroup{.cluster = cluster}));
  }
  classify_parts();
  if (!parts_without_cluster_.empty()) return;

  std::size_t questions = 0;
  for (const PartGroup* root : roots_) questions += count_subsets(root->cluster);
  std::size_t bytes_a_question = 0;
  for (const PartSpec& part : request.shape.spec->parts)
    bytes_a_question += questions > 0 ? estimated_bytes(part.request) : 0;
  exhaustive_ = questions <= most_questions_at_outset && questions * bytes_a_question <= most_bytes_at_outset;
  for (PartGroup* root : roots_) {
    mark_for_probe(root);
    if (exhaustive_) mark_subsets_for_probe(root, 0);
  }
  for (const FlexiblePart& flexible : flexible_parts_) {
    for (PartGroup* option : flexible.options) mark_for_probe(option);
  }
  const bool first_window_decides =
      marked_.size() == 1 && !marked_[0]->asks_capacity() && request.limits->entries.empty();
  page_size_ = request.goal == SearchRequest::Goal::all ? full_page : first_window_decides ? 1 : first_page;
}

void ProbeCache::classify_parts() {
  const auto& parts = request_.shape.spec->parts;
  std::vector<std::vector<std::size_t>> choices(parts.size());
  for (std::size_t part = 0; part < parts.size(); ++part) {
    auto& choice = choices[part];
    for (const std::string& name : parts[part].clusters) {
      const auto found = std::ranges::find(request_.clusters, name, &CandidateCluster::name);
      if (found != request_.clusters.end()) choice.push_back(found - request_.clusters.begin());
    }
    for (std::size_t cluster = 0; parts[part].clusters.empty() && cluster < roots_.size(); ++cluster) {
      choice.push_back(cluster);
    }
    std::erase_if(choice, [&](std::size_t cluster) { return request_.clusters[cluster].barred[part]; });
    // For the same start, a cluster that honours all of a script is best, and then one that can promise the
    // start.
    std::ranges::stable_sort(choice, {}, [&](std::size_t cluster) {
      return std::pair(request_.clusters[cluster].lacks_features[part], request_.clusters[cluster].estimated);
    });

    if (choice.empty()) {
      parts_without_cluster_.push_back(part);
    } else if (choice.size() == 1 && !parts[part].split) {
      roots_[choice[0]]->members.push_back({part});
    } else {
      const auto identical = std::ranges::find_if(flexible_parts_, [&](const FlexiblePart& other) {
        return are_identical(parts[other.part], parts[part]);
      });
      flexible_parts_.push_back({part, identical == flexible_parts_.end() ? part : identical->part});
    }
  }
  std::ranges::stable_sort(flexible_parts_, {}, [&](const FlexiblePart& flexible) {
    return std::tuple{parts[flexible.part].split.has_value(), choices[flexible.part].size(),
                      flexible.first_identical};
  });
  for (FlexiblePart& flexible : flexible_parts_) {
    const GroupMember member{flexible.first_identical, parts[flexible.part].split ? PartGroup::any_count : 0};
    for (const std::size_t cluster : choices[flexible.part])
      flexible.options.push_back(group_with(roots_[cluster], member));
  }
}

std::size_t ProbeCache::count_subsets(std::size_t cluster) const {
  std::map<std::size_t, std::size_t> identical_counts;
  for (const FlexiblePart& flexible : flexible_parts_) {
    if (!request_.clusters[cluster].barred[flexible.part]) ++identical_counts[flexible.first_identical];
  }
  std::size_t subsets = 1;
  for (const auto& [part, count] : identical_counts)
    subsets = std::min(subsets * (count + 1), 2 * most_questions_at_outset);
  return subsets - 1;
}

void ProbeCache::mark_subsets_for_probe(PartGroup* group, std::size_t first_flexible) {
  for (std::size_t index = first_flexible; index < flexible_parts_.size(); ++index) {
    const FlexiblePart& flexible = flexible_parts_[index];
    const PartSpec& part = request_.shape.spec->parts[flexible.part];
    const bool repeats =
        index > first_flexible && flexible_parts_[index - 1].first_identical == flexible.first_identical;
    if (repeats || request_.clusters[group->cluster].barred[flexible.part]) continue;
    PartGroup* larger = group_with(group, {flexible.first_identical, part.split ? PartGroup::any_count : 0});
    mark_for_probe(larger);
    if (!part.split) mark_subsets_for_probe(larger, index + 1);
  }
}

PartGroup* ProbeCache::group_with(PartGroup* group, GroupMember member) {
  PartGroup*& child = group->children[member];
  if (child == nullptr) {
    child = &groups_.emplace_back(PartGroup{group->cluster, group->members, group});
    child->members.push_back(member);
    if (unresponsive_[group->cluster]) child->answer = no_answer();
  }
  return child;
}

void ProbeCache::mark_for_probe(PartGroup* group) {
  if (!group->members.empty() && !std::exchange(group->marked, true)) marked_.push_back(group);
}

void ProbeCache::mark_expired_for_probe(Time start) {
  const auto marked_before = marked_.size();
  for (PartGroup& group : groups_) {
    if (group.answer && !group.known_at(start)) mark_for_probe(&group);
  }
  const auto renewed = [](const PartGroup* group) { return group->answer.has_value(); };
  if (marked_.size() > marked_before || std::ranges::any_of(marked_, renewed))
    page_size_ = std::min(page_size_ * 4, full_page);
}

std::vector<ClusterQuestions> ProbeCache::take_questions(Time from) {
  asked_.clear();
  for (PartGroup* group : std::exchange(marked_, {})) asked_[group->cluster].push_back(group);

  const JobSpec& spec = *request_.shape.spec;
  std::vector<ClusterQuestions> all;
  for (const auto& [cluster, groups] : asked_) {
    const CandidateCluster& site = request_.clusters[cluster];
    all.push_back({cluster});
    for (PartGroup* group : groups) {
      group->asked_from =
          request_.goal == SearchRequest::Goal::feasibility ? from : std::max(from, site.soonest);
      peer::Question question{
          group->asks_capacity() ? peer::Question::Kind::capacity : peer::Question::Kind::windows,
          {},
          group->asked_from,
          page_size_};
      for (const auto& [part, nodes] : group->members) {
        question.demands.push_back(request_.shape.demand(part, site.name, nodes, *spec.duration));
        question.demands.back().as_if_granted = site.as_if_granted;
      }
      all.back().questions.push_back(std::move(question));
    }
  }
  return all;
}

// An answer counts as no answer if it is malformed, or if its page ends no later than the time
// that it was asked from.
void ProbeCache::record_answers(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers) {
  const auto& groups = asked_.at(cluster);
  bool valid = answers && answers->size() == groups.size();
  for (std::size_t index = 0; valid && index < groups.size(); ++index) {
    PartGroup& group = *groups[index];
    const peer::Answer& answer = *(group.answer = std::move((*answers)[index]));
    group.marked = false;
    if (!answer.page.windows.empty())
      group.first_start = std::min(group.first_start, answer.page.windows[0].start);
    const bool offers_nothing = answer.page.windows.empty() && answer.capacity.steps.empty();
    valid = page_end(group) > group.asked_from &&
            std::ranges::is_sorted(answer.page.windows, {}, &Window::start) &&
            std::ranges::is_sorted(answer.capacity.steps, {}, &CapacityStep::from) &&
            (offers_nothing || answer.charges.size() == group.members.size());
  }
  if (valid) return;
  unresponsive_[cluster] = true;
  for (PartGroup& group : groups_) {
    if (group.cluster == cluster) group.answer = no_answer();
  }
}

void ProbeCache::ask_again(std::size_t cluster) {
  std::ranges::copy(asked_.at(cluster), std::back_inserter(marked_));
}

Time ProbeCache::next_change(Time start) const {
  Time next = never;
  for (const PartGroup& group : groups_) next = std::min(next, group.next_change(start));
  return next;
}

}  // namespace tutti::broker
