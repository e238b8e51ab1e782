// Which of Slurm's limits a job meets, from listings in the shape that Slurm gives them.
#include <gmock/gmock.h>

#include "agent/backends/slurm/doctor_checks.hpp"
#include "agent/backends/slurm/rules.hpp"

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Optional;

SlurmPolicy slurm_policy() {
  return {read_slurm_config("AccountingStorageEnforce = associations,limits,qos\nSLURM_VERSION = 24.11.5\n"),
          read_slurm_partitions("PartitionName=main AllowAccounts=ALL QoS=N/A MaxTime=02:00:00 State=UP\n"
                                "PartitionName=debug QoS=debug MaxMemPerNode=900 State=DRAIN\n"
                                "PartitionName=wide AllowAccounts=top DenyQos=long MinNodes=2 State=UP\n"),
          SlurmAccounting("ClusterName=c Account=top UserName= ParentAccount=root(1) "
                          "GrpTRES=cpu=N(0),node=6(2) GrpTRESMins=cpu=1000(800) GrpTRESRunMins=cpu=N(100)\n"
                          "ClusterName=c Account=physics UserName= ParentAccount=top(3) MaxWallPJ=5\n"
                          "ClusterName=c Account=physics UserName=ann(7) Partition= DefAssoc=Yes "
                          "MaxWallPJ=60 MaxTRESPJ=node=4 MaxJobs=2(0) MaxSubmitJobs=4(0)\n"
                          "ClusterName=c Account=guest UserName=ann(7) Partition=wide DefAssoc=No\n"
                          "QOS=normal(1) MaxWallPJ=\nQOS=long(2) MaxWallPJ=600 "
                          "MaxTRESPJ=node=8\nQOS=debug(3) MaxWallPJ=10 MaxTRESMinsPJ=node=16\n",
                          "ann|physics|||long,normal\nann|guest|wide||normal\n",
                          "normal|||||||\nlong|PartitionTimeLimit|gres/gpu=2||3|||\ndebug||||||1|\n")};
}

RuleVerdict verdict_on(const std::string& partition, std::int64_t nodes, Billing billing = {},
                       const NodeMinimums& each = {}) {
  Demand demand{.request = whole_nodes(nodes, each), .billing = std::move(billing)};
  demand.request.partition = partition;
  return SlurmRules(slurm_policy()).check_part("ann", demand, {nodes, 4 * nodes, each.gpus * nodes});
}

TEST(SlurmRules, AQosOverridesTheAssociationAndThePartitionsQosOverridesBoth) {
  EXPECT_EQ(verdict_on("main", 1).longest, 60min);
  EXPECT_THAT(verdict_on("main", 1).longest_by, HasSubstr("AssocMaxWallDurationPerJobLimit"));
  EXPECT_EQ(verdict_on("main", 1, {"", "LONG"}).longest, 600min);
  EXPECT_EQ(verdict_on("debug", 1, {"", "long"}).longest, 10min);
  EXPECT_EQ(verdict_on("debug", 4).longest, 4min);

  EXPECT_THAT(verdict_on("main", 5).refusal, Optional(HasSubstr("AssocMaxNodePerJobLimit")));
  EXPECT_EQ(verdict_on("main", 5, {"", "long"}).refusal, std::nullopt);
  EXPECT_THAT(verdict_on("main", 7, {"", "long"}).refusal,
              Optional(HasSubstr("the account top (AssocGrpNodeLimit) allows 6")));
  EXPECT_THAT(verdict_on("main", 1, {"", "long"}, {.gpus = 3}).refusal, Optional(HasSubstr("3 GPUs")));
}

TEST(SlurmRules, NameWhatBarsAUserFromAPartition) {
  EXPECT_THAT(verdict_on("main", 1, {"guest"}).refusal,
              Optional(HasSubstr("has none for ann with the account 'guest'")));
  EXPECT_THAT(verdict_on("main", 1, {"", "debug"}).refusal, Optional(HasSubstr("may use long, normal")));
  EXPECT_THAT(verdict_on("wide", 2, {"guest"}).refusal, Optional(HasSubstr("AllowAccounts")));
  EXPECT_THAT(verdict_on("wide", 2, {"", "long"}).refusal, Optional(HasSubstr("DenyQos")));
  EXPECT_EQ(verdict_on("wide", 2).refusal, std::nullopt);
  EXPECT_TRUE(verdict_on("wide", 1).too_small);
  EXPECT_THAT(verdict_on("debug", 2, {}, {.memory_mb = 901}).refusal, Optional(HasSubstr("MaxMemPerNode")));
  EXPECT_THAT(verdict_on("debug", 1).closed, Optional(HasSubstr("DRAIN")));
  EXPECT_FALSE(verdict_on("debug", 1).stopped);
}

