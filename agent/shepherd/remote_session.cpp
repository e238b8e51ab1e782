#include "agent/shepherd/remote_session.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "agent/shepherd/retry.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds time_to_reach_the_agent{60};
constexpr Seconds longest_silence = 4 * directions_interval;
constexpr Millis redial_pause{500};
constexpr std::size_t most_unsent_log = std::size_t{32} << 20;
// Neither side reads while it writes, so the agent's answers to this much must fit into the socket's buffers.
constexpr std::size_t log_window = std::size_t{4} << 20;

}  // namespace

RemoteSession::RemoteSession(AgentLink agent, stream::ToAgent node)
    : agent_(std::move(agent)), node_(std::move(node)) {
  for (const Pipe* pipe : {&to_shepherd_, &to_thread_}) {
    ::fcntl(pipe->reader.get(), F_SETFL, O_NONBLOCK);
    ::fcntl(pipe->writer.get(), F_SETFL, O_NONBLOCK);
  }
  thread_ = std::jthread(std::bind_front(&RemoteSession::run, this));
}

LaunchSpec RemoteSession::await_launch_spec() const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, time_to_reach_the_agent, [this] { return spec_ || directions_.is_abandoned; });
  if (directions_.is_abandoned) throw std::runtime_error("the agent no longer has this part");
  if (!spec_)
    throw std::runtime_error(fmt::format("cannot reach the agent at {}: {}", agent_.url(), last_error_));
  return *spec_;
}

NodeDirections RemoteSession::directions() const {
  const std::scoped_lock lock(mutex_);
  return directions_;
}

void RemoteSession::await(const std::function<bool(const NodeDirections&)>& is_wanted, Millis longest) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, longest, [&] { return is_wanted(directions_); });
}

void RemoteSession::wake_shepherd() const { write_all(to_shepherd_.writer.get(), "!"); }

void RemoteSession::update(const std::function<void(NodeReport&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(report_);
  is_report_due_ = true;
  write_all(to_thread_.writer.get(), "!");
}

void RemoteSession::write(std::string_view bytes) {
  if (bytes.empty() && left_out_ == 0) return;
  std::unique_lock lock(mutex_);
  const auto has_room = [&] { return log_.size() + bytes.size() <= most_unsent_log; };
  changed_.wait_for(lock, write_retry_limit, [&] { return has_room() || !is_connected_; });
  if (!has_room()) {
    left_out_ += std::ssize(bytes);
    return;
  }
  if (left_out_ > 0)
    log_ += fmt::format("\ntutti: {} bytes are left out here, as the agent was not taking any\n",
                        std::exchange(left_out_, 0));
  log_ += bytes;
  write_all(to_thread_.writer.get(), "!");
}

void RemoteSession::run(const std::stop_token& stop) {
  do {
    try {
      stream::Stream stream = agent_.open(node_, stop);
      converse(stream);
    } catch (const std::runtime_error& error) {
      const std::scoped_lock lock(mutex_);
      last_error_ = error.what();
      is_connected_ = false;
    }
    changed_.notify_all();
  } while (!directions().is_abandoned && stream::pause_for(redial_pause, stop));
}

// The agent begins by saying how much of the log it has.
void RemoteSession::converse(stream::Stream& stream) {
  take(stream::receive(stream));
  {
    const std::scoped_lock lock(mutex_);
    report_.address = stream::own_address(stream.socket()).host;
    is_connected_ = is_report_due_ = true;
    log_sent_ = 0;
  }
  for (auto heard = std::chrono::steady_clock::now();;) {
    const bool may_have_more = send_next(stream);
    std::array<pollfd, 2> watched{{{stream.socket(), POLLIN, 0}, {to_thread_.reader.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), may_have_more || stream.is_readable() ? 0 : 1000);
    read_up_to(to_thread_.reader.get(), 4096);
    for (; stream.is_readable(); heard = std::chrono::steady_clock::now()) take(stream::receive(stream));
    if (std::chrono::steady_clock::now() > heard + longest_silence)
      throw stream::LinkError("it has fallen silent");
  }
}

// Returns whether anything was sent. An outcome goes after the whole log, which users read once they see it.
bool RemoteSession::send_next(stream::Stream& stream) {
  std::unique_lock lock(mutex_);
  stream::Data next{static_cast<int>(NodeData::log)};
  if (is_report_due_ && (!report_.outcome || log_sent_ == log_.size())) {
    is_report_due_ = false;
    next = {static_cast<int>(NodeData::report), encode(report_)};
  } else if (log_sent_ < log_window) {
    next.bytes = log_.substr(log_sent_, 4 * stream::block_size);
    log_sent_ += next.bytes.size();
  }
  lock.unlock();
  if (!next.bytes.empty()) stream::send(stream, next);
  return !next.bytes.empty();
}

void RemoteSession::take(const stream::Message& message) {
  const std::scoped_lock lock(mutex_);
  if (const auto* consumed = std::get_if<stream::Consumed>(&message)) {
    const auto taken = static_cast<std::size_t>(
        std::clamp<std::int64_t>(consumed->bytes - log_offset_, 0, std::ssize(log_)));
    log_.erase(0, taken);
    log_sent_ -= std::min(taken, log_sent_);
    log_offset_ = consumed->bytes;
  } else if (const auto* data = std::get_if<stream::Data>(&message)) {
    if (NodeData{data->stream} == NodeData::launch_spec && !spec_) spec_ = decode<LaunchSpec>(data->bytes);
    if (NodeData{data->stream} == NodeData::directions) directions_ = decode<NodeDirections>(data->bytes);
    wake_shepherd();
  }
  changed_.notify_all();
}

}  // namespace tutti::agent
