#include "tests/testbed/transcript.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tests/testbed/clock.hpp"

namespace tutti::testbed {
namespace {

std::string name_of(BookingKey key) { return fmt::format(" {}.{}", key.job, key.attempt); }

template <class Message>
std::string describe_one(const Message& message) {
  std::string text{Message::tag};
  if constexpr (requires { message.key; }) text += name_of(message.key);
  if constexpr (requires { message.request.key; }) {
    text += fmt::format("{} at {}", name_of(message.request.key), (message.request.start - epoch).count());
    for (const BookingKey replaced : message.request.replaces) text += " replacing" + name_of(replaced);
  }
  if constexpr (requires { message.refusal; }) text += message.refusal ? " refused: " + *message.refusal : "";
  if constexpr (std::is_same_v<Message, peer::BookingStatus>) {
    for (const peer::PartStatus& part : message.parts) {
      text += fmt::format(" {} {}", part.hosts,
                          part.outcome ? to_word(part.outcome->ending) : to_word(part.phase));
    }
    if (message.problem) text += " trouble: " + *message.problem;
  }
  if constexpr (std::is_same_v<Message, peer::Report>) {
    for (const peer::BookingStatus& booking : message.bookings) text += " (" + describe_one(booking) + ")";
  }
  return text;
}

template <class Frame>
std::string describe_frame(const Frame& frame) {
  std::vector<std::string> messages;
  messages.reserve(frame.messages.size());
  for (const auto& message : frame.messages)
    messages.push_back(std::visit([](const auto& what) { return describe_one(what); }, message));
  return fmt::format("[{}#{}] {}", frame.session % 1000, frame.number, fmt::join(messages, ", "));
}

}  // namespace

std::string describe(const peer::BrokerFrame& frame) { return describe_frame(frame); }
std::string describe(const peer::AgentFrame& frame) { return describe_frame(frame); }

std::string describe(const JobSpec& job) {
  std::string text = fmt::format("{} at priority {}", to_text(*job.duration), job.priority);
  for (const auto& [name, time] :
       {std::pair{"start", job.start}, {"not-before", job.not_before}, {"deadline", job.deadline}}) {
    if (time) text += fmt::format(" {} {}", name, (*time - epoch).count());
  }
  for (const auto& [name, set] :
       {std::pair{"preemptible", job.preemptible},
        {"requeue", job.requeue},
        {"linked", !job.links.empty()},
        {"staged", std::ranges::any_of(job.parts, [](const PartSpec& part) { return !part.files.empty(); })},
        {"longest", job.prefer == Preference::longest}}) {
    if (set) text += fmt::format(" {}", name);
  }
  for (const PartSpec& part : job.parts) {
    const Resource& first = part.request.resources.front();
    text += fmt::format("; {} {} {}s{} on [{}] from {} for {}", part.name, first.count.min, first.type,
                        part.split ? " split" : "", fmt::join(part.clusters, " "), to_text(part.offset),
                        part.duration ? to_text(*part.duration) : "the rest");
  }
  return text;
}

std::string describe(const LogLine& line) {
  return line.job ? fmt::format("job {} {}", *line.job, line.text)
                  : fmt::format("{} {}", line.cluster, line.text);
}

}  // namespace tutti::testbed
