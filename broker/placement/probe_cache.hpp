// What the clusters have said so far about one job, and what is still to be asked of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "broker/placement/search_request.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::broker {

struct GroupMember {
  std::size_t part = 0;
  std::int64_t nodes = 0;

  auto operator<=>(const GroupMember&) const = default;
};

// Some of the job's parts, together on one cluster. A cluster's groups form a tree: the root has the parts
// that can go nowhere else, and each child has one part more. Parts that ask for the same share their groups.
struct PartGroup {
  static constexpr std::int64_t any_count = -1;  // as `nodes`: how many could the split part have?

  std::size_t cluster = 0;
  std::vector<GroupMember> members;
  PartGroup* parent = nullptr;
  std::map<GroupMember, PartGroup*> children;
  std::optional<peer::Answer> answer;
  Time asked_from{};
  Time first_start = never;  // over all pages
  bool marked = false;

  [[nodiscard]] bool asks_capacity() const { return !members.empty() && members.back().nodes == any_count; }
  [[nodiscard]] bool known_at(Time start) const;

  // These hold where known_at does. The first is `start` itself if no window covers it.
  [[nodiscard]] Time end_from(Time start) const;
  [[nodiscard]] std::int64_t capacity_at(Time start) const;

  // The next start at which it may fit better than at `start`, or at which its page runs out.
  [[nodiscard]] Time next_change(Time start) const;
};

struct ClusterQuestions {
  std::size_t cluster = 0;
  std::vector<peer::Question> questions;
};

// A part that has a choice of clusters, or is split.
struct FlexiblePart {
  std::size_t part = 0;
  std::size_t first_identical = 0;  // the first part that asks for the same, often itself
  std::vector<PartGroup*> options;  // it alone on each of its clusters, beside the parts bound there
};

class ProbeCache {
 public:
  explicit ProbeCache(const SearchRequest& request);

  [[nodiscard]] const std::vector<PartGroup*>& roots() const { return roots_; }  // by cluster
  [[nodiscard]] const std::vector<FlexiblePart>& flexible_parts() const {
    return flexible_parts_;
  }  // the choosiest first
  [[nodiscard]] const std::vector<std::size_t>& parts_without_cluster() const {
    return parts_without_cluster_;
  }  // parts with no cluster
  [[nodiscard]] const std::deque<PartGroup>& groups() const { return groups_; }

  // Whether every group that could matter was asked about at the outset.
  [[nodiscard]] bool is_exhaustive() const { return exhaustive_; }

  PartGroup* group_with(PartGroup* group, GroupMember member);
  void mark_for_probe(PartGroup* group);
  void mark_expired_for_probe(Time start);

  // About every group wanted since the last call.
  std::vector<ClusterQuestions> take_questions(Time from);

  // No answers: the cluster is taken to be down.
  void record_answers(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers);

  void ask_again(std::size_t cluster);

  [[nodiscard]] Time next_change(Time start) const;

 private:
  void classify_parts();
  [[nodiscard]] std::size_t count_subsets(std::size_t cluster) const;
  void mark_subsets_for_probe(PartGroup* group, std::size_t first_flexible);

  const SearchRequest& request_;
  std::deque<PartGroup> groups_;
  std::vector<PartGroup*> roots_;
  std::vector<FlexiblePart> flexible_parts_;
  std::vector<std::size_t> parts_without_cluster_;
  std::vector<PartGroup*> marked_;
  std::map<std::size_t, std::vector<PartGroup*>> asked_;
  std::vector<bool> unresponsive_;
  bool exhaustive_ = true;
  std::int64_t page_size_ = 0;
};

}  // namespace tutti::broker
