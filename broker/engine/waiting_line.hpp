// The waiting jobs in the queue's order, by what each waits for, and the agenda of those due for a look.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/engine/world.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

class WaitingLine {
 public:
  using Jobs = std::map<Rank, Tracked*>;

  explicit WaitingLine(World& world) : world_(world) {}

  [[nodiscard]] const Jobs& at(Place place) const { return places_[static_cast<std::size_t>(place)]; }
  [[nodiscard]] const Jobs& agenda() const { return agenda_; }
  [[nodiscard]] Tracked* head() const;

  void file(Tracked& job, Place place);
  void summon(Tracked& job) { agenda_.emplace(job.rank, &job); }
  void dismiss(const Tracked& job) { agenda_.erase(job.rank); }

  // Forgets what earlier looks found, and summons it: now, or at a time.
  void look_again(Tracked& job);
  void look_again_at(const Tracked& job, Instant when) { looks_.set(job.id, when); }
  void wake_due();
  void unpark(const Cluster* concerning);
  [[nodiscard]] Instant wake() const { return looks_.next(); }

  // After a change of its priority, or of the banks' standings.
  void rerank(Tracked& job);
  bool set_standings(std::map<std::string, int> standings);

  // Something was given back on a cluster or, without one, anywhere. Limits and links are noted apart.
  void note_gain(Cluster* cluster);
  void note_refund();
  [[nodiscard]] Epoch epoch() const { return epoch_; }
  [[nodiscard]] bool has_gained_since(const Tracked& job, Epoch epoch) const;

  // Until the next gain, no job like this one and at least as long can start now.
  void note_no_room(const Tracked& job);
  [[nodiscard]] bool is_known_to_lack_room(const Tracked& job) const;

  // Until a cluster or the policy changes, no job like this one and at least as long has any window.
  void note_parked(const Tracked& job);
  [[nodiscard]] const Reason* known_reason_to_park(const Tracked& job) const;

  // How many reservations the queue policy allows.
  [[nodiscard]] std::int64_t depth() const;
  [[nodiscard]] bool outranks_a_reservation(const Tracked& job) const;

  // The reservations that it outranks, the lowest first.
  [[nodiscard]] std::vector<BookingKey> yielding_to(const Tracked& job) const;

 private:
  World& world_;
  std::array<Jobs, static_cast<std::size_t>(Place::parked) + 1> places_;
  Jobs agenda_;
  Timers<JobId> looks_;
  std::map<std::string, int> standings_;

  Epoch epoch_ = 1;
  Epoch gained_anywhere_at_ = 1;
  Epoch refunded_at_ = 1;
  std::unordered_map<std::size_t, Seconds> too_long_;  // by signature
  std::unordered_map<std::size_t, std::pair<Seconds, Reason>> unplaceable_;
};

}  // namespace tutti::broker
