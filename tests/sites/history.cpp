#include "tests/sites/history.hpp"

#include <fmt/core.h>

namespace tutti::test {

std::string history_of(const Value& job) {
  std::string text;
  for (const Value& event : job.at("history").as_list()) {
    const Value* said = event.find("text");
    text += fmt::format("+{}s {}: {}\n", event.at("time").as_integer() - job.at("submitted").as_integer(),
                        event.at("state").text, said != nullptr ? said->text : "");
  }
  return text;
}

bool was_planned_again(const Value& job) {
  const std::string history = history_of(job);
  return history.find("planned again", history.find("reserved: booked")) != std::string::npos;
}

bool missed_a_start(const Value& job) {
  const std::string history = history_of(job);
  return history.find("planned again", history.find(" starting: ")) != std::string::npos;
}

}  // namespace tutti::test
