// The fixture for the engine's tests, which run a scenario on a testbed while the auditor checks it. Times
// are in seconds from the start of the test.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tests/testbed/auditor.hpp"
#include "tests/testbed/jobs.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti {

inline void PrintTo(JobState state, std::ostream* out) { *out << to_word(state); }

}  // namespace tutti

namespace tutti::testbed {

using namespace std::chrono_literals;
using broker::Policy;
using broker::QueuePolicy;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum JobState;

// A start and an end.
using Span = std::pair<std::int64_t, std::int64_t>;

inline Time at(std::int64_t seconds) { return epoch + Seconds{seconds}; }
inline std::int64_t since_epoch(Time time) { return time >= never ? -1 : (time - epoch).count(); }

class Scenario : public testing::Test {
 protected:
  // Replaces the testbed with a new one that has these clusters.
  void open(const std::vector<ClusterSetup>& clusters, Policy policy = {}, broker::Bounds bounds = {}) {
    auditor_.reset();
    testbed.emplace(clusters,
                    broker::Settings{.policy = std::move(policy), .bounds = bounds, .notifies = true});
    auditor_.emplace(*testbed);
  }

  void run_for(Millis span) { testbed->run_for(span); }
  AgentHost& agent(const std::string& name) { return testbed->agents.at(name); }

  // Makes a request and returns its reply. Throws if the reply is of another type.
  template <class Reply>
  Reply ask(client::RequestBody request, const std::string& user = "admin") {
    client::ReplyBody reply = testbed->call(user, std::move(request));
    run_for(0ms);
    if (auto* expected = std::get_if<Reply>(&reply)) return std::move(*expected);
    const auto* refusal = std::get_if<client::Refusal>(&reply);
    throw std::runtime_error(refusal != nullptr ? "refused: " + refusal->text : "not refused");
  }

  // Makes a request that must succeed.
  void perform(client::RequestBody request, const std::string& user = "admin") {
    ask<client::Done>(std::move(request), user);
  }
  // Makes a request that must be refused, and returns the text of the refusal.
  std::string refusal(client::RequestBody request, const std::string& user = "alice") {
    return ask<client::Refusal>(std::move(request), user).text;
  }
  std::string refusal(JobSpec spec, const std::string& user = "alice") {
    return refusal(client::Submit{std::move(spec)}, user);
  }
  JobId submit(JobSpec spec, const std::string& user = "alice") {
    return ask<client::Accepted>(client::Submit{std::move(spec)}, user).job;
  }

  // Submits a job, and expects it to be running within 5 s.
  JobId start(JobSpec spec, const std::string& user = "alice") {
    const JobId id = submit(std::move(spec), user);
    EXPECT_TRUE(reaches(id, running, 5s)) << view(id).reason;
    return id;
  }

  // Books nodes for that span with a job whose start is fixed.
  JobId occupy(const std::string& cluster, std::int64_t nodes, Span span) {
    return submit(job(span.second - span.first, {part(cluster, nodes)}, {.start = at(span.first)}), "admin");
  }

  // Runs the testbed until the job is in that state, and returns whether that happened in time.
  bool reaches(JobId id, JobState wanted, Millis within) {
    return testbed->run_until([&] { return testbed->engine && state(id) == wanted; }, within);
  }

  // view() reads the job straight from the engine. show() asks as `tutti show` does.
  JobView view(JobId id) { return *testbed->engine->job(id); }
  JobView show(JobId id) { return ask<client::Jobs>(client::Show{id}).jobs.at(0); }
  JobState state(JobId id) { return view(id).state; }

  // The job's start and end, or {-1, -1} if it has none.
  Span booking(JobId id) {
    const JobView seen = view(id);
    return {since_epoch(seen.start.value_or(never)), since_epoch(seen.end.value_or(never))};
  }

  std::vector<std::string> clusters_of(JobId id) {
    std::vector<std::string> clusters;
    for (const PartView& placed : view(id).parts) clusters.push_back(placed.cluster);
    return clusters;
  }

  std::vector<JobId> booked_jobs() {
    std::vector<JobId> ids;
    for (const BookingView& held : ask<client::Bookings>(client::ListBookings{}).bookings)
      ids.push_back(held.job);
    return ids;
  }

  // The windows in which the job could run. A window that never closes has the end -1.
  std::vector<Span> windows(JobSpec spec) {
    std::vector<Span> spans;
    for (const Window& window : ask<client::Windows>(client::FindWindows{std::move(spec)}, "alice").windows) {
      spans.emplace_back(since_epoch(window.start), since_epoch(window.end));
    }
    return spans;
  }

  const SimulatedSite::SimulatedShepherd& shepherd(const std::string& cluster, JobId id,
                                                   std::size_t index = 0) {
    const auto& at_site = agent(cluster).site->bookings().lower_bound({id})->second;
    return at_site.shepherds.at(index);
  }

  void restart_broker(Millis downtime = 100ms) {
    testbed->crash_broker();
    run_for(downtime);
    testbed->start_broker();
    testbed->run_until([&] { return std::ranges::all_of(testbed->engine->clusters(), &ClusterView::up); },
                       3s);
    run_for(0ms);
  }

  std::optional<Testbed> testbed;

 private:
  std::optional<Auditor> auditor_;
};

}  // namespace tutti::testbed
