// The identifiers of jobs, their attempts, questions and bookings. Each is its own type, so that the compiler
// refuses one in place of another.
#pragma once

#include <compare>
#include <cstdint>

#include "core/model/fields.hpp"

namespace tutti {

enum class JobId : std::int64_t {};
constexpr std::int64_t format_as(JobId id) { return static_cast<std::int64_t>(id); }

// Numbers a job's plans: it rises with each new plan. Users see a different number, the job's run,
// which counts only requeues.
enum class Attempt : std::int64_t {};
constexpr std::int64_t format_as(Attempt attempt) { return static_cast<std::int64_t>(attempt); }

// Pairs an answer with its question.
enum class Ticket : std::uint64_t {};

template <class Id>
constexpr Id successor(Id id, std::int64_t by = 1) {
  return static_cast<Id>(static_cast<std::int64_t>(id) + by);
}

// Identifies a booking, which is what one attempt of a job holds on a cluster.
struct BookingKey {
  JobId job{};
  Attempt attempt{};

  auto operator<=>(const BookingKey&) const = default;
  TUTTI_FIELDS(job, attempt)
};

}  // namespace tutti
