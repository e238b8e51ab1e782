// Finds a job's common windows by walking forward in time, and asking clusters only what it needs to know.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "broker/schedule/arrangement.hpp"
#include "broker/schedule/atlas.hpp"
#include "broker/schedule/brief.hpp"

namespace tutti::broker {

class Survey {
 public:
  explicit Survey(Brief brief);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  [[nodiscard]] const Brief& brief() const { return brief_; }

  // Goes as far as it can. Returns what to ask next, or nothing once the findings are ready.
  std::vector<Atlas::Questions> advance();

  void learn(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers);

  void ask_again(std::size_t cluster) { atlas_.ask_again(cluster); }

  [[nodiscard]] const Findings& findings() const { return findings_; }

  // The windows of one part by itself on each of its clusters, if the answers at hand tell them in full.
  [[nodiscard]] std::optional<std::vector<const Group*>> alone(std::size_t part) const;

 private:
  enum class Progress { settled, in_doubt };

  Progress search_at_start();
  [[nodiscard]] std::optional<Arrangement::Target> next_target() const;
  [[nodiscard]] Time next_start() const;
  void conclude();

  const Brief brief_;
  const Seconds duration_;
  Atlas atlas_;
  bool splits_ = false;
  int rounds_ = 0;

  Time start_;
  std::optional<Layout> best_;  // at `start_`
  bool fewest_pieces_ = false;  // `best_` is known to have
  std::vector<Cause> first_causes_;
  std::vector<Cause> last_causes_;
  Findings findings_;
};

}  // namespace tutti::broker
