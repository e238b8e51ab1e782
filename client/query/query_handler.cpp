#include "client/query/query_handler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <utility>

#include "core/formats/file.hpp"
#include "core/formats/flux_r.hpp"
#include "core/formats/jobspec.hpp"
#include "core/formats/json.hpp"
#include "core/formats/pasted_text.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

enum class Operation : std::uint8_t {
  without_allocating,
  without_allocating_future,
  allocate,
  allocate_orelse_reserve,
  windows,
  satisfiability,
  book,
  cancel,
  down,
  up,
  describe,
};
constexpr auto words(Operation) {
  return word_list("without_allocating", "without_allocating_future", "allocate", "allocate_orelse_reserve",
                   "windows", "satisfiability", "book", "cancel", "down", "up", "describe");
}

constexpr std::string_view ok_answer = R"({"status":"ok"})";

std::string end_json(Time end) {
  return end >= never ? "null" : std::to_string(end.time_since_epoch().count());
}

std::string interval_members(Interval interval) {
  return fmt::format(R"("start":{},"end":{})", interval.start.time_since_epoch().count(),
                     end_json(interval.end));
}

std::string shortfall_answer(std::string_view status, const Shortfall& shortfall) {
  return fmt::format(R"({{"status":"{}","reason":{},"resource":{},"wanted":{},"available":{}}})", status,
                     json_string(shortfall.text), json_string(shortfall.resource),
                     shortfall.wanted == forever.count() ? "null" : std::to_string(shortfall.wanted),
                     shortfall.available);
}

Time time_of(const Value& value) { return Time{Seconds{value.as_integer(0, longest_span.count())}}; }

Time optional_time(const Value& request, std::string_view key, Time absent) {
  const auto* value = request.find(key);
  return value != nullptr ? time_of(*value) : absent;
}

Demand read_demand(const Value& request) {
  const Value& jobspec = request.at("jobspec");
  auto [wanted, duration] =
      jobspec.is_scalar() ? read_requirement(load_yaml(read_file(jobspec.text, 4 * mebibyte), jobspec.text))
                          : read_requirement(jobspec);
  return {.request = std::move(wanted), .length = duration == Seconds{0} ? forever : duration};
}

}  // namespace

std::string error_answer(std::string_view cause) {
  return fmt::format(R"({{"status":"error","error":{}}})", json_string(cause));
}

QueryHandler::QueryHandler(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy, Steps steps)
    : matcher_(std::move(graph), policy), steps_(steps), down_(matcher_.graph().node_count()) {}

std::string QueryHandler::answer(std::string_view request) {
  try {
    if (request.starts_with('{')) return answer_within_budget(load_json(request, ""));
    refuse_markdown_fence(request, "");
    refuse_json_comment(request, "");
    return error_answer(R"(a request is a JSON object, such as {"op": "describe"})");
  } catch (const InputError& error) {
    return error_answer(error.what());
  }
}

// A request that runs out has changed nothing, since a booking is made only after its search.
std::string QueryHandler::answer_within_budget(const Value& request) {
  std::string answer;
  if (matcher_.budget().finishes(steps_, [&] { answer = dispatch_request(request); })) return answer;
  const auto operation = as_word<Operation>(request.at("op"));
  return fmt::format(
      R"({{"status":"{}","reason":"the search ran out of its budget",{}"exact":false}})",
      operation == Operation::satisfiability ? "unsatisfiable" : "busy",
      operation == Operation::windows ? R"("earliest":null,"longest":null,"windows":[],)" : "");
}

std::string QueryHandler::dispatch_request(const Value& request) {
  allow_keys(request, {"op", "jobspec", "id", "at", "until", "R", "hosts", "start", "end"});
  switch (as_word<Operation>(request.at("op"))) {
    case Operation::without_allocating:
      return match(request, When::exactly, std::nullopt);
    case Operation::without_allocating_future:
      return match(request, When::earliest, std::nullopt);
    case Operation::allocate:
      return match(request, When::exactly, new_id(request));
    case Operation::allocate_orelse_reserve:
      return match(request, When::earliest, new_id(request));
    case Operation::windows:
      return windows(request);
    case Operation::satisfiability:
      return satisfiability(request);
    case Operation::book:
      return book(request);
    case Operation::cancel:
      return cancel(request);
    case Operation::down:
      return set_down(request, true);
    case Operation::up:
      return set_down(request, false);
    case Operation::describe:
      break;
  }
  return describe();
}

