#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/core/formats/read_script.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using test::ReadScript;
using test::script_error;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string flux_script(const std::string& options) { return "#!/bin/sh\n#flux: " + options + "\ntrue\n"; }
ReadScript flux_job(const std::string& options) { return ReadScript(flux_script(options)); }

TEST(FluxBatch, NodesAloneAreWholeAndWithSlotsAreShared) {
  EXPECT_EQ(flux_job("-N 4").shape(), "node!=4(core=1)");
  EXPECT_EQ(flux_job("-N2 -c4 -g1").shape(), "node!=2(core=4 gpu=1)");
  EXPECT_EQ(flux_job("-N2 -n8").shape(), "node=2(core=4)");
  EXPECT_EQ(flux_job("-xN2 -n8").shape(), "node!=2(core=4)");
  EXPECT_EQ(flux_job("--nodes=2 --nslots 3 -c=2 -g 1").shape(), "node=2(core=4 gpu=2)");
  EXPECT_EQ(flux_job("-n6 -c2 -g1").shape(), "slot=6(core=2 gpu=1)");

  const auto read = flux_job("-n6 -c2");
  EXPECT_TRUE(read.part().request.tasks->cpus_are_cores);
  EXPECT_EQ(read.launch().tasks, 6);
  EXPECT_EQ(read.part().request.tasks->cpus_per_task, 2);
}

TEST(FluxBatch, ReadsTimes) {
  EXPECT_EQ(flux_job("-t 30").job.duration, 30min);
  EXPECT_EQ(flux_job("-t 0.5").job.duration, 30s);
  EXPECT_EQ(flux_job("--time-limit=1.5h").job.duration, 90min);
  EXPECT_EQ(flux_job("-t inf").job.duration, std::nullopt);
  EXPECT_EQ(flux_job("-S duration=90 -t 2h").job.duration, 90s);
  EXPECT_EQ(flux_job("--begin-time=+90").job.not_before, Time{90s});
  EXPECT_EQ(flux_job("--begin-time=+2h --begin-time=+1h").job.not_before, Time{2h});
  EXPECT_EQ(flux_job("--begin-time=3pm").job.not_before, flux_job("--begin-time=15:00").job.not_before);
  EXPECT_EQ(flux_job("--dependency=begin-time:1800000000.0").job.not_before, Time{1800000000s});
  EXPECT_EQ(flux_job("--signal=@3m").job.warning, (WarningSignal{"USR1", 3min}));
  EXPECT_EQ(flux_job("--signal=SIGTERM").job.warning, (WarningSignal{"TERM", 60s}));
}

TEST(FluxBatch, ReadsWhoAndWhere) {
  const auto read = flux_job(
      "-N1 -q debug -B ocean --job-name='a b' --urgency=hold --cwd=/scratch --dependency=afterok:41\n"
      "#flux: --output={{name}}-{{id.dec}}.100%.out --error {{jobid}}.err -o output.mode=append");
  EXPECT_EQ(read.part().request.partition, "debug");
  EXPECT_EQ(read.launch().account, "ocean");
  EXPECT_EQ(read.job.name, "a b");
  EXPECT_EQ(read.job.priority, held_priority);
  EXPECT_EQ(read.launch().workdir, "/scratch");
  EXPECT_THAT(read.job.dependencies, ElementsAre(Dependency{.job = JobId{41}}));
  EXPECT_EQ(read.launch().output, "%x-%j.100%%.out");
  EXPECT_EQ(read.launch().error_output, "%j.err");
  EXPECT_EQ(read.launch().sbatch_options.at("open-mode"), "append");
  EXPECT_THAT(read.notes, IsEmpty());
  EXPECT_EQ(flux_job("--setattr=system.bank=ice").launch().account, "ice");
}

