// The messages with which the broker asks a cluster when it could run a job. None of them allocates anything.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/node_calendar.hpp"
#include "core/model/request.hpp"
#include "core/model/size.hpp"
#include "core/model/window.hpp"
#include "core/protocol/reason_code.hpp"

namespace tutti::peer {

// One question of a probe, about demands that would run together on the cluster.
struct Question {
  enum class Kind {
    windows,   // when could all of these demands start together?
    capacity,  // how many nodes could the last demand have, beside the others?
  };

  Kind kind = Kind::windows;
  std::vector<Demand> demands;
  Time from{};
  std::int64_t limit = 0;  // the most windows or capacity steps to answer with

  TUTTI_FIELDS(kind, demands, from, limit)
};
constexpr auto words(Question::Kind) { return word_list("windows", "capacity"); }

// All the questions that the broker has for one cluster about one job. The answer is Offer.
struct Probe {
  Ticket ticket{};
  std::string user;
  Seconds duration{0};
  Time last_start = never;
  Time deadline = never;
  bool feasibility_only = false;     // answer as if the cluster were empty, with every node up
  bool explain = false;              // say what is short when the first window is not at `from`
  std::vector<BookingKey> replaces;  // answer as if these bookings were gone
  std::vector<Question> questions;
  Seconds grace{0};                // from SIGTERM to SIGKILL, which the site must leave time for
  bool wants_fresh_view = false;   // read the site again first, as for a hold
  bool wants_whole_nodes = false;  // fill in Answer::whole_nodes
  bool wants_calendar = false;     // and Offer::calendar, if any answer has those

  TUTTI_TAG("probe")
  TUTTI_FIELDS(ticket, user, duration, last_start, deadline, feasibility_only, explain, replaces, questions,
               grace, wants_fresh_view, wants_whole_nodes, wants_calendar)
  TUTTI_WIRE_NAMES({"feasibility_only", "ever"})
};

// Why demands cannot start at the time that was asked for.
struct Obstacle {
  OpenEnum<ReasonCode> code;
  std::string text;
  std::int64_t demand = 0;        // the index of the demand that does not fit
  std::optional<JobId> job;       // the job whose end opens the first window
  std::optional<Time> ask_again;  // when the passing of time alone may change the answer
  bool permanent = false;         // waiting will not help; only a change to the site or the job would

  TUTTI_FIELDS(code, text, demand, job, ask_again, permanent)
  TUTTI_WIRE_NAMES({"permanent", "for_good"})
};

// The answer to one Question.
struct Answer {
  WindowPage page;              // for a question about windows
  CapacityPage capacity;        // for a question about capacity
  std::vector<Charge> charges;  // what each demand counts for against limits
  Seconds longest = forever;    // the longest that the site would let every one of the demands run
  std::optional<Obstacle> obstacle;
  // The agent's search ran out of its budget. The windows or steps that it gives are real, but there may be
  // others, and an answer without any does not mean that the demands cannot fit.
  bool exhausted = false;
  // One for each demand, or none if a NodeCalendar would not tell where they all go.
  std::vector<WholeNodes> whole_nodes;

  // Whether the obstacle lies in what one demand asks for, rather than in the cluster or the user. Its text
  // then has no subject, as in "needs 8 nodes, and 4 are free", and the broker puts the part's name in front.
  [[nodiscard]] bool blames_a_demand() const {
    if (!obstacle) return false;
    if (obstacle->code == ReasonCode::site_limit) return obstacle->permanent;
    // A cluster that is closed altogether answers without working out what the demands count for.
    if (obstacle->code == ReasonCode::drained) return !charges.empty();
    return obstacle->code == ReasonCode::resources || obstacle->code == ReasonCode::too_big;
  }

  TUTTI_FIELDS(page, capacity, charges, longest, obstacle, exhausted, whole_nodes)
};

struct Offer {
  Ticket ticket{};
  std::vector<Answer> answers;  // one for each question of the probe
  std::optional<NodeCalendar> calendar;

  TUTTI_TAG("offer")
  TUTTI_FIELDS(ticket, answers, calendar)
};

// A running job that may be preempted.
struct VictimCandidate {
  BookingKey key;
  int priority = 0;
  std::int64_t bank_index = -1;  // the job's entry in `bank_surpluses`, or -1 if no guarantee protects it
  Size charge;                   // what preempting the job takes from that surplus

  TUTTI_FIELDS(key, priority, bank_index, charge)
  TUTTI_WIRE_NAMES({"bank_index", "purse"}, {"charge", "price"})
};

// Asks which candidates must be preempted for the demands to fit at `start`. The answer is Victims.
struct FindVictims {
  Ticket ticket{};
  std::string user;
  std::vector<Demand> demands;
  Time kept_from{};  // as in BookingRequest
  Time start{};
  std::vector<BookingKey> replaces;
  std::vector<VictimCandidate> candidates;  // in order of preference
  std::vector<Size> bank_surpluses;         // how much each bank can lose and keep its guarantee

  TUTTI_TAG("find-victims")
  TUTTI_FIELDS(ticket, user, demands, kept_from, start, replaces, candidates, bank_surpluses)
  TUTTI_WIRE_NAMES({"bank_surpluses", "purses"})
};

struct Victims {
  Ticket ticket{};
  bool enough = false;  // false if no choice of candidates makes room
  std::vector<BookingKey> victims;

  TUTTI_TAG("victims")
  TUTTI_FIELDS(ticket, enough, victims)
};

// What is free from now on, and until when, so that the broker need not probe for every pending job.
struct FreeResources {
  Vacancy vacancy;
  bool freed = false;         // some resources have been given back since the last such message
  bool new_capacity = false;  // a job that had no window at all may have one now, as after a resume

  TUTTI_TAG("room")
  TUTTI_FIELDS(vacancy, freed, new_capacity)
  TUTTI_WIRE_NAMES({"freed", "gained"}, {"new_capacity", "widened"})
};

}  // namespace tutti::peer
