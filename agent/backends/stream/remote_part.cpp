#include "agent/backends/stream/remote_part.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr std::size_t longest_node_text = 1024;

std::optional<std::string> read_if_there(const std::filesystem::path& path) {
  if (!exists(path)) return std::nullopt;
  return read_or_throw(open_file(path, O_RDONLY).get(), longest_node_text, path);
}

}  // namespace

RemotePart::RemotePart(PartFolder folder, LaunchSpec spec, std::int64_t nodes)
    : folder_(std::move(folder)), spec_(std::move(spec)), nodes_(nodes) {
  for (std::int64_t index = 0; Node & node : nodes_) {
    node.claimant = read_if_there(file_of("claim", index));
    node.log_length = parse_digits(read_if_there(file_of("log", index++)).value_or("")).value_or(0);
  }
  is_ready_ = folder_.read<ReadyNote>().has_value();
  has_started_ = folder_.read<StartNote>().has_value();
  common_.decided_outcome = folder_.read<Outcome>();
  common_.is_over = common_.decided_outcome.has_value();
  read_folder();
}

void RemotePart::watch(const stream::ToAgent& node, const std::shared_ptr<const Pipe>& wake) {
  const std::scoped_lock lock(mutex_);
  Node& known = nodes_[node.node];
  if (known.claimant.value_or(node.shepherd) == node.shepherd) known.wake = wake;
}

void RemotePart::read_folder() {
  const std::scoped_lock lock(mutex_);
  common_.is_abandoned = !folder_.exists();
  common_.listen = folder_.is_asked_to_listen();
  ignoring_errors([this] { common_.control = folder_.read<PartControl>().value_or(common_.control); });
  wake_all();
}

// A node's name need not be its pod's address, so the command is told where its peers are.
NodeDirections RemotePart::directions_for(const stream::ToAgent& node) const {
  const std::scoped_lock lock(mutex_);
  const Node& known = nodes_[node.node];
  NodeDirections directions = common_;
  if (known.claimant || is_withdrawn_) directions.has_claim = known.claimant == node.shepherd;
  directions.has_outcome = known.report.outcome.has_value();
  std::vector<std::string_view> addresses;
  addresses.reserve(nodes_.size());
  for (const Node& each : nodes_) addresses.push_back(each.report.address);
  // After a restart of the agent, a go waits until every node is back.
  if (std::ranges::count(addresses, "") > 0 && !known.claimant) directions.control.start_signal.reset();
  if (auto& start_signal = directions.control.start_signal)
    start_signal->variables["TUTTI_NODE_ADDRESSES"] = fmt::to_string(fmt::join(addresses, ","));
  return directions;
}

void RemotePart::take_report(const stream::ToAgent& node, NodeReport report) {
  const std::scoped_lock lock(mutex_);
  Node& known = nodes_[node.node];
  if (report.wants_claim && !known.claimant && common_.control.start_signal) claim(node);
  if (known.claimant.value_or(node.shepherd) != node.shepherd) return;
  if (report.outcome)
    report.outcome->detail.resize(std::min(report.outcome->detail.size(), 2 * longest_node_text));
  report.address.resize(std::min<std::size_t>(report.address.size(), 64));
  const bool has_left = known.report.is_ready && !report.is_ready;
  const bool concerns_others = report.address != known.report.address || report.outcome;
  known.report = std::move(report);
  if (has_left && std::exchange(is_ready_, false) && !folder_.claimed()) folder_.retract_ready_note();
  merge_reports();
  if (concerns_others) wake_all();
}

// Without its stream a node could not get the go, and the job's other parts would start without it.
void RemotePart::lose(const stream::ToAgent& node, const Pipe& wake) {
  const std::scoped_lock lock(mutex_);
  Node& known = nodes_[node.node];
  if (known.wake.lock().get() != &wake || common_.control.start_signal || common_.is_abandoned) return;
  known.report.is_ready = false;
  if (std::exchange(is_ready_, false)) folder_.retract_ready_note();
}

