// `tutti doctor` judges a site before any user's job does.
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

class SlurmDoctor : public SlurmSite {
 protected:
  // Each finding, as "CHECK STATUS".
  Words diagnoses(int expected_exit) {
    const ProcessResult doctor = federation->tutti({"doctor", "--json", "agents/east.toml"});
    EXPECT_EQ(doctor.exit_code, expected_exit) << doctor.output << doctor.errors;
    Words found;
    for (const Value& finding : load_json(doctor.output, "tutti doctor").items)
      found.push_back(finding.at("check").text + ' ' + finding.at("status").text);
    return found;
  }
};

TEST_F(SlurmDoctor, JudgesTheVersionTheAssociationsAndTheLimits) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  federate();
  EXPECT_THAT(diagnoses(0), testing::IsSupersetOf({"version ok", "associations ok", "limits ok"}));
  remove_association();
  EXPECT_THAT(diagnoses(1), testing::Contains("associations failed"));
}

}  // namespace
}  // namespace tutti::test
