// What the tests of production sites share. They use only `tutti` and the site's own commands.
#pragma once

#include <gmock/gmock.h>

#include "tests/sites/flux_instance.hpp"
#include "tests/sites/history.hpp"
#include "tests/sites/kubernetes_cluster.hpp"
#include "tests/sites/pbs_complex.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Only a broken run waits this long.
inline constexpr Seconds wait_limit{300};

// Agent settings for a test that is not about starting on time.
inline constexpr const char* quick_agent_settings = "start-early = '8s'\npoll-interval = '2s'\n";

// The batch system's id for the job's first part.
inline std::string native_id_of(const Value& job) { return job.at("parts").items.at(0).at("native_id").text; }

// The site is called east. Beside it is alpha, a local cluster that is always ready.
class SiteTest : public testing::Test {
 protected:
  void TearDown() override;

  // A job of one part on east. `part` is the inside of a YAML map, and `more` is further lines.
  [[nodiscard]] std::string job_of(const std::string& duration, const std::string& part,
                                   const std::string& more = "") const;

  // The same, with a second part on alpha to wait for it at the barrier.
  [[nodiscard]] std::string coupled_job_of(const std::string& duration, const std::string& part) const;

  // What `tutti submit` says as it refuses the job.
  std::string refusal_of(const std::string& text);

  std::string submit(const std::string& text) { return federation->submit(text); }
  Value show(const std::string& job) { return federation->query_json({"show", job}); }
  Value reach(const std::string& job, const std::string& state);
  void until(const std::string& what, const std::function<bool()>& condition);
  void await_reason(const std::string& job, const std::string& words);

  // Expects the job to complete on the booking that it had, without being planned again.
  void expect_first_try(const std::string& job);

  // The log of a job's part on east, trimmed, once the job has completed.
  std::string output_of(const std::string& job);

  void federate(const std::string& source, FederationOptions blueprint);

  // The text that `tutti logs` has of that part so far.
  std::string log_of(const std::string& job) { return federation->tutti({"logs", job, "a"}).output; }
  void await_log(const std::string& job, const std::string& word, std::ptrdiff_t lines = 1);

  std::optional<TestPbsComplex> pbs;
  std::optional<TestKubernetes> kubernetes;
  std::optional<TestSlurmCluster> slurm;
  std::optional<FluxInstance> flux;
  std::optional<TestFederation> federation;
};

// Users' jobs run as the ordinary account.
class SlurmSite : public SiteTest {
 protected:
  void SetUp() override;

  void federate(const std::string& agent_settings = quick_agent_settings, const std::string& policy = "");

  // Runs `sacctmgr modify`, and waits until the controller has heard of the change.
  void modify(const std::string& kind, const std::string& name, const std::string& setting);
  void remove_association();

  // Submits one of the site's own jobs, and waits until its script has begun. Returns its id.
  std::string run_local_job(Words options, const std::string& script);
};

// A test instance has one user, so jobs run as its owner.
class FluxSite : public SiteTest {
 protected:
  void SetUp() override;

  void federate(const std::string& policy = "") { federate_through(flux->source(), policy); }
  void federate_through(const std::string& source, const std::string& policy = "");
};

// Users' jobs run as the ordinary account.
class PbsSite : public SiteTest {
 protected:
  void SetUp() override;

  void federate(const std::string& holds = "reservation", const std::string& policy = "",
                bool is_root = true);
};

// A part's image is BusyBox, unless it names another.
class KubernetesSite : public SiteTest {
 protected:
  void SetUp() override;

  void federate(const std::string& holds = "reservation", const std::string& policy = "",
                const std::string& table = "");
};

}  // namespace tutti::test
