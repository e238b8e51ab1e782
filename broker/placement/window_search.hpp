// Finds the windows in which all of a job's parts fit at once. The search walks forward in time, and asks
// each cluster for its windows page by page, only as far as it needs them.
//
// It does no I/O. The caller sends the questions that advance() returns, passes the answers to
// record_answers(), and calls advance() again.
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

  // Searches as far as the answers so far and the budget allow, and returns what to ask next. With nothing
  // to ask, either the result is ready or the search has paused, and goes on at the next call.
  std::vector<ClusterQuestions> advance(WorkBudget& budget);
  // Has the next advance() conclude with what has been found so far, as if the budget had run out.
  void give_up() { total_budget_.spend(total_budget_.left()); }
  [[nodiscard]] bool is_paused() const { return paused_; }
  [[nodiscard]] std::int64_t steps_taken() const { return total_budget_.spent(); }

  // Whether the result depends only on what the clusters have free, and not on the order of their answers.
  [[nodiscard]] bool is_exhaustive() const { return cache_.is_exhaustive(); }
  void record_prediction(std::size_t cluster, std::vector<peer::Answer> answers);
  void record_answers(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers);

  void ask_again(std::size_t cluster) { cache_.ask_again(cluster); }

  [[nodiscard]] const SearchResult& result() const { return result_; }

  // Returns the groups that have this part by itself, one for each of its clusters, if their answers list all
  // of the part's windows. Otherwise the part needs a search of its own.
  [[nodiscard]] std::optional<std::vector<const PartGroup*>> groups_of_part_alone(std::size_t part) const;

 private:
  enum class StartOutcome { decided, needs_probes, paused };

  StartOutcome search_at_start(WorkBudget& budget);
  std::vector<ClusterQuestions> take_questions(WorkBudget& budget);
  void spend(WorkBudget& budget, std::int64_t steps);
  [[nodiscard]] bool is_out_of_budget() const;
  [[nodiscard]] std::optional<PlacementTarget> next_target() const;
  [[nodiscard]] Time next_start() const;
  void add_blocker(const Cause& cause, Time start);
  void conclude();

  const SearchRequest request_;
  const Seconds duration_;
  ProbeCache cache_;
  bool splits_ = false;
  int rounds_ = 0;
  int exhausted_answers_ = 0;  // rounds in which an agent ran out of its budget, counted for each agent
  WorkBudget total_budget_;
  bool has_asked_an_agent_ = false;  // in the last round
  bool paused_ = false;

  Time start_;
  std::optional<Placement> best_;    // the best placement so far at `start_`
  bool has_fewest_shares_ = false;   // no placement at `start_` has fewer shares than `best_`
  std::vector<Cause> first_causes_;  // why the job did not fit at the request's first start
  std::vector<Cause> last_causes_;   // and why not at the latest start that failed
  SearchResult result_;
};

}  // namespace tutti::broker
