#include "agent/ledger/message_checks.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <utility>
#include <variant>

#include "core/match/cluster_spec.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using Fault = std::optional<std::string_view>;

constexpr std::string_view time_out_of_range = "a time is out of range";

bool is_in_range(Time time) { return time >= Time{} && time <= never; }
void cut_to_range(Seconds& span) { span = std::clamp(span, Seconds{0}, longest_span); }

bool has_possible_counts(std::span<const Resource> resources) {
  return std::ranges::all_of(resources, [](const Resource& resource) {
    const Count& count = resource.count;
    return count.min >= 1 && count.min <= largest_amount && count.max >= count.min && count.operand >= 1 &&
           has_possible_counts(resource.with);
  });
}

// A part's name becomes the name of a file. That of a split part's share ends in a dot and a number.
bool is_part_name(std::string_view name) {
  constexpr std::size_t most_share_digits = 9;
  const auto dot = name.find('.');
  if (dot == std::string_view::npos) return is_plain_name(name);
  const std::string_view share = name.substr(dot + 1);
  return is_plain_name(name.substr(0, dot)) && share.size() <= most_share_digits && parse_digits(share);
}

Fault fault_in(const std::vector<Demand>& demands) {
  if (demands.empty() || demands.size() > most_parts) return "it has no parts, or too many";
  for (const Demand& demand : demands) {
    if (demand.request.resources.empty()) return "a part asks for nothing";
    if (!has_possible_counts(demand.request.resources)) return "a count is out of range";
    if (const Fault fault = find_request_error(demand.request)) return fault;
    if (demand.cores_per_task.value_or(0) < 0) return "a count is out of range";
    if (demand.offset < Seconds{0} || demand.offset > longest_span || demand.length < Seconds{0} ||
        demand.length > forever)
      return "an offset or a duration is out of range";
  }
  return std::nullopt;
}

Fault fault_in_start(Time kept_from, Time start) {
  const bool valid =
      is_in_range(kept_from) && kept_from <= start && start < never && start - kept_from <= longest_span;
  return valid ? Fault{} : time_out_of_range;
}

Fault fault_in(const peer::BookingRequest& request) {
  const std::set<std::string_view> names(request.parts.begin(), request.parts.end());
  if (request.parts.size() != request.demands.size()) return "its parts and their demands differ in number";
  if (names.size() < request.parts.size() || !std::ranges::all_of(names, is_part_name))
    return "a part's name is repeated or malformed";
  if (const Fault fault = fault_in(request.demands)) return fault;
  return fault_in_start(request.kept_from.value_or(request.start), request.start);
}

Fault check_one(peer::Probe& probe) {
  cut_to_range(probe.grace);
  if (probe.duration < Seconds{0} || probe.duration > forever) return "its duration is out of range";
  for (const peer::Question& question : probe.questions) {
    if (!is_in_range(question.from)) return time_out_of_range;
    if (const Fault fault = fault_in(question.demands)) return fault;
  }
  return std::nullopt;
}

Fault check_one(peer::FindVictims& request) {
  for (const peer::VictimCandidate& candidate : request.candidates) {
    if (candidate.bank_index >= std::ssize(request.bank_surpluses) || !candidate.charge.covers({}))
      return "a candidate's bank or charge is out of range";
  }
  if (const Fault fault = fault_in(request.demands)) return fault;
  return fault_in_start(request.kept_from, request.start);
}

Fault check_one(peer::Hold& hold) {
  cut_to_range(hold.lease);
  return fault_in(hold.request);
}

Fault check_one(peer::Commit& commit) {
  cut_to_range(commit.go_timeout);
  cut_to_range(commit.grace);
  if (commit.idle_limit) cut_to_range(*commit.idle_limit);
  if (commit.launches.size() != commit.request.parts.size())
    return "its parts and their commands differ in number";
  return fault_in(commit.request);
}

Fault check_one(peer::Go& go) {
  for (StartSignal& signal : go.start_signals) {
    cut_to_range(signal.grace);
    if (signal.warning) cut_to_range(signal.warning->before);
    if (!is_in_range(this_second(signal.at)) || !is_in_range(signal.end)) return time_out_of_range;
  }
  return is_in_range(go.start) ? Fault{} : time_out_of_range;
}

Fault check_one(peer::Transfer& transfer) {
  if (!is_part_name(transfer.part.part)) return "a part's name is malformed";
  return find_files_error(transfer.files) ? Fault{"a path is malformed"} : std::nullopt;
}

Fault check_one(peer::Extend& extend) {
  if (extend.parts.size() > most_parts) return "it has too many parts";
  return is_in_range(extend.end) ? Fault{} : time_out_of_range;
}

Fault check_one(peer::Retime& retime) {
  return std::ranges::all_of(retime.ends, is_in_range) ? Fault{} : time_out_of_range;
}

template <class Message>
Fault check_one([[maybe_unused]] Message& message) {
  if constexpr (requires { message.grace; }) cut_to_range(message.grace);
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> check_message(peer::ToAgent& message) {
  return std::visit([](auto& what) { return check_one(what); }, message);
}

std::optional<peer::ToBroker> refusal_of(const peer::ToAgent& message, const std::string& why) {
  constexpr ReasonCode code = ReasonCode::site_refused;
  if (const auto* probe = std::get_if<peer::Probe>(&message)) {
    const peer::Answer answer{.obstacle = peer::Obstacle{code, why}};
    return peer::Offer{probe->ticket, std::vector(probe->questions.size(), answer)};
  }
  if (const auto* request = std::get_if<peer::FindVictims>(&message)) return peer::Victims{request->ticket};
  if (const auto* hold = std::get_if<peer::Hold>(&message)) return peer::Held{hold->ticket, why, {}, code};
  if (const auto* extend = std::get_if<peer::Extend>(&message))
    return peer::Held{extend->ticket, why, {}, code};
  if (const auto* commit = std::get_if<peer::Commit>(&message))
    return peer::BookingStatus{.key = commit->request.key, .problem = why};
  if (const auto* transfer = std::get_if<peer::Transfer>(&message);
      transfer != nullptr && transfer->step != peer::TransferStep::clean_up)
    return peer::TransferStatus{transfer->part, transfer->step, transfer->attempt, {.failure = why}};
  return std::nullopt;
}

}  // namespace tutti::agent
