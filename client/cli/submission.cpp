#include "client/cli/submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <random>

#include "client/cli/terminal.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::cli {
namespace {

std::string random_idempotency_key() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}", entropy(), entropy(), entropy());
}

}  // namespace

Submission::Submission(client::BrokerClient& broker, std::string key)
    : broker_(broker), key_(key.empty() ? random_idempotency_key() : std::move(key)) {}

void Submission::add(std::string file, JobSpec job) {
  auto key = entries_.empty() ? key_ : fmt::format("{}#{}", key_, entries_.size());
  client::Request request{Ticket{std::numeric_limits<std::int32_t>::max()},
                          client::Submit{std::move(job), std::move(key)}};
  try {
    wire::encode(request);  // so that a job which is too large stops the command before any is sent
  } catch (const InputError& error) {
    throw InputError(file.empty() ? error.what() : fmt::format("{}: {}", file, error.what()));
  }
  requests_.push_back(std::move(request.body));
  entries_.push_back({.file = std::move(file)});
}

std::optional<std::string> Submission::send() {
  try {
    broker_.exchange_all(requests_, [&](std::size_t index, client::ReplyBody reply) {
      record(entries_[index], std::move(reply));
    });
    confirm_refusals();
    return std::nullopt;
  } catch (const std::exception& error) {
    const bool repeated = broker_.has_repeated_unanswered();
    // Nothing gets past a refused handshake, so unless there was an earlier connection, nothing arrived.
    if (!repeated && dynamic_cast<const client::KeyNotEnrolled*>(&error) != nullptr) throw;
    if (repeated) std::ranges::for_each(entries_, [](Entry& entry) { entry.refusal.reset(); });
    return error.what();
  }
}

// "Busy" is no verdict. It is also the answer while the broker is looking at an earlier try of the same job.
void Submission::record(Entry& entry, client::ReplyBody reply) {
  const auto* refusal = std::get_if<client::Refusal>(&reply);
  if (refusal && refusal->kind != client::RefusalKind::busy) {
    entry.refusal = *refusal;
  } else {
    const auto [id, notes] = client::expect<client::Accepted>(std::move(reply));
    if (std::exchange(entry.id, id)) return;
    for (const std::string& note : notes) print_notice(fmt::format("{}: {}", entry.file, note));
  }
}

// The broker looks for an earlier try before it refuses a job, unless it refuses the user altogether, as when
// their key has just been revoked. In that case this throws.
void Submission::confirm_refusals() {
  if (broker_.has_repeated_unanswered() && accepted_ids().size() < entries_.size())
    broker_.ask<client::Clusters>(client::ListClusters{});
}

ExitStatus Submission::follow_up(const std::function<ExitStatus()>& action) const {
  try {
    return action();
  } catch (const std::exception& error) {
    throw unknown_outcome(error.what());
  }
}

CommandError Submission::unknown_outcome(std::string_view why) const {
  return {ExitStatus::no_broker,
          fmt::format("{} (repeat the command with --key {}, and no job will be made twice)", why, key_)};
}

std::vector<JobId> Submission::accepted_ids() const {
  std::vector<JobId> ids;
  for (const Entry& entry : entries_) {
    if (entry.id) ids.push_back(*entry.id);
  }
  return ids;
}

}  // namespace tutti::cli
