// Keeps a site's scheduler as the agent wishes it: looks, changes what differs, and looks again.
//
// It believes only what a survey shows, never what a call answered. So a time-out, a controller that forgets
// and an agent that was killed halfway are all mended in the same way.
#pragma once

#include <map>
#include <set>

#include "agent/backends/batch/scene.hpp"
#include "agent/backends/batch/sweeper.hpp"

namespace tutti::agent {

class Steward {
 public:
  Steward(Scheduler& scheduler, const Spool& spool, const BatchSettings& settings);

  // Blocks while the scheduler does.
  Findings round(const Wishes& wishes);

 private:
  // Calls that were made for one purpose since a survey last showed it met.
  struct Effort {
    int calls = 0;
    std::string complaint = "it was accepted, but does not show";
    bool for_good = false;
  };

  struct Case {
    Account account;
    std::map<std::string, Effort> efforts;
    std::set<std::size_t> failed;
    std::set<std::string> submitted;
    std::vector<std::string> native_ids;
    bool secured = false;
    std::uint64_t stretches = 0;  // answered
  };

  void look(const Wishes& wishes);
  void tend(const Wish& wish, Case& known, const Wishes& wishes);
  bool keep_reserved(const Party& party, const Wish& wish, Case& known);
  // A placeholder has no party.
  const NativeJob* keep_submitted(std::size_t part, const Party* party, const Wish& wish, Case& known);
  void submit(std::size_t part, const Party* party, const Wish& wish, Case& known);
  void admit_due(const Party& party, const Wish& wish, Case& known);
  void report_fates(const Wish& wish, const Case& known);
  void answer_stretch(const Wish& wish, Case& known, const std::vector<Party>& parties);

  // Makes the call, unless it has been made twice in vain: then it returns why.
  template <class Call>
  std::optional<SiteError> strive(Effort& effort, Call call);
  void fail(const Wish& wish, Case& known, std::size_t part, const std::string& why, bool for_good = false);
  void look_again_by(Instant when);

  [[nodiscard]] std::vector<Party> parties(const Wish& wish) const;
  [[nodiscard]] const NativeJob* job_of(const PartId& id, const Case& known) const;

  Scheduler& scheduler_;
  BatchSettings settings_;
  const Spool& spool_;
  Scene scene_;
  Sweeper sweeper_;
  std::map<BookingKey, Case> cases_;
  bool entitled_ = false;
  std::optional<SiteView> shown_;

  // Of the round under way.
  Findings findings_;
  std::vector<SiteLoad> shared_;
  Time now_{};
  bool acted_ = false;
};

}  // namespace tutti::agent
