#pragma once

#include <compare>
#include <cstdint>

#include "core/model/fields.hpp"

namespace tutti {

enum class JobId : std::int64_t {};
constexpr std::int64_t format_as(JobId id) { return static_cast<std::int64_t>(id); }

// Rises with each new plan for a job. The number that users see, which counts only requeues, is its run.
enum class Attempt : std::int64_t {};
constexpr std::int64_t format_as(Attempt attempt) { return static_cast<std::int64_t>(attempt); }

// Pairs an answer with its question.
enum class Ticket : std::uint64_t {};

template <class Id>
constexpr Id successor(Id id, std::int64_t by = 1) {
  return static_cast<Id>(static_cast<std::int64_t>(id) + by);
}

// What one attempt of a job holds on a cluster.
struct BookingKey {
  JobId job{};
  Attempt attempt{};

  auto operator<=>(const BookingKey&) const = default;
  TUTTI_FIELDS(job, attempt)
};

}  // namespace tutti
