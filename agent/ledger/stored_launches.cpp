#include "agent/ledger/stored_launches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "core/protocol/codec.hpp"

namespace tutti::agent {
namespace {

// A launch of up to this size costs less in its booking's own record than in a second one.
constexpr std::size_t largest_launch_in_memory = 4096;

std::string launch_key(BookingKey key, std::size_t part) {
  return fmt::format("{}.{}.{}", key.job, key.attempt, part);
}

// The script's first byte is kept because a batch system is asked for different CPUs if a part has a script.
Launch what_a_batch_system_needs(const Launch& launch) {
  return {.script = launch.script.substr(0, 1),
          .per_node = launch.per_node,
          .account = launch.account,
          .qos = launch.qos,
          .tasks = launch.tasks,
          .tasks_per_node = launch.tasks_per_node,
          .cores_per_task = launch.cores_per_task,
          .sbatch_options = launch.sbatch_options,
          .extra_options = launch.extra_options,
          .image = launch.image};
}

}  // namespace

void StoredLaunches::add(Booking& booking, std::vector<Record>& writes) {
  if (!read_) return;
  std::shared_ptr<BookingSpec> lighter;
  for (std::size_t index = 0; index < booking.spec->parts.size(); ++index) {
    const Launch& launch = booking.spec->parts[index].launch;
    std::string body = encode(launch);
    if (body.size() <= largest_launch_in_memory) continue;
    writes.push_back({std::string(launch_kind), launch_key(booking.key(), index), std::move(body)});
    if (!lighter) lighter = std::make_shared<BookingSpec>(*booking.spec);
    // Assigning alone would keep the strings' memory.
    std::exchange(lighter->parts[index].launch, what_a_batch_system_needs(launch));
    attach_reader(*lighter, index);
  }
  if (lighter) booking.spec = std::move(lighter);
}

void StoredLaunches::restore(Booking& booking) {
  if (std::ranges::none_of(booking.spec->parts, &BookedPart::launch_is_on_disk)) return;
  auto spec = std::make_shared<BookingSpec>(*booking.spec);
  for (std::size_t index = 0; index < spec->parts.size(); ++index) {
    if (spec->parts[index].launch_is_on_disk) attach_reader(*spec, index);
  }
  booking.spec = std::move(spec);
}

void StoredLaunches::attach_reader(BookingSpec& spec, std::size_t part) {
  parts_.emplace(spec.key, part);
  spec.parts[part].launch_is_on_disk = true;
  spec.parts[part].read_launch = [read = read_, key = launch_key(spec.key, part)] {
    return decode<Launch>(read(std::string(launch_kind), key));
  };
}

void StoredLaunches::erase(BookingKey key, std::vector<Record>& writes) {
  while (const auto part = parts_.extract(key))
    writes.push_back({std::string(launch_kind), launch_key(key, part.mapped()), ""});
}

}  // namespace tutti::agent