// The first node to claim takes the part's claim for them all.
void RemotePart::claim(const stream::ToAgent& node) {
  if (!folder_.claimed()) {
    log().begin(spec_.run.run);
    (void)folder_.claim(RunClaim::taken);
  }
  is_withdrawn_ = folder_.claimed() != RunClaim::taken;
  if (is_withdrawn_) return;
  // Not synced, as every other node's start would wait for the disk.
  write_all(open_file(file_of("claim", node.node), O_WRONLY | O_CREAT | O_TRUNC).get(), node.shepherd);
  nodes_[node.node].claimant = node.shepherd;
}

void RemotePart::merge_reports() {
  const auto all = [this](auto member) {
    return std::ranges::all_of(nodes_,
                               [&](const Node& node) { return static_cast<bool>(node.report.*member); });
  };
  if (!is_ready_ && all(&NodeReport::is_ready)) {
    folder_.write(ReadyNote{});
    is_ready_ = true;
  }
  std::optional<StartNote> first_start;
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const NodeReport& report = nodes_[index].report;
    if (report.start && (!first_start || report.start->at < first_start->at)) first_start = report.start;
    if (!common_.decided_outcome && decides(index)) common_.decided_outcome = report.outcome;
  }
  // A node that cannot pass the barrier has an outcome before any has a claim, and the others then just
  // leave.
  const bool has_ended =
      all(&NodeReport::outcome) || (common_.decided_outcome && !common_.control.start_signal);
  if (!has_started_ && first_start && (all(&NodeReport::start) || has_ended)) {
    folder_.write(*first_start);
    has_started_ = true;
  }
  if (!has_ended || common_.is_over) return;
  if (log_) log_->finish();
  folder_.write(common_.decided_outcome.value_or(nodes_.front().report.outcome.value_or(Outcome{})));
  common_.is_over = true;
}

// A command that is launched once runs on the first node. With a copy on each, the first failure counts.
bool RemotePart::decides(std::size_t index) const {
  const std::optional<Outcome>& outcome = nodes_[index].report.outcome;
  if (!outcome) return false;
  if (outcome->ending == Ending::lost || outcome->ending == Ending::unstarted) return true;
  return spec_.copies == 0 ? index == 0 : outcome->ending != Ending::exited || outcome->exit_code != 0;
}

std::int64_t RemotePart::log_length(const stream::ToAgent& node) const {
  const std::scoped_lock lock(mutex_);
  return nodes_[node.node].log_length;
}

std::int64_t RemotePart::add_to_log(const stream::ToAgent& node, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  Node& known = nodes_[node.node];
  if (known.claimant != node.shepherd) throw stream::Refused("this shepherd does not run the part");
  if (!common_.is_over && !common_.is_abandoned) log().write(bytes);
  known.log_length += std::ssize(bytes);
  // Without this file, a restart of the agent may repeat some of the log.
  ignoring_errors([&] {
    write_all(open_file(file_of("log", node.node), O_WRONLY | O_CREAT).get(),
              std::to_string(known.log_length));
  });
  return known.log_length;
}

bool RemotePart::is_running_on(const stream::ToAgent& node) const {
  const std::scoped_lock lock(mutex_);
  return nodes_[node.node].claimant == node.shepherd && !common_.is_over && !common_.is_abandoned;
}

LogWriter& RemotePart::log() {
  if (!log_) {
    LogWriter writer({.log = (folder_.path() / spec_.log).lexically_normal(),
                      .log_limit = spec_.log_limit,
                      .logs_of_job = spec_.logs_of_job});
    if (folder_.claimed()) writer.resume();
    log_.emplace(std::move(writer));
  }
  return *log_;
}

std::filesystem::path RemotePart::file_of(const char* kind, std::int64_t node) const {
  return folder_.run() / fmt::format("{}.{}", kind, node);
}

void RemotePart::wake_all() const {
  for (const Node& node : nodes_) {
    if (const auto wake = node.wake.lock()) write_all(wake->writer.get(), "!");
  }
}

}  // namespace tutti::agent
