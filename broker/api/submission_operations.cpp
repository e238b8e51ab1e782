// The operations that submit jobs, or ask when one could run.
#include "broker/api/description.hpp"
#include "core/model/text.hpp"
#include "core/requests/resubmission.hpp"

namespace tutti::api {
namespace {

// The draft that defines the header puts its value in quotes, and many clients do not.
std::string idempotency_key(const http::Request& request) {
  std::string_view key = request.header("idempotency-key");
  if (key.size() >= 2 && key.starts_with('"') && key.ends_with('"')) key = key.substr(1, key.size() - 2);
  return std::string(key);
}

http::Problem outcome_unknown(const Submission& submission, std::string_view why) {
  return http::try_later(
             503,
             fmt::format("{}; repeat the request with the Idempotency-Key {}, and no job will be made twice",
                         why, submission.key()))
      .with("key", submission.key());
}

void submit_job(Call& call) {
  const bool is_dry_run = call.arguments.has("dry-run");
  JobSpec job = read_description(call, is_dry_run ? Inputs::ignored : Inputs::required);
  if (is_dry_run) return call.respond_with(job);

  Submission submission(call.broker, idempotency_key(call.request()));
  submission.add("", std::move(job), true);
  if (const auto doubt = submission.send()) throw outcome_unknown(submission, *doubt);
  const auto& [file, id, refusal, members, view] = submission.entries().front();
  if (refusal) throw http::Problem(refusal->kind == client::RefusalKind::invalid ? 400 : 422, refusal->text);

  if (!view) throw outcome_unknown(submission, fmt::format("job {} was made, and cannot be shown", *id));
  http::Response response = http::json_response(
      report::JsonObject().add_fields(*view).add("members", members).add("notes", call.broker.notices()),
      201);
  response.headers = {{"Location", fmt::format("/v1/jobs/{}", *id)}};
  call.respond(response);
}

void resubmit_jobs(Call& call) {
  take_ids_as_operands(call.arguments);
  const std::string key = idempotency_key(call.request());
  if (!key.empty()) call.arguments.options["key"] = {key};
  const auto slot = call.begin_work(large_bodies);
  std::vector<Rerun> reruns = prepare_reruns(call.broker, call.arguments);
  if (call.arguments.has("dry-run")) return call.respond_with(descriptions_of(std::move(reruns)));
  Resubmission resubmission(call.broker, key);
  if (const auto doubt = resubmission.send(reruns)) throw outcome_unknown(resubmission.submission, *doubt);

  const std::vector<JobId> ids = resubmission.submission.accepted_ids();
  for (const Submission::Entry& entry : resubmission.submission.entries()) {
    if (entry.refusal)
      throw http::Problem(422, entry.file + ": " + entry.refusal->text).with("affected", ids);
  }
  call.respond_with(ids);
}

void find_windows(Call& call) {
  call.respond_with(call.broker.ask<client::Windows>(
      client::FindWindows{.job = read_description(call, Inputs::ignored), .alternatives = true}));
}

}  // namespace

std::vector<Operation> submission_operations() {
  return {{"submitJob", submit_job}, {"resubmitJobs", resubmit_jobs}, {"findWindows", find_windows}};
}

}  // namespace tutti::api
