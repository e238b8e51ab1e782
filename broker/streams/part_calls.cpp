#include "broker/streams/part_calls.hpp"

#include <fmt/core.h>

#include <array>

#include "core/net/loop.hpp"

namespace tutti::broker {
namespace {

constexpr Seconds time_to_listen{3};
constexpr Seconds time_to_answer{15};

stream::Refused no_answer(const PartRun& part) {
  return stream::Refused(
      fmt::format("part {} does not answer; its nodes must be able to reach the agent's node-listen",
                  part.part),
      client::RefusalKind::busy);
}

}  // namespace

void PartCalls::listen(const PartRun& part, const stream::Listen& request, stream::Stream& stream) {
  const auto listener = std::make_shared<Listener>();
  listener->direct = request.direct;
  listener->stream = &stream;
  stream.set_timeout(forever);
  {
    const std::scoped_lock lock(mutex_);
    listeners_[part] = listener;
  }
  changed_.notify_all();
  try {
    std::array<char, 1> nothing;
    stream.read_some(nothing);
  } catch (const stream::LinkError&) {  // NOLINT(bugprone-empty-catch): it will listen again if it can
  }
  stream.abort();
  const std::scoped_lock lock(listener->mutex, mutex_);
  listener->stream = nullptr;
  if (const auto found = listeners_.find(part); found != listeners_.end() && found->second == listener)
    listeners_.erase(found);
}

std::shared_ptr<PartCalls::Listener> PartCalls::await_listener(const PartRun& part,
                                                               const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, stop, time_to_listen, [&] { return listeners_.contains(part); }))
    throw no_answer(part);
  return listeners_.at(part);
}

std::optional<stream::DirectRoute> PartCalls::direct_route(const PartRun& part, const std::stop_token& stop) {
  return await_listener(part, stop)->direct;
}

stream::Stream PartCalls::call(const PartRun& part, const stream::ToPart& request,
                               const std::stop_token& stop) {
  const auto listener = await_listener(part, stop);
  std::unique_lock lock(mutex_);
  // An answer to a call of an earlier broker must not be taken for one to this.
  if (last_call_ == 0) last_call_ = net::fresh_seed();
  const auto call = calls_.try_emplace({part, ++last_call_}).first;
  lock.unlock();
  bool was_sent = false;
  try {
    const std::scoped_lock writing(listener->mutex);
    if (listener->stream != nullptr)
      stream::send(*listener->stream, stream::Call{call->first.second, request});
    was_sent = listener->stream != nullptr;
  } catch (const stream::LinkError&) {  // NOLINT(bugprone-empty-catch): the caller tries again
  }
  lock.lock();
  if (was_sent) changed_.wait_for(lock, stop, time_to_answer, [&] { return call->second.has_value(); });
  auto answered = std::move(calls_.extract(call).mapped());
  if (!answered) throw no_answer(part);
  return *std::move(answered);
}

void PartCalls::answer(const PartRun& part, std::uint64_t call, stream::Stream stream) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = calls_.find({part, call}); found != calls_.end())
      found->second = std::move(stream);
  }
  changed_.notify_all();
}

}  // namespace tutti::broker