TEST(SlurmRules, JudgeOnlyThePartitionWhereTheAccountIsNotKnown) {
  Demand demand{.request = whole_nodes(5)};
  demand.request.partition = "main";
  const RuleVerdict verdict = SlurmRules(slurm_policy()).check_part("stranger", demand, {5, 20});
  EXPECT_EQ(verdict.refusal, std::nullopt);
  EXPECT_EQ(verdict.longest, 2h);
}

TEST(SlurmRules, PartsCountTogetherWhileTheyOverlap) {
  const auto refusal = [](std::size_t parts, std::int64_t nodes, Seconds apart, const std::string& qos = "") {
    std::vector<Demand> demands(parts, {whole_nodes(nodes), 0s, 60s, false, Billing{"", qos}});
    for (int index = 0; Demand & demand : demands) {
      demand.request.partition = "main";
      demand.offset = index++ * apart;
    }
    return SlurmRules(slurm_policy())
        .check_parts_together("ann", demands, std::vector(parts, Size{nodes}))
        .value_or("");
  };
  EXPECT_EQ(refusal(2, 3, 0s), "");
  EXPECT_THAT(refusal(2, 4, 59s), HasSubstr("8 nodes at once"));
  EXPECT_EQ(refusal(4, 4, 60s), "");
  EXPECT_THAT(refusal(5, 1, 60s), HasSubstr("(MaxSubmitJobs) allows 4"));
  EXPECT_THAT(refusal(3, 1, 0s), HasSubstr("(MaxJobs) allows 2"));
  EXPECT_EQ(refusal(3, 1, 0s, "long"), "");
  EXPECT_THAT(refusal(2, 1, 0s, "debug"), HasSubstr("(MaxJobsPA) allows 1"));
}

TEST(SlurmRules, AnExtensionKeepsWithinTheTimeLimitAndTheBudget) {
  const SlurmRules rules(slurm_policy());
  const SlurmJobShape job{"ann", "main", Billing{"physics", "normal"}, read_tres("cpu=4,mem=1G,node=1")};
  EXPECT_EQ(job.tres.at("mem"), 1024);
  EXPECT_EQ(rules.refusal_to_extend(job, {25min, 30min}), std::nullopt);
  EXPECT_THAT(rules.refusal_to_extend(job, {26min, 31min}), Optional(HasSubstr("GrpTRESMins")));
  EXPECT_THAT(rules.refusal_to_extend(job, {1min, 61min}), Optional(HasSubstr("allows 1h")));
}

TEST(SlurmDiagnoses, JudgeTheVersionAndTheAssociations) {
  using enum Diagnosis::Status;
  SlurmPolicy policy = slurm_policy();
  const auto diagnose = [&](const std::string& account) {
    return diagnose_slurm(SlurmRules(policy), {account}, "");
  };
  EXPECT_THAT(diagnose("ann"), testing::Each(testing::Field(&Diagnosis::status, ok)));
  EXPECT_EQ(diagnose("stranger").at(1).status, failed);
  for (const auto& [version, status] :
       {std::pair{"21.08.8", failed}, {"22.05.0", ok}, {"26.11.0", warning}}) {
    policy.config.version = version;
    EXPECT_EQ(diagnose("ann").at(0).status, status);
  }
}

TEST(SlurmRules, AReservationAdmitsByUserGroupAndAccount) {
  SlurmPolicy policy = slurm_policy();
  policy.groups["ann"] = {"beamline"};
  const auto account_in = [&](const std::string& access, const std::string& billed = "") {
    policy.reservations["r"] = read_slurm_reservations("ReservationName=r " + access).at(0).access;
    Demand demand{.billing = Billing{billed}};
    demand.request.partition = "wide";
    return SlurmRules(policy).account_in_reservation("ann", demand, "r").value_or("refused");
  };
  for (const char* access : {"Users=bob,ann Accounts=(null)", "Users=-bob", "Groups=beamline", "Accounts=top",
                             "Accounts=-guest", "QOS=normal"})
    EXPECT_EQ(account_in(access), "") << access;
  for (const char* access :
       {"Users=bob", "Users=-ann", "Groups=other", "Accounts=other", "Users=bob Accounts=top", "Users=(null)",
        "QOS=long", "Users=ann AllowedPartitions=main"})
    EXPECT_EQ(account_in(access), "refused") << access;
  EXPECT_EQ(account_in("Accounts=guest"), "guest");
  EXPECT_EQ(account_in("Accounts=-top"), "guest");
  EXPECT_EQ(account_in("Accounts=guest", "physics"), "refused");

  policy.accounting.reset();
  EXPECT_EQ(account_in("Accounts=guest"), "refused");
  EXPECT_EQ(account_in("Accounts=guest", "guest"), "guest");
  EXPECT_EQ(account_in("Users=ann Accounts=guest"), "guest");
}

}  // namespace
}  // namespace tutti::agent
