// What the clusters have answered so far in one window search, and what they must still be asked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "broker/placement/search_request.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::broker {

// The most windows that a search asks for at first. Its later pages are longer.
inline constexpr std::int64_t first_page = 16;

struct GroupMember {
  std::size_t part = 0;
  std::int64_t nodes = 0;  // a split part's share, or PartGroup::any_count; 0 for any other part

  auto operator<=>(const GroupMember&) const = default;
};

// Some of the job's parts together on one cluster, and that cluster's answer about them. A cluster's groups
// form a tree: the root has the parts that can go nowhere else, and each child has one part more than its
// parent. Parts that ask for identical resources share their groups.
struct PartGroup {
  // As the last member's `nodes`, this asks how many nodes the split part could have. The answer is then a
  // page of capacities instead of windows.
  static constexpr std::int64_t any_count = -1;

  std::size_t cluster = 0;
  std::vector<GroupMember> members;
  PartGroup* parent = nullptr;
  std::map<GroupMember, PartGroup*> children;
  std::optional<peer::Answer> answer;
  Time asked_from{};
  Time first_start = never;  // the earliest start in any page of windows so far
  bool marked = false;       // to be probed, or awaiting its answer

  [[nodiscard]] bool asks_capacity() const { return !members.empty() && members.back().nodes == any_count; }
  // Is there an answer whose page reaches past `start`?
  [[nodiscard]] bool known_at(Time start) const;

  // These two need known_at(start). end_from gives the end of the window that covers `start`, or `start`
  // itself if there is none. capacity_at gives the most nodes that the split part could have.
  [[nodiscard]] Time end_from(Time start) const;
  [[nodiscard]] std::int64_t capacity_at(Time start) const;

  // The next start at which the group may fit better than at `start`, or at which its page runs out.
  [[nodiscard]] Time next_change(Time start) const;
};

struct ClusterQuestions {
  std::size_t cluster = 0;
  std::vector<peer::Question> questions;
};

std::size_t estimated_bytes(std::span<const peer::Question> questions);

// A part that has a choice of clusters, or is split.
struct FlexiblePart {
  std::size_t part = 0;
  std::size_t first_identical = 0;  // the first part that asks for the same resources, often this one
  // For each cluster that the part may use, the group of that cluster's root plus this part.
  std::vector<PartGroup*> options;
};

class ProbeCache {
 public:
  explicit ProbeCache(const SearchRequest& request);

  [[nodiscard]] const std::vector<PartGroup*>& roots() const { return roots_; }  // by cluster
  // The parts with the fewest clusters to choose from come first, and split parts come last.
  [[nodiscard]] const std::vector<FlexiblePart>& flexible_parts() const { return flexible_parts_; }
  [[nodiscard]] const std::vector<std::size_t>& parts_without_cluster() const {
    return parts_without_cluster_;
  }
  [[nodiscard]] const std::deque<PartGroup>& groups() const { return groups_; }

  // Was every group that could matter probed in the first round? That is done only for a job with few enough
  // combinations of parts.
  [[nodiscard]] bool is_exhaustive() const { return exhaustive_; }

  // Returns the group that has one member more than `group`, and creates it if need be.
  PartGroup* group_with(PartGroup* group, GroupMember member);
  void mark_for_probe(PartGroup* group);
  // Marks every group whose page ends at or before `start`, so that its next page is asked for.
  void mark_expired_for_probe(Time start);

  // Returns the questions about every group that has been marked since the last call.
  std::vector<ClusterQuestions> take_questions(Time from);

  // Takes a cluster's answers to its last questions. Without answers, the cluster is taken to be down.
  void record_answers(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers);

  // Repeats the cluster's last questions in the next round.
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
