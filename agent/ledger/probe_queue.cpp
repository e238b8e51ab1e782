#include "agent/ledger/probe_queue.hpp"

#include <algorithm>
#include <utility>

namespace tutti::agent {
namespace {

// The broker waits about a second for an offer. Once a probe has taken this many budgets, or has waited for
// as many of its user's searches that ran out, each further question gets only a small share of a budget.
constexpr Steps budgets_for_a_probe = 8;
constexpr Steps small_shares_in_a_budget = 256;

}  // namespace

void ProbeQueue::add(peer::Probe probe) {
  // A newcomer starts level with the next user, and so neither waits for the others nor shuts them out.
  const Steps level = empty() ? 0 : next_user()->second.spent;
  User& user = users_.try_emplace(probe.user, User{.spent = level}).first->second;
  const Ticket ticket = probe.ticket;
  user.probes.push_back({.probe = std::move(probe), .offer = {ticket}, .wasted_before = user.wasted});
}

std::optional<ProbeQueue::Entry> ProbeQueue::answer_some(Steps steps, Instant now) {
  const auto turn = next_user();
  User& user = turn->second;
  Entry& entry = user.probes.front();
  const auto is_complete = [&] { return entry.offer.answers.size() == entry.probe.questions.size(); };
  SearchBudget& budget = calendar_.budget();
  const Steps before = budget.spent();

  calendar_.set_grace(entry.probe.grace);
  BookingCalendar::ScopedRemoval removal(calendar_, entry.probe.replaces);
  removal.leave_epilogs(now);
  const auto is_for_a_new_grant = [](const peer::Question& question) {
    return std::ranges::any_of(question.demands, &Demand::as_if_granted);
  };
  if (std::ranges::any_of(entry.probe.questions, is_for_a_new_grant)) removal.block_granted();
  while (!is_complete() && budget.spent() - before < steps) answer_question(user, now);
  budget.spend(std::ssize(entry.probe.replaces) * steps_to_lift_a_booking);
  user.spent += budget.spent() - before;
  if (!is_complete()) return std::nullopt;

  Entry complete = std::move(entry);
  user.probes.pop_front();
  if (user.probes.empty()) users_.erase(turn);
  return complete;
}

std::map<std::string, ProbeQueue::User>::iterator ProbeQueue::next_user() {
  return std::ranges::min_element(users_, {}, [](const auto& user) { return user.second.spent; });
}

void ProbeQueue::answer_question(User& user, Instant now) {
  Entry& entry = user.probes.front();
  const Steps whole = calendar_.steps_for_a_search();
  const bool is_overdue = entry.spent + user.wasted - entry.wasted_before >= budgets_for_a_probe * whole;
  SearchBudget& budget = calendar_.budget();
  const Steps before = budget.spent();

  budget.spend(10 * steps_to_allocate);
  peer::Question& question = entry.probe.questions[entry.offer.answers.size()];
  const peer::Answer& answer = entry.offer.answers.emplace_back(probes_.answer(
      entry.probe, std::move(question), now, is_overdue ? whole / small_shares_in_a_budget : whole));
  (answer.exhausted ? user.wasted : entry.spent) += budget.spent() - before;
}

}  // namespace tutti::agent
