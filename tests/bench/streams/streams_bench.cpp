// Compares a relayed connection with `ssh -J`, and staging with rsync over ssh, on the same hops in the same
// run.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <random>
#include <thread>

#include "core/model/text.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/stream_threads.hpp"
#include "tests/bench/streams/ssh_server.hpp"
#include "tests/federation/host.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

double seconds_for(const std::function<void()>& work) {
  const auto began = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - began).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Echoes a connection that begins with 'e'. Drains any other, and answers its end with a byte.
void serve_measurements(stream::Stream client, const std::stop_token& /*stop*/) {
  std::array<char, stream::block_size> block;
  client.read_all(std::span(block).first(1));
  const bool echoes = block[0] == 'e';
  client.write("!");
  while (const std::size_t count = client.read_some(block)) {
    if (echoes) client.write({block.data(), count});
  }
  client.write("!");
}

stream::Stream open_measurement(const std::string& url, char kind) {
  stream::Stream server = stream::dial(url, {});
  server.write({&kind, 1});
  server.read_all({&kind, 1});
  return server;
}

double megabytes_a_second(const std::string& url, Seconds length) {
  stream::Stream server = open_measurement(url, 'd');
  std::string block(stream::block_size, 'x');
  double sent = 0;
  const double taken = seconds_for([&] {
    for (const auto until = Clock::now() + length; Clock::now() < until; sent += stream::block_size)
      server.write(block);
    server.finish_writing();
    server.read_all(std::span(block).first(1));
  });
  return sent / taken / 1e6;
}

double round_trip_ms(const std::string& url, int trips) {
  stream::Stream server = open_measurement(url, 'e');
  std::string message(64, 'x');
  std::vector<double> times(trips);
  std::ranges::generate(times, [&] {
    return 1000 * seconds_for([&] {
             server.write(message);
             server.read_all(message);
           });
  });
  return median(times);
}

// A job whose part on beta reaches, through Tutti, a server in this process that stands for its part on
// alpha.
class ServedJob {
 public:
  explicit ServedJob(TestFederation& federation) {
    Descriptor listener = stream::listen_on("tcp://127.0.0.1:*");
    server = stream::own_address(listener.get());
    threads_.serve_all(std::move(listener), serve_measurements);
    const auto job = federation.submit(
        fmt::format("duration: 1h\nparts:\n- {{name: a, cluster: alpha, cores: 1, serves: {{x: {}}}, "
                    "command: sleep 3000}}\n"
                    "- {{name: b, cluster: beta, cores: 1, command: 'echo $TUTTI_SERVICE_A_X; sleep 3000'}}",
                    server.port));
    federation.until("the address", [&] { return !federation.ok({"logs", job, "b"}).empty(); });
    url = fmt::format("tcp://{}", trimmed(federation.ok({"logs", job, "b"})));
  }

  stream::HostAndPort server;
  std::string url;

 private:
  stream::StreamThreads threads_{16};
};

// Node, login node, broker, login node, node. The delay is that of a round trip over all four hops, and lies
// on the two to and from the broker.
void relayed_connection(benchmark::State& state) {
  if (const auto reason = SshServer::skip_reason()) return state.SkipWithError(reason->c_str());
  const Millis delay{state.range(0)};
  const Host sites;
  const Host hub;
  std::optional<SlowLink> link;
  if (delay > Millis{0}) link.emplace(sites, "10.0.0.2", hub, "10.0.0.1", delay / 4);
  const Host& brokers = link ? hub : sites;
  const std::string address = link ? "10.0.0.1" : "127.0.0.1";
  const auto here = sites.visit();
  TestFederation federation(
      {.init_flags = {"--listen", fmt::format("tcp://{}:7470", address)}, .start = false});
  const SshServer login(federation.folder(), "site", "127.0.0.1");
  std::optional<SshServer> jump;
  std::optional<SshServer> back;
  {
    const auto there = brokers.visit();
    federation.launch("broker");
    jump.emplace(federation.folder(), "hub", address);
  }
  back.emplace(federation.folder(), "back", link ? "10.0.0.2" : "127.0.0.1");
  for (const char* cluster : {"alpha", "beta"}) federation.launch(cluster);
  federation.await_clusters();
  const ServedJob job(federation);

  const int port = free_loopback_port();
  Words ssh = SshServer::ssh_command(federation.folder());
  ssh.insert(ssh.end(), {"-J", "site,hub,back", "-L", fmt::format("127.0.0.1:{}:{}", port, job.server.text()),
                         "site", "echo up; exec sleep 600"});
  const BackgroundProcess tunnel(ssh, test_environment(), federation.folder() / "ssh.log");
  federation.until("ssh", [&] { return federation.read("ssh.log").ends_with("up\n"); });
  const std::string ssh_url = stream::HostAndPort{"127.0.0.1", port}.url();

  const int trips = link ? 20 : 2000;
  while (state.KeepRunning()) {
    auto& counters = state.counters;
    counters["tutti_MBps"] = megabytes_a_second(job.url, Seconds{8});
    counters["ssh_MBps"] = megabytes_a_second(ssh_url, Seconds{8});
    counters["rate_ratio"] = counters["tutti_MBps"] / counters["ssh_MBps"];
    const double bare = round_trip_ms(job.server.url(), trips) + static_cast<double>(delay.count());
    counters["tutti_added_ms"] = round_trip_ms(job.url, trips) - bare;
    counters["ssh_added_ms"] = round_trip_ms(ssh_url, trips) - bare;
  }
}
BENCHMARK(relayed_connection)
    ->ArgName("delay_ms")
    ->Arg(0)
    ->Arg(100)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