TEST(FluxBatch, ReadsConstraintsWithFluxsPrecedence) {
  EXPECT_EQ(flux_job("--requires=a,^b").formula(), "a,^b");
  EXPECT_EQ(flux_job("--requires='a|b&c'").formula(), "or(a and(b c))");
  EXPECT_EQ(flux_job("--requires='a or b' --requires=c").formula(), "and(or(a b) c)");
  EXPECT_EQ(flux_job("--requires='not (a|notch) rank:0-3'").formula(), "and(not(or(a notch)) ranks(0-3))");
  EXPECT_EQ(flux_job("--requires=-host:n[1-4]").formula(), "not(hostlist(n[1-4]))");
}

TEST(FluxBatch, SendsOnlyTheVariablesThatRulesName) {
  EXPECT_EQ(
      flux_job("--env=-* --env=TUTTI_TEST_FLUX_* --env-remove=*_B --env=X=${TUTTI_TEST_FLUX_B}$$ --env=Y=$X.")
          .launch()
          .env,
      (Variables{{"TUTTI_TEST_FLUX_A", "1"}, {"X", "2$"}, {"Y", "2$."}}));

  std::string doubling = "--env=X=x";
  for (int count = 0; count < 40; ++count) doubling += " --env=X=$X$X";
  EXPECT_THAT(script_error(flux_script(doubling)), HasSubstr("over 4 MiB"));
}

TEST(FluxBatch, TakesAnyPrefixAndQuoting) {
  for (const auto* text : {"#FLUX: -N2\n", "#!/bin/sh\nset -e\n# flux: -N2 # two\n# words\n\n# flux: # -N3\n",
                           "#!/usr/bin/lua\n-- flux: -N2\n", "#!/usr/bin/python3\n'''\nflux: -N2\n'''\n"}) {
    EXPECT_EQ(ReadScript(text).shape(), "node!=2(core=1)") << text;
  }
  EXPECT_EQ(flux_job(R"(--job-name="""it's "a" b""")").job.name, R"(it's "a" b)");
  EXPECT_EQ(flux_job(R"(--job-name='a\b\'c')").job.name, R"(a\b'c)");
  EXPECT_EQ(flux_job("--env=X='''\n#flux: one\n#flux:   # two\n#flux: '''").launch().env.at("X"),
            "one\n  # two\n");
}

TEST(FluxBatch, NotesWhatItDoesNotPassOn) {
  EXPECT_THAT(flux_job("--conf=a=1 --conf=b=2 -o mpi=none --dump -S user.x=1 --env=*").notes,
              ElementsAre(HasSubstr("run.sh:2: --conf:"), HasSubstr("-o mpi:"), HasSubstr("--dump:"),
                          HasSubstr("--env: your environment is not sent"), HasSubstr("-S user.x:")));
}

TEST(FluxBatch, RefusesWithThePlaceAndTheRemedy) {
  for (const auto& [options, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"-N4 -n2", "run.sh:2: -N 4 is more nodes than the 2 slots; raise -n"},
           {"-n2 --exclusive", "--exclusive needs a number of nodes; add -N"},
           {"--time=5", "did you mean --time-limit?"},
           {"-t 1:30", "write it like 90m"},
           {"-N", "-N needs a value"},
           {"-N four", "'-N' must be a whole number"},
           {"--requires=a|b", "put quotes around the value"},
           {"--requires='(a'", "not closed"},
           {"--requires=rack:4", "use a property, host: or rank:"},
           {"--output={{tmpdir}}/x", "--output: the tag 'tmpdir'"},
           {"--dependency=afterok:f2Xy", "`tutti jobs`"},
           {"--add-file=x", "--add-file cannot be honoured"},
           {"-S constraints.ranks=[0]", "use --requires"},
           {"--conf='''\n# text", "run.sh:2: the quote ''' is not closed"},
           {"-N1\n##flux: -N2", "run.sh:3: as in flux batch, every directive must start with '#flux:'"},
           {"-N1\ndate\n#flux: -N2",
            "run.sh:4: as in flux batch, directives end at the command on line 3"}}) {
    EXPECT_THAT(script_error(flux_script(options)), HasSubstr(message));
  }
}

}  // namespace
}  // namespace tutti
