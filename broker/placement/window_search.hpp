// Finds a job's common windows by walking forward in time, and asking clusters only what it needs to know.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "broker/placement/placement_search.hpp"
#include "broker/placement/probe_cache.hpp"
#include "broker/placement/search_request.hpp"

namespace tutti::broker {

class WindowSearch {
 public:
  explicit WindowSearch(SearchRequest request);
  WindowSearch(const WindowSearch&) = delete;
  WindowSearch& operator=(const WindowSearch&) = delete;

  [[nodiscard]] const SearchRequest& request() const { return request_; }

  // Goes as far as it can. Returns what to ask next, or nothing once the findings are ready.
  std::vector<ClusterQuestions> advance();

  void record_answers(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers);

  void ask_again(std::size_t cluster) { cache_.ask_again(cluster); }

  [[nodiscard]] const SearchResult& result() const { return result_; }

  // The windows of one part by itself on each of its clusters, if the answers at hand tell them in full.
  [[nodiscard]] std::optional<std::vector<const PartGroup*>> groups_of_part_alone(std::size_t part) const;

 private:
  enum class StartOutcome { decided, needs_probes };

  StartOutcome search_at_start();
  [[nodiscard]] std::optional<PlacementTarget> next_target() const;
  [[nodiscard]] Time next_start() const;
  void conclude();

  const SearchRequest request_;
  const Seconds duration_;
  ProbeCache cache_;
  bool splits_ = false;
  int rounds_ = 0;

  Time start_;
  std::optional<Placement> best_;   // at `start_`
  bool has_fewest_shares_ = false;  // `best_` is known to have
  std::vector<Cause> first_causes_;
  std::vector<Cause> last_causes_;
  SearchResult result_;
};

}  // namespace tutti::broker
