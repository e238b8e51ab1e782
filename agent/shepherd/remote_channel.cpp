#include "agent/shepherd/remote_channel.hpp"

#include <fmt/core.h>

#include <random>

#include "agent/shepherd/event_waiter.hpp"

namespace tutti::agent {
namespace {

using Purpose = stream::ToAgent::Purpose;

// The agent has one spec for all the nodes.
LaunchSpec for_this_node(LaunchSpec spec, const RemoteNode& node) {
  spec.node_index = node.index;
  if (node.index > 0) {
    spec.is_allocation |= spec.copies == 0;
    spec.takes_input = false;
  }
  if (spec.env.contains("TUTTI_WORKDIR") && spec.has_files)
    spec.env["TUTTI_WORKDIR"] = spec.workdir = node.folder / "work";
  spec.workdir = (std::filesystem::absolute(spec.workdir) / "").lexically_normal().parent_path();
  return spec;
}

}  // namespace

RemoteChannel::RemoteChannel(RemoteNode node)
    : node_(std::move(node)),
      instance_(fmt::format("{:08x}{:08x}", std::random_device{}(), std::random_device{}())),
      agent_{[this] { return node_.agent_url; }, node_.ticket.run, node_.ticket.key},
      session_(agent_, request(Purpose::attend)),
      spec_(for_this_node(session_.await_launch_spec(), node_)) {}

stream::ToAgent RemoteChannel::request(Purpose purpose) const {
  return {purpose, node_.ticket.part, node_.index, node_.count, instance_};
}

std::optional<Outcome> RemoteChannel::decided_outcome() const {
  return session_.directions().decided_outcome;
}

bool RemoteChannel::prepare() {
  if (!getting_inputs_.joinable()) {
    std::packaged_task<void(const std::stop_token&)> task(std::bind_front(&RemoteChannel::get_inputs, this));
    inputs_ = task.get_future();
    getting_inputs_ = std::jthread([this, task = std::move(task)](const std::stop_token& stop) mutable {
      task(stop);
      session_.wake_shepherd();
    });
  }
  if (inputs_.wait_for(Seconds{0}) != std::future_status::ready) return false;
  try {
    inputs_.get();
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("part {} cannot get its inputs: {}", spec_.run.part, error.what()));
  }
  return true;
}

// The agent is busy until it has the inputs itself.
void RemoteChannel::get_inputs(const std::stop_token& stop) {
  if (!spec_.attachment.empty()) replace_file(node_.folder / script_file, spec_.attachment, 0700);
  if (!spec_.has_files) return;
  std::filesystem::create_directories(spec_.workdir);
  const auto attempt = [&] {
    stream::Stream agent = agent_.open(request(Purpose::get_inputs), stop);
    receive_files(agent, spec_.workdir, node_.folder / "objects", [](std::int64_t) {});
  };
  keep_trying(attempt, [](const std::string&) {}, stop);
  baseline_.emplace(spec_.workdir, spec_.saved_files);
}

void RemoteChannel::set_ready(bool is_ready) {
  session_.update([&](NodeReport& report) { report.is_ready = is_ready; });
}

bool RemoteChannel::claim() {
  session_.update([](NodeReport& report) { report.wants_claim = true; });
  const StartSignal start_signal = session_.directions().control.start_signal.value_or(StartSignal{});
  session_.await([](const NodeDirections& said) { return said.has_claim || said.is_abandoned; },
                 std::min(start_signal.start_deadline, start_signal.end) - time_now());
  return session_.directions().has_claim.value_or(false);
}

void RemoteChannel::report(const StartNote& start) {
  has_started_ = true;
  session_.update([&](NodeReport& report) { report.start = start; });
}

void RemoteChannel::report(const Outcome& outcome) {
  Outcome reported = outcome;
  try {
    if (has_started_ && !spec_.saved_files.empty()) put_outputs();
  } catch (const std::runtime_error& error) {
    const std::string problem = fmt::format("its outputs could not be sent: {}", error.what());
    session_.write("tutti: " + problem + '\n');
    if (outcome.ending == Ending::exited && outcome.exit_code == 0) reported = {Ending::lost, 0, problem};
  }
  session_.write("");
  session_.update([&](NodeReport& report) { report.outcome = reported; });
}

void RemoteChannel::put_outputs() {
  const FolderBaseline::Changes changes = baseline_.value().changes();
  if (changes.written.empty() && changes.removed.empty()) return;
  const auto attempt = [&] {
    stream::Stream agent = agent_.open(request(Purpose::put_outputs), {});
    send_node_data(agent, NodeData::removed_files, changes.removed);
    send_files(agent, changes.written);
  };
  keep_trying(attempt, [](const std::string&) {}, {});
}

// A node stays until the others have ended, since the site ends them all when one exits.
bool RemoteChannel::has_delivered(bool is_terminated) const {
  const NodeDirections said = session_.directions();
  return said.is_over || (is_terminated && said.has_outcome);
}

}  // namespace tutti::agent
