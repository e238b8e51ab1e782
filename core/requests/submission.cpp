#include "core/requests/submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/net/keys.hpp"
#include "core/protocol/wire.hpp"
#include "core/report/json.hpp"
#include "core/stream/tls.hpp"

namespace tutti {
namespace {

std::string random_idempotency_key() { return net::key_text(stream::random_key()).substr(0, 24); }

}  // namespace

std::string rerun_key_prefix(std::string_view key) { return fmt::format("{}#job", key); }

Submission::Submission(client::Requester& broker, std::string key)
    : broker_(broker), key_(key.empty() ? random_idempotency_key() : std::move(key)) {}

void Submission::add(std::string file, JobSpec job, bool with_view) {
  auto key = entries_.empty() ? key_ : fmt::format("{}#{}", key_, entries_.size());
  add_request(std::move(file), {.job = std::move(job), .key = std::move(key), .shows_job = with_view});
}

// The key does not depend on which other jobs are chosen, since that changes when some have been resubmitted.
void Submission::add_rerun(std::string name, JobSpec job, std::vector<JobId> repeats) {
  auto key = fmt::format("{}{}", rerun_key_prefix(key_), repeats.front());
  add_request(std::move(name), {std::move(job), std::move(key), std::move(repeats)});
}

void Submission::add_request(std::string file, client::Submit submit) {
  const std::int64_t members = submit.job.array ? submit.job.array->size() : 0;
  client::Request request{Ticket{std::numeric_limits<std::int32_t>::max()}, std::move(submit)};
  try {
    wire::encode(request);  // so that a job which is too large stops the command before any is sent
  } catch (const InputError& error) {
    throw InputError(file.empty() ? error.what() : fmt::format("{}: {}", file, error.what()));
  }
  requests_.push_back(std::move(request.body));
  entries_.push_back({.file = std::move(file), .members = members});
}

std::optional<std::string> Submission::send() {
  try {
    broker_.exchange_all(requests_, [&](std::size_t index, client::ReplyBody reply) {
      record(entries_[entries_.size() - requests_.size() + index], std::move(reply));
    });
    confirm_refusals();
    requests_.clear();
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
    auto [id, notes, members, view] = client::expect<client::Accepted>(std::move(reply));
    if (std::exchange(entry.id, id)) return;
    entry.view = std::move(view);
    const std::string subject = entry.file.empty() ? "" : entry.file + ": ";
    for (const std::string& note : notes) broker_.notify(subject + note);
    if (std::exchange(entry.members, members) > 0 && members == 0)
      broker_.notify(fmt::format(
          "{}job {} is not an array: its key was used before, or the broker is too old", subject, id));
  }
}

std::vector<JobId> Submission::Entry::ids() const {
  std::vector<JobId> all;
  for (std::int64_t position = 0; id && position < std::max<std::int64_t>(members, 1); ++position)
    all.push_back(successor(*id, position));
  return all;
}

// The broker looks for an earlier try before it refuses a job, unless it refuses the user altogether, as when
// their key has just been revoked. In that case this throws.
void Submission::confirm_refusals() {
  if (broker_.has_repeated_unanswered() && !all_accepted())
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

std::string Submission::outcomes_json() const {
  std::vector<report::JsonObject> outcomes;
  for (const Entry& entry : entries_) {
    outcomes.emplace_back()
        .add("file", entry.file)
        .add("outcome", entry.id        ? "accepted"
                        : entry.refusal ? "refused"
                                        : "unknown")
        .add("id", entry.id)
        .add("ids", entry.ids())
        .add("reason", entry.refusal ? entry.refusal->text : "")
        .add("key", key_);
  }
  return report::json_of(outcomes);
}

bool Submission::all_accepted() const {
  return std::ranges::all_of(entries_, [](const Entry& entry) { return entry.id.has_value(); });
}

std::vector<JobId> Submission::accepted_ids() const {
  std::vector<JobId> ids;
  for (const Entry& entry : entries_) std::ranges::copy(entry.ids(), std::back_inserter(ids));
  return ids;
}

}  // namespace tutti