std::string QueryHandler::match(const Value& request, When when, const std::optional<std::string>& id) {
  const Demand demand = read_demand(request);
  const std::span demands(&demand, 1);
  const Time at = optional_time(request, "at", Time{});
  const bool wants_r = request.find("R") != nullptr && request.at("R").as_bool();

  const auto found =
      when == When::exactly ? matcher_.match_at(demands, at) : matcher_.match_earliest(demands, at);
  if (!found) {
    if (const auto shortfall = matcher_.unsatisfiable(demands))
      return shortfall_answer("unsatisfiable", *shortfall);
    return shortfall_answer("busy", matcher_.shortfall_at(demands, at));
  }
  if (found->start > Time{longest_span})
    request.fail(fmt::format("it would start after {}, the last time", longest_span.count()));
  const Allocation& allocation = found->allocations.front();
  const Interval stretch = demand.interval_at(found->start);
  if (id) bookings_[*id] = matcher_.occupy(allocation, stretch);

  const auto* const booked = found->start == at ? "allocated" : "reserved";
  auto answer = fmt::format(R"({{"status":"{}",{},"hosts":{})", id ? booked : "matched",
                            interval_members(stretch), json_string(matcher_.hostlist(allocation)));
  if (wants_r) {
    auto resources = matcher_.subset(allocation);
    resources.lifetime = stretch;
    answer.append(R"(,"R":)").append(write_flux_r(resources));
  }
  return answer += '}';
}

std::string QueryHandler::windows(const Value& request) const {
  const Demand demand = read_demand(request);
  const std::span demands(&demand, 1);
  const Interval range{optional_time(request, "at", Time{}), optional_time(request, "until", never)};
  if (const auto shortfall = matcher_.unsatisfiable(demands))
    return shortfall_answer("unsatisfiable", *shortfall);

  const auto page = matcher_.windows(demands, demand.length, range, std::numeric_limits<std::size_t>::max());
  const auto* const inexact = page.exact ? "" : R"(,"exact":false)";
  if (page.windows.empty())
    return fmt::format(R"({{"status":"busy","earliest":null,"longest":null,"windows":[]{}}})", inexact);
  std::vector<std::string> listed;
  listed.reserve(page.windows.size());
  for (const auto& window : page.windows) listed.push_back(interval_members(window));
  return fmt::format(R"({{"status":"matched","earliest":{{{}}},"longest":{{{}}},"windows":[{{{}}}]{}}})",
                     listed.front(), interval_members(*longest_of(page.windows)), fmt::join(listed, "},{"),
                     inexact);
}

std::string QueryHandler::satisfiability(const Value& request) const {
  const Demand demand = read_demand(request);
  const auto shortfall = matcher_.unsatisfiable({&demand, 1});
  return shortfall ? shortfall_answer("unsatisfiable", *shortfall) : R"({"status":"satisfiable"})";
}

std::string QueryHandler::book(const Value& request) {
  const auto id = new_id(request);
  const Allocation nodes = hosts_of(request);
  const Interval stretch{time_of(request.at("start")), optional_time(request, "end", never)};
  if (stretch.end <= stretch.start) request.fail("'end' must be after 'start'");
  const Interval lifetime = matcher_.graph().lifetime();
  if (stretch.start < lifetime.start || stretch.end > lifetime.end || !matcher_.is_free(nodes, stretch)) {
    return R"({"status":"busy"})";
  }
  bookings_[id] = matcher_.occupy(nodes, stretch);
  return std::string(ok_answer);
}

std::string QueryHandler::cancel(const Value& request) {
  const auto& id = request.at("id").as_text();
  const auto booking = bookings_.extract(id);
  if (booking.empty()) request.fail(fmt::format("nothing is booked with the id {}", excerpt(id)));
  matcher_.vacate(booking.mapped());
  return std::string(ok_answer);
}

std::string QueryHandler::set_down(const Value& request, bool down) {
  const match::Bits named(matcher_.graph().node_count(), hosts_of(request).whole);
  down ? down_ |= named : down_ -= named;
  if (down_occupancy_) matcher_.vacate(*down_occupancy_);
  down_occupancy_ = matcher_.occupy({down_.sparse()}, {});
  return std::string(ok_answer);
}

std::string QueryHandler::describe() const {
  const auto [nodes, cores, gpus] = matcher_.graph().size();
  return fmt::format(R"({{"status":"ok","nodes":{},"cores":{},"gpus":{},"hosts":{}}})", nodes, cores, gpus,
                     json_string(matcher_.graph().hosts()));
}

std::string QueryHandler::new_id(const Value& request) const {
  const auto& id = request.at("id").as_text();
  if (bookings_.contains(id))
    request.fail(fmt::format("the id {} is in use; cancel it or choose another", excerpt(id)));
  return id;
}

Allocation QueryHandler::hosts_of(const Value& request) const {
  auto nodes =
      parsed(request.at("hosts"), [&](std::string_view hostlist) { return matcher_.hosts(hostlist); });
  if (nodes.empty()) request.fail("'hosts' names no host");
  return nodes;
}

}  // namespace tutti
