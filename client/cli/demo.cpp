// `tutti demo`: starts a broker and three agents on loopback, and shows one job starting on all three
// clusters together.
#include <algorithm>
#include <list>
#include <thread>

#include "client/cli/commands.hpp"
#include "client/cli/config_writer.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/terminal.hpp"
#include "client/cli/timeline.hpp"
#include "client/cli/windows.hpp"
#include "core/formats/job_file.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"
#include "core/process/background_process.hpp"
#include "core/process/free_port.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/process/spawn.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/federation_requests.hpp"

namespace tutti::cli {
namespace {

constexpr std::string_view demo_job = R"(duration: 3s
parts:
  - {name: ocean, cluster: alpha, nodes: 6, command: tutti-shepherd --clock}
  - {name: air, cluster: beta, nodes: 4, command: tutti-shepherd --clock}
  - {name: ice, cluster: gamma, nodes: 12, command: tutti-shepherd --clock}
)";

// Other work on a cluster, in seconds from the demo's start. Alone, the demo job's parts could start at 3, 5
// and 2, but at 5 the gap on alpha is too short.
struct BusyPeriod {
  const char* cluster;
  int nodes;
  int from;
  int until;
};
constexpr std::array busy_periods{BusyPeriod{"alpha", 8, 0, 3},  BusyPeriod{"alpha", 4, 7, 9},
                                  BusyPeriod{"beta", 2, 0, 5},   BusyPeriod{"beta", 3, 14, 17},
                                  BusyPeriod{"gamma", 10, 0, 2}, BusyPeriod{"gamma", 16, 24, 28}};
constexpr Seconds demo_horizon{28};

void announce(std::string_view text) {
  fmt::print("\n{}\n\n", text);
  std::fflush(stdout);
}

class Demo {
 public:
  Demo() {
    const std::vector<NewCluster> clusters{{"alpha", "8x32"}, {"beta", "4x64x4"}, {"gamma", "16x16"}};
    const auto address = fmt::format("tcp://127.0.0.1:{}", free_loopback_port());
    write_federation(folder_.path(), {address}, clusters, {});
    print_line(
        fmt::format("Starting a broker at {} and three agents, in {}.", address, folder_.path().string()));
    launch("tutti-broker", "broker.toml");
    for (const auto& cluster : clusters) launch("tutti-agent", "agents/" + cluster.name + ".toml");
    broker_.emplace(client_settings(folder_.path() / "users/admin.toml"));
  }

  // A job's processes would outlive the daemons, so the jobs are cancelled first.
  ~Demo() {
    try {
      for (const auto id : jobs_) broker_->exchange(client::Cancel{id});
      for (int tries = 0; tries < 100 && !jobs_.empty() && !bookings().empty(); ++tries)
        std::this_thread::sleep_for(Millis{50});
    } catch (const std::exception& error) {
      print_notice(error.what());
    }
  }

  void run() {
    await("the agents to connect", [&] {
      return std::ranges::all_of(broker_->ask<client::Clusters>(client::ListClusters{}).clusters,
                                 &ClusterView::up);
    });
    fill_calendars();

    auto job = read_job(demo_job, "demo", {}).job;
    job.not_before = start_;
    job.deadline = start_ + demo_horizon;
    announce(fmt::format("Each cluster has other work booked. This job needs all three at once:\n\n{}",
                         trimmed(demo_job)));
    const auto found = broker_->ask<client::Windows>(client::FindWindows{job});
    print_windows({.windows = found.windows, .parts = found.parts});

    const auto id = submit(job);
    await("the booking", [&] { return broker_->show(id).state != JobState::pending; });
    announce(fmt::format("Job {} is now booked on every cluster for {}, at the first common window:", id,
                         local_time_text(broker_->show(id).start)));
    auto timeline = fetch_timeline(*broker_);
    timeline.span = {start_, start_ + demo_horizon};
    timeline.windows = found.windows;
    print_timeline(timeline);

    announce("Waiting for that time. Each part then prints its clock:");
    await("the job to end", [&] { return is_final(broker_->show(id).state); });
    report_skew(broker_->show(id));
  }

 private:
  void launch(const std::string& program, const std::string& config) {
    daemons_.emplace_front(
        std::vector<std::string>{sibling_program(program), "--config", folder_.path() / config},
        Variables{{"PATH", fmt::format("{}:{}", sibling_program("").string(), environment("PATH"))}},
        folder_.path() / "daemons.log");
  }

  void await(std::string_view what, const std::function<bool()>& done) {
    for (const auto deadline = net::wall_clock() + demo_horizon; !done();
         std::this_thread::sleep_for(Millis{20})) {
      if (interrupted())
        throw CommandError(ExitStatus::refused, "interrupted; the demo has been cleared away");
      if (net::wall_clock() < deadline) continue;
      fmt::print(stderr, "{}", read_file(folder_.path() / "daemons.log", mebibyte));
      throw CommandError(ExitStatus::refused, fmt::format("gave up waiting for {}", what));
    }
  }

  JobId submit(JobSpec job) {
    for (auto& part : job.parts) part.launch.workdir = folder_.path();
    return jobs_.emplace_back(
        broker_->ask<client::Accepted>(client::Submit{std::move(job), std::to_string(jobs_.size())}).job);
  }

  std::vector<BookingView> bookings() {
    return broker_->ask<client::Bookings>(client::ListBookings{}).bookings;
  }

  void fill_calendars() {
    start_ = std::chrono::ceil<Seconds>(net::wall_clock()) + Seconds{2};
    // The host may have no program but the shell, so each of these jobs passes its time by waiting for
    // itself.
    const Launch idle{.command = {"sh", "-c", "exec tutti --config users/admin.toml wait $TUTTI_JOB_ID"}};
    for (const auto& period : busy_periods) {
      const PartSpec part{.name = "other",
                          .clusters = {period.cluster},
                          .request = whole_nodes(period.nodes),
                          .launch = idle};
      submit({.duration = Seconds{period.until - period.from},
              .start = start_ + Seconds{period.from},
              .parts = {part}});
    }
  }

  void report_skew(const JobView& job) {
    if (job.state != JobState::completed)
      throw CommandError(ExitStatus::refused, "the job did not complete: " + job.reason);
    std::vector<TableRow> rows{{"PART", "CLUSTER", "HOSTS", "STARTED"}};
    std::vector<double> clocks;
    for (const auto& part : job.parts) {
      const auto output = broker_->ask<client::Log>(client::ReadLog{job.id, part.name}).bytes;
      clocks.push_back(std::stod(output));
      rows.push_back({part.name, part.cluster, part.hosts, std::string(trimmed(output))});
    }
    print_table(rows);
    const auto [first, last] = std::ranges::minmax(clocks);
    fmt::print("\nStart skew over three clusters: {:.1f} ms\n", (last - first) * 1000);
  }

  ScratchFolder folder_;
  std::list<BackgroundProcess> daemons_;
  std::optional<client::BrokerClient> broker_;
  std::vector<JobId> jobs_;
  Time start_{};
};

}  // namespace

Command demo_command() {
  return {.name = "tutti demo",
          .summary = "Watch a job start on three pretend clusters together",
          .details = "It starts a broker and three agents on loopback, and leaves nothing behind.",
          .example = "tutti demo",
          .run = [](const Arguments&) {
            catch_interrupts();
            Demo().run();
            return ExitStatus::done;
          }};
}

}  // namespace tutti::cli
