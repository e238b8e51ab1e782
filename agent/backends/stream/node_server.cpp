#include "agent/backends/stream/node_server.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "agent/ledger/booking.hpp"
#include "agent/shepherd/disk_space.hpp"
#include "agent/shepherd/remote_files.hpp"
#include "agent/shepherd/retry.hpp"
#include "agent/shepherd/transfer.hpp"
#include "core/files/unpack.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::agent {
namespace {

using stream::Refused;
using Purpose = stream::ToAgent::Purpose;

constexpr std::int64_t most_remote_nodes = 5000;
constexpr std::size_t longest_shepherd_name = 64;

void take_node_data(stream::Stream& stream, RemotePart& part, const stream::ToAgent& node) {
  const auto data = stream::receive_as<stream::Data>(stream);
  if (NodeData{data.stream} == NodeData::report) part.take_report(node, decode<NodeReport>(data.bytes));
  if (NodeData{data.stream} == NodeData::log)
    stream::send(stream, stream::Consumed{part.add_to_log(node, data.bytes)});
}

void attend(stream::Stream& stream, RemotePart& part, const stream::ToAgent& node, const Pipe& wake) {
  stream::send(stream, stream::Consumed{part.log_length(node)});
  send_node_data(stream, NodeData::launch_spec, part.spec());
  std::string last_sent;
  for (auto due = std::chrono::steady_clock::now();;) {
    std::string directions = encode(part.directions_for(node));
    if (const auto now = std::chrono::steady_clock::now(); directions != last_sent || now >= due) {
      stream::send(stream,
                   stream::Data{static_cast<int>(NodeData::directions), last_sent = std::move(directions)});
      due = now + directions_interval;
    }
    std::array<pollfd, 2> watched{{{stream.socket(), POLLIN, 0}, {wake.reader.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), stream.is_readable() ? 0 : Millis{directions_interval}.count());
    read_up_to(wake.reader.get(), 4096);
    if (stream.is_readable()) take_node_data(stream, part, node);
  }
}

}  // namespace

void NodeServer::serve(stream::Stream& stream, const PartRun& run, const stream::ToAgent& node,
                       const std::stop_token& stop) {
  const std::optional<PartId> id = parse_part_id(node.part);
  if (!id || node.node < 0 || node.node >= node.nodes || node.nodes > most_remote_nodes ||
      node.shepherd.size() > longest_shepherd_name)
    throw Refused("that is no node of a part");
  stream.set_timeout(stream::usual_timeout);
  const std::shared_ptr<RemotePart> part = find(*id, run, node);
  if (!part && node.purpose != Purpose::attend) throw Refused("the agent no longer has this part");
  if (!part) {
    send_node_data(stream, NodeData::directions, NodeDirections{.is_abandoned = true});
    return stream::close_after_peer(stream);
  }
  if (node.purpose == Purpose::get_inputs) return send_inputs(stream, *part);
  if (node.purpose == Purpose::put_outputs) return take_outputs(stream, *part, node);

  const auto wake = std::make_shared<const Pipe>();
  for (const Descriptor* end : {&wake->reader, &wake->writer}) ::fcntl(end->get(), F_SETFL, O_NONBLOCK);
  part->watch(node, wake);
  try {
    attend(stream, *part, node, *wake);
  } catch (const std::runtime_error&) {
    if (!stop.stop_requested()) part->lose(node, *wake);
    throw;
  }
}

std::shared_ptr<RemotePart> NodeServer::find(const PartId& id, const PartRun& run,
                                             const stream::ToAgent& node) {
  const std::scoped_lock lock(mutex_);
  auto found = parts_.find(id);
  if (found == parts_.end()) {
    const PartFolder folder = spool_.folder(id);
    std::optional<LaunchSpec> spec = folder.read<LaunchSpec>();
    if (!spec || spec->run != run) return nullptr;
    found = parts_.emplace(id, std::make_shared<RemotePart>(folder, *std::move(spec), node.nodes)).first;
  }
  if (found->second->spec().run != run || found->second->nodes() != node.nodes)
    throw Refused("that is no node of this part");
  return found->second;
}

void NodeServer::retract_stale_ready_notes() {
  const std::scoped_lock lock(mutex_);
  for (const PartId& id : spool_.folders()) {
    if (parts_.contains(id)) continue;
    const PartFolder folder = spool_.folder(id);
    ignoring_errors([&] {
      if (!folder.claimed() && !folder.read<PartControl>().value_or(PartControl{}).start_signal)
        folder.retract_ready_note();
    });
  }
}

void NodeServer::notify(const PartId& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = parts_.find(id);
  if (found == parts_.end()) return;
  found->second->read_folder();
  if (!spool_.folder(id).exists()) parts_.erase(found);
}

void NodeServer::send_inputs(stream::Stream& stream, const RemotePart& part) const {
  const std::filesystem::path scratch = scratch_of(settings_, part.spec().account);
  if (settings_.scratch.empty()) throw Refused("the agent's file has no scratch");
  if (!exists(staging_marker(scratch, part.spec().run)))
    throw Refused("they have not reached the agent yet", client::RefusalKind::busy);
  files::Selection all(scratch / part.spec().run.label());
  all.add(".");
  send_files(stream, all.files());
}

void NodeServer::take_outputs(stream::Stream& stream, const RemotePart& part,
                              const stream::ToAgent& node) const {
  if (settings_.scratch.empty() || !part.is_running_on(node))
    throw Refused("this shepherd does not run the part");
  const std::filesystem::path scratch = scratch_of(settings_, part.spec().account);
  const std::filesystem::path folder = scratch / part.spec().run.label();
  for (const std::string& path :
       decode<std::vector<std::string>>(stream::receive_as<stream::Data>(stream).bytes)) {
    if (!is_path_below(path)) throw Refused("a file's name is not a proper path");
    ::unlinkat(files::open_parent(folder, path).get(), std::filesystem::path(path).filename().c_str(), 0);
  }
  const ScratchFolder temporary(staging_marker(scratch, {}).parent_path());
  receive_files(stream, folder, temporary.path() / "objects", [&](std::int64_t bytes) {
    if (const DiskSpace disk = disk_space_at(folder); bytes > disk.available - disk.reserve())
      throw Refused(fmt::format("the agent's scratch has no room for {} MiB", bytes >> 20));
  });
}

}  // namespace tutti::agent
