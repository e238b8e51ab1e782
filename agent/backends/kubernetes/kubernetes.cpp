#include "agent/backends/kubernetes/kubernetes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/backends/kubernetes/cluster_reader.hpp"
#include "agent/backends/kubernetes/doctor_checks.hpp"
#include "agent/backends/kubernetes/manifests.hpp"
#include "core/model/text.hpp"
#include "core/net/log.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

// With less time than this before a part's pods are made, those pull the images themselves.
constexpr Seconds worth_pulling_ahead{5};

class Kubernetes final : public BatchSystem {
 public:
  explicit Kubernetes(BatchSystemSettings settings)
      : settings_(std::move(settings)), own_(std::any_cast<KubernetesSettings>(settings_.own_settings)) {}

  SiteState read_state(std::span<const PartId> /*own*/, ReadScope scope) override {
    return reader_.read(scope, stop_token());
  }

  [[nodiscard]] ReservationKind reservation_kind() const override { return ReservationKind::none; }
  // Every read checks that.
  void check_right_to_reserve() override { read_state({}, {.rules = true}); }

  // The Job is made first, and suspended, so that nothing else can be left behind without it.
  std::string submit(const BatchSubmission& submission) override {
    if (submission.address.argument.empty()) throw SiteError("the part is gone");
    const JobRecipe recipe = recipe_for(submission);
    const std::string in_namespace = ServiceAccount(recipe.account).in_namespace;
    const std::string key = in_namespace + '/' + recipe.name;
    const Json job = api_.call("POST", jobs_path(in_namespace), stop_token(), job_manifest(recipe, own_));
    try {
      api_.call("POST", fmt::format("/api/v1/namespaces/{}/secrets", in_namespace), stop_token(),
                ticket_manifest(job, submission.address.argument));
    } catch (const SiteError&) {
      remove(key);
      throw;
    }
    patch(key,
          {{"metadata", {{"annotations", {{account_annotation, recipe.account}}}}},
           {"spec", {{"suspend", own_.reserves}}}},
          [](const KubeJob& changed) { return !changed.account.empty(); });
    if (own_.reserves && submission.begin > net::wall_clock() + worth_pulling_ahead)
      pull_ahead(recipe, job, submission.begin);
    return key;
  }

  void admit(std::span<const NativeJob* const> jobs, const PartId& /*reservation*/) override {
    for (const NativeJob* job : jobs)
      patch(job->id, {{"spec", {{"suspend", false}}}},
            [](const KubeJob& changed) { return !changed.is_suspended; });
  }

  // Kubernetes has no limit on a Job's time, and a longer one takes no more of any quota.
  void extend(const NativeJob& job, Time end) override {
    const Seconds deadline = end + time_to_deliver - reader_.start_of(job.id);
    patch(job.id, {{"spec", {{"activeDeadlineSeconds", deadline.count()}}}},
          [deadline](const KubeJob& changed) { return changed.active_deadline == deadline; });
  }

  void cancel(const NativeJob& job) override { remove(job.id); }

  void customize_launch(LaunchSpec& spec, const BookingSpec& booking, std::size_t part) const override {
    if (booking.parts[part].launch.per_node) spec.copies = 1;
  }

  std::string version() override {
    return "Kubernetes " + api_.call("GET", "/version", stop_token()).value("gitVersion", "");
  }

  std::vector<Diagnosis> diagnose() override { return diagnose_kubernetes({api_, reader_, settings_, own_}); }

 private:
  [[nodiscard]] JobRecipe recipe_for(const BatchSubmission& submission) const {
    const std::string& image = submission.part.launch.image;
    JobRecipe recipe{.name = native_name(settings_.tag, submission.id),
                     .tag = settings_.tag,
                     .part = label_of(submission.id),
                     .account = submission.account.name,
                     .image = image.empty() ? own_.default_image : image,
                     .has_ticket = true,
                     .shape = pod_shape_of(submission, reader_.nodes()),
                     .grace = submission.grace,
                     .is_suspended = true,
                     .annotations = {{"tutti/job-name", printable(submission.job_name)},
                                     {"tutti/part-name", submission.part.name}}};
    if (recipe.image.empty()) throw SiteError("the part names no image", SiteError::Kind::final);
    recipe.shepherd_arguments = {"--remote", own_.agent_url, std::to_string(recipe.shape.pods), pod_folder};
    (own_.reserves ? recipe.deadline : recipe.pod_deadline) = submission.limit + time_to_deliver;
    return recipe;
  }

  // A pull may take minutes. If these pods cannot be made, the part's own still pull before the barrier.
  void pull_ahead(JobRecipe recipe, const Json& job, Time until) try {
    constexpr Seconds longest_pull = std::chrono::hours{1};
    recipe.name += "-pull";
    recipe.role = "pull";
    // A pod that has ended would no longer keep the others off its node.
    recipe.shepherd_arguments = {"--sleep",
                                 std::to_string(recipe.shape.pods == 1 ? 0 : 2 + recipe.shape.pods / 10)};
    recipe.has_ticket = recipe.is_suspended = false;
    recipe.shape.resources.clear();
    recipe.deadline = std::clamp(until - this_second(net::wall_clock()), worth_pulling_ahead, longest_pull);
    api_.call("POST", jobs_path(ServiceAccount(recipe.account).in_namespace), stop_token(),
              owned_by(job, job_manifest(recipe, own_)));
  } catch (const SiteError& error) {
    log_warning(fmt::format("the images of {} are not pulled ahead: {}", recipe.part, error.what()));
  }

  // The next read must show the change, or the reconciler would make it again.
  void patch(const std::string& key, const Json& change, const std::function<bool(const KubeJob&)>& shows) {
    api_.call("PATCH", job_path(key), stop_token(), change);
    reader_.jobs().await(key, stop_token(),
                         [&](const KubeJob* job) { return job != nullptr && shows(*job); });
  }

  void remove(const std::string& key) {
    delete_job(api_, key, stop_token());
    reader_.jobs().await(key, stop_token(), [](const KubeJob* job) { return job == nullptr; });
  }

  BatchSystemSettings settings_;
  KubernetesSettings own_;
  ApiClient api_{settings_.site, settings_.command_timeout};
  ClusterReader reader_{api_, settings_, own_};
};

}  // namespace

std::unique_ptr<BatchSystem> make_kubernetes(BatchSystemSettings settings) {
  return std::make_unique<Kubernetes>(std::move(settings));
}

}  // namespace tutti::agent
