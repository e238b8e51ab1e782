// Answers the requests of `tutti query`, one at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/formats/value.hpp"
#include "core/match/matcher.hpp"

namespace tutti {

// Keeps one cluster's calendar, and the bookings that earlier requests have made in it.
class QueryHandler {
 public:
  // A request may take `steps`, by default a second or two. No daemon waits for it, so that is more than an
  // agent allows a search.
  QueryHandler(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy, Steps steps = 1'000'000'000);

  // Returns one line of JSON. A bad request gets an error as its answer, and changes nothing.
  std::string answer(std::string_view request);

 private:
  enum class When : std::uint8_t { exactly, earliest };

  std::string answer_within_budget(const Value& request);
  std::string dispatch_request(const Value& request);
  std::string match(const Value& request, When when, const std::optional<std::string>& id);
  std::string book(const Value& request);
  std::string cancel(const Value& request);
  std::string set_down(const Value& request, bool down);
  [[nodiscard]] std::string windows(const Value& request) const;
  [[nodiscard]] std::string satisfiability(const Value& request) const;
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] std::string new_id(const Value& request) const;
  [[nodiscard]] Allocation hosts_of(const Value& request) const;

  Matcher matcher_;
  Steps steps_;
  std::unordered_map<std::string, Occupancy> bookings_;
  match::Bits down_;
  std::optional<Occupancy> down_occupancy_;  // occupies every node in `down_` for all time
};

std::string error_answer(std::string_view cause);

}  // namespace tutti