void write_noise(const fs::path& folder, std::int64_t files, std::int64_t size) {
  static std::mt19937_64 random(1);
  std::vector<std::uint64_t> words(size / 8);
  for (std::int64_t number = 0; number < files; ++number) {
    const fs::path path = folder / std::to_string(number / 100) / std::to_string(number);
    fs::create_directories(path.parent_path());
    std::ranges::generate(words, std::ref(random));
    std::ofstream(path).write(reinterpret_cast<const char*>(words.data()), size);
  }
  ::sync();
}

// From the start of `tutti submit` until the files are in the part's folder. The job itself starts much
// later.
double seconds_to_stage(TestFederation& federation) {
  return seconds_for([&] {
    const auto job = federation.submit(
        "duration: 1m\nstart: +1h\nparts: [{cluster: alpha, cores: 1, inputs: [work], command: 'true'}]");
    federation.until(
        "the inputs",
        [&] {
          const Value seen = federation.query_json({"show", job});
          return seen.at("state").text == "reserved" &&
                 seen.at("parts").items.at(0).find("transfer") == nullptr;
        },
        Seconds{600});
  });
}

// From the user to the broker, and then from the broker to the site.
void staging(benchmark::State& state) {
  if (const auto reason = SshServer::skip_reason()) return state.SkipWithError(reason->c_str());
  TestFederation federation({.pause = Millis{100}});
  const SshServer server(federation.folder(), "next", "127.0.0.1");
  write_noise(federation.work(), state.range(0), state.range(1));
  const auto rsync = [&](const std::string& from, const std::string& to) {
    const fs::path& folder = federation.folder();
    const auto copied =
        execute({"rsync", "-a", "-e", fmt::to_string(fmt::join(SshServer::ssh_command(folder), " ")),
                 (folder / from).string() + '/', "next:" + (folder / to).string()});
    if (copied.exit_code != 0) throw std::runtime_error(copied.errors);
  };
  while (state.KeepRunning()) {
    for (const std::string time : {"first", "again"}) {
      state.counters["rsync_" + time + "_s"] = seconds_for([&] {
        rsync("work", "hop1");
        rsync("hop1", "hop2");
      });
      ::sync();
      state.counters["tutti_" + time + "_s"] = seconds_to_stage(federation);
      ::sync();
    }
    state.counters["time_ratio"] = state.counters["tutti_first_s"] / state.counters["rsync_first_s"];
  }
}
BENCHMARK(staging)
    ->ArgNames({"files", "bytes"})
    ->Args({1, 1'000'000'000})
    ->Args({20'000, 4000})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

double peak_megabytes(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  double kilobytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kilobytes;
  return kilobytes / 1000;
}

// Starts jobs on both clusters while a connection runs at full rate and 1 GB is staged again and again.
void under_load(benchmark::State& state) {
  TestFederation federation;
  const ServedJob job(federation);
  write_noise(federation.work(), 10, 100'000'000);
  std::vector<double> skews;
  {
    const std::jthread connection([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) megabytes_a_second(job.url, Seconds{2});
    });
    const std::jthread stager([&](const std::stop_token& stop) {
      const std::string file = federation.write(
          "staged.yaml",
          "duration: 1m\nparts: [{cluster: alpha, cores: 1, inputs: [work], command: 'true'}]");
      for (int round = 0; !stop.stop_requested(); ++round) {
        // So that every file has to be sent again.
        for (const auto& changed : fs::directory_iterator(federation.folder() / "work/0"))
          std::fstream(changed.path()) << round;
        federation.tutti({"submit", "--wait", file}, "bob");
        federation.tutti({"files", "--prune"}, "bob");
      }
    });
    while (state.KeepRunning()) {
      // Jobs start on a whole second, and the less of it is left, the later their go comes.
      std::this_thread::sleep_for(Millis{1000} * std::ssize(skews) / state.max_iterations);
      const std::string clocks = federation.ok(
          {"run", "-t", "1", "--on", "alpha", "date", "+%s.%N", ":", "--on", "beta", "date", "+%s.%N"});
      const auto lines = split(clocks, '\n');
      const auto clock = [&](std::size_t line) {
        return std::stod(std::string(lines.at(line).substr(lines.at(line).find(' '))));
      };
      skews.push_back(1000 * std::abs(clock(0) - clock(1)));
    }
  }
  state.counters["skew_p50_ms"] = median(skews);
  state.counters["skew_max_ms"] = std::ranges::max(skews);
  state.counters["taken_for_down"] =
      federation.read("broker.log").find("session ended") != std::string::npos ? 1 : 0;
  for (const std::string daemon : {"broker", "alpha"})
    state.counters[daemon + "_MB"] = peak_megabytes(federation.daemon(daemon).pid());
}
BENCHMARK(under_load)->Iterations(100)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test
