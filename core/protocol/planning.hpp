// The messages with which the broker asks a cluster when it could run a job. None of them allocates.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/request.hpp"
#include "core/model/size.hpp"
#include "core/model/window.hpp"
#include "core/protocol/reason_code.hpp"

namespace tutti::peer {

struct Question {
  enum class Kind {
    windows,   // of these demands together
    capacity,  // how many nodes could the last demand have, beside the others?
  };

  Kind kind = Kind::windows;
  std::vector<Demand> demands;
  Time from{};
  std::int64_t limit = 0;  // of the page

  TUTTI_FIELDS(kind, demands, from, limit)
};
constexpr auto words(Question::Kind) { return word_list("windows", "capacity"); }

struct Probe {
  Ticket ticket{};
  std::string user;
  Seconds duration{0};
  Time last_start = never;
  Time deadline = never;
  bool feasibility_only = false;     // answer for the empty cluster with every node up
  bool explain = false;              // say what is short when the first window is not at `from`
  std::vector<BookingKey> replaces;  // answer as if these were gone
  std::vector<Question> questions;
  Seconds grace{0};  // from SIGTERM to SIGKILL, which the site must leave time for

  TUTTI_TAG("probe")
  TUTTI_FIELDS(ticket, user, duration, last_start, deadline, feasibility_only, explain, replaces, questions,
               grace)
  TUTTI_WIRE_NAMES({"feasibility_only", "ever"})
};

// Why demands cannot start when asked.
struct Obstacle {
  OpenEnum<ReasonCode> code;
  std::string text;
  std::int64_t demand = 0;
  std::optional<JobId> job;       // whose end opens the first window
  std::optional<Time> ask_again;  // when the passing of time alone may change the answer
  bool permanent = false;

  TUTTI_FIELDS(code, text, demand, job, ask_again, permanent)
  TUTTI_WIRE_NAMES({"permanent", "for_good"})
};

struct Answer {
  WindowPage page;
  CapacityPage capacity;
  std::vector<Charge> charges;  // one a demand
  Seconds longest = forever;    // that the site lets any of them run
  std::optional<Obstacle> obstacle;

  // Whether the obstacle lies in what one demand asks for, rather than in the cluster or the user. Its text
  // then has no subject, as in "needs 8 nodes, and 4 are free", and the broker puts the part's name in front.
  [[nodiscard]] bool blames_a_demand() const {
    if (!obstacle) return false;
    if (obstacle->code == ReasonCode::site_limit) return obstacle->permanent;
    // A cluster that is closed altogether answers without working out what the demands count for.
    if (obstacle->code == ReasonCode::drained) return !charges.empty();
    return obstacle->code == ReasonCode::resources || obstacle->code == ReasonCode::too_big;
  }

  TUTTI_FIELDS(page, capacity, charges, longest, obstacle)
};

struct Offer {
  Ticket ticket{};
  std::vector<Answer> answers;

  TUTTI_TAG("offer")
  TUTTI_FIELDS(ticket, answers)
};

// A running job that may be evicted.
struct VictimCandidate {
  BookingKey key;
  int priority = 0;
  std::int64_t bank_index = -1;  // which of the probe's purses pays for it, if any
  Size charge;

  TUTTI_FIELDS(key, priority, bank_index, charge)
  TUTTI_WIRE_NAMES({"bank_index", "purse"}, {"charge", "price"})
};

// Which of these must go for the demands to fit at `start`?
struct FindVictims {
  Ticket ticket{};
  std::string user;
  std::vector<Demand> demands;
  Time kept_from{};  // as in a hold
  Time start{};
  std::vector<BookingKey> replaces;
  std::vector<VictimCandidate> candidates;  // cheapest first
  std::vector<Size> bank_surpluses;         // how much each bank can lose and keep its guarantee

  TUTTI_TAG("find-victims")
  TUTTI_FIELDS(ticket, user, demands, kept_from, start, replaces, candidates, bank_surpluses)
  TUTTI_WIRE_NAMES({"bank_surpluses", "purses"})
};

struct Victims {
  Ticket ticket{};
  bool enough = false;
  std::vector<BookingKey> victims;

  TUTTI_TAG("victims")
  TUTTI_FIELDS(ticket, enough, victims)
};

// What is free at once, so that the broker need not probe for every waiting job.
struct FreeResources {
  Vacancy vacancy;
  bool freed = false;         // something was given back
  bool new_capacity = false;  // what had no window at all may have one now

  TUTTI_TAG("room")
  TUTTI_FIELDS(vacancy, freed, new_capacity)
  TUTTI_WIRE_NAMES({"freed", "gained"}, {"new_capacity", "widened"})
};

}  // namespace tutti::peer
