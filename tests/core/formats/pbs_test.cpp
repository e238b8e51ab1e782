#include <gmock/gmock.h>

#include <cstdlib>

#include "core/formats/timestamps.hpp"
#include "tests/core/formats/read_script.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using test::ReadScript;
using test::script_error;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string pbs_script(const std::string& options) { return "#!/bin/sh\n#PBS " + options + "\ntrue\n"; }
ReadScript pbs_job(const std::string& options) { return ReadScript(pbs_script(options)); }

TEST(Pbs, ChunksAndTheirPlacementGiveTheShape) {
  for (const auto& [resources, shape] : std::initializer_list<std::pair<const char*, const char*>>{
           {"walltime=1", "node=1(core=1)"},
           {"select=4:ncpus=4", "slot=4(core=4)"},
           {"select=4:ncpus=2:mem=3gb:ngpus=1", "slot=4(core=2 gpu=1 memory=3072)"},
           {"select=ncpus=8:mem=1048577", "node=1(core=8 memory=2)"},
           {"select=2:ncpus=8:mpiprocs=3,place=scatter:excl", "node!=2(core=8)"},
           {"select=2:ncpus=2:mpiprocs=8,place=vscatter", "node=2(core=2)"},
           {"select=2:ncpus=2:mem=1gb+1:ncpus=3:mem=1mw,place=pack", "node=1(core=7 memory=2056)"},
           {"select=2:ncpus=2+3:ncpus=2", "slot=5(core=2)"},
           {"nodes=2:ppn=8:gpus=1,pmem=100mb", "node=2(core=8 gpu=1 memory=800)"},
           {"nodes=4,mem=16gb", "node=4(core=1 memory=4096)"},
           {"nodes=3:ncpus=2:ppn=2#excl", "node!=3(core=4)"},
           {"nodes=2 -n", "node!=2(core=1)"},
           {"procs=12,pmem=1GB", "slot=12(core=1 memory=1024)"},
           {"ncpus=6 -lmem=2gb,ngpus=2", "node=1(core=6 gpu=2 memory=2048)"}}) {
    const auto read = pbs_job(std::string("-l ") + resources);
    EXPECT_EQ(read.shape(), shape) << resources;
    EXPECT_THAT(read.notes, IsEmpty()) << resources;
  }
}

TEST(Pbs, SaysWhenItBooksOtherwiseThanPbsMight) {
  const auto spread = pbs_job("-l select=4:ncpus=4:mpiprocs=4");
  EXPECT_EQ(spread.shape(), "node=4(core=4)");
  EXPECT_THAT(spread.notes, ElementsAre(HasSubstr("run.sh:2: select: each chunk gets a node of its own")));

  const auto mixed = pbs_job("-l select=1:ncpus=1:mem=8gb+2:ncpus=4:mpiprocs=4 -l place=scatter");
  EXPECT_EQ(mixed.shape(), "node=3(core=4 memory=8192)");
  EXPECT_EQ(mixed.launch().tasks, 9);
  EXPECT_THAT(mixed.notes, ElementsAre(HasSubstr("all 3 get the most that any asks for")));
}

TEST(Pbs, TellsTheScriptAndItsLauncherTheLayout) {
  const auto read = pbs_job("-N sea -q long -l select=2:ncpus=8:mpiprocs=2:ompthreads=3,place=scatter");
  EXPECT_EQ(pbs_job("-l select=1:ncpus=8:mpiprocs=2").launch().env.at("OMP_NUM_THREADS"), "8");
  EXPECT_EQ(read.launch().tasks, 4);
  EXPECT_EQ(read.launch().tasks_per_node, 2);
  EXPECT_EQ(read.launch().cores_per_task, 3);
  EXPECT_EQ(read.launch().env, (Variables{{"NCPUS", "3"},
                                          {"OMP_NUM_THREADS", "3"},
                                          {"PBS_JOBNAME", "sea"},
                                          {"PBS_NP", "4"},
                                          {"PBS_NUM_NODES", "2"},
                                          {"PBS_NUM_PPN", "2"},
                                          {"PBS_O_QUEUE", "long"},
                                          {"PBS_QUEUE", "long"}}));
}

TEST(Pbs, ChoosesNodes) {
  EXPECT_EQ(pbs_job("-l nodes=2:ppn=8:ib:fast").formula(), "fast,ib");
  EXPECT_EQ(pbs_job("-l select=2:green=True:red=false").formula(), "^red,green");
  EXPECT_EQ(pbs_job("-l nodes=n1:ppn=2+n2:ppn=2").formula(), "hostlist(n1 n2)");
  EXPECT_EQ(pbs_job("-l select=3:ncpus=2:host=n1").shape(), "node=1(core=6)");
  EXPECT_THAT(pbs_job("-l select=1:ngpus=1:gpu_type=A100").part().request.gpu_types, ElementsAre("a100"));
  EXPECT_EQ(pbs_job("-l software=Matlab+2").part().request.licenses, (Amounts{{"matlab", 2}}));
}

TEST(Pbs, ReadsTimes) {
  EXPECT_EQ(pbs_job("-l walltime=02:00:00").job.duration, 2h);
  EXPECT_EQ(pbs_job("-l walltime=10:00").job.duration, 10min);
  EXPECT_EQ(pbs_job("-l walltime=90").job.duration, 90s);
  EXPECT_EQ(pbs_job("-l min_walltime=60,max_walltime=120").job.max_duration, 2min);

  const Instant now = parse_time("2027-01-30 11:00", {});
  for (const auto& [written, meant] : {std::pair{"1130.15", "2027-01-30 11:30:15"},
                                       {"1000", "2027-01-31 10:00"},
                                       {"290800", "2027-03-29 08:00"},
                                       {"01020800", "2028-01-02 08:00"},
                                       {"2706010800", "2027-06-01 08:00"},
                                       {"202606010800", "2026-06-01 08:00"}}) {
    EXPECT_EQ(ReadScript(pbs_script(std::string("-a ") + written), now).job.not_before,
              parse_time(meant, now));
  }
}

TEST(Pbs, ReadsWhoAndHow) {
  const auto read = pbs_job(
      "-P ocean -h -r y -d /scratch -F 'a \"b c\"' # a comment\n  #PBS -v \"A='x,y',TUTTI_TEST_PBS\" \\\n"
      " -m abe -M me@example.org -W depend=afterok:4:5,afterany:6");
  EXPECT_EQ(read.launch().account, "ocean");
  EXPECT_EQ(read.job.priority, held_priority);
  EXPECT_TRUE(read.job.requeue);
  EXPECT_EQ(read.launch().workdir, "/scratch");
  EXPECT_THAT(read.launch().arguments, ElementsAre("a", "b c"));
  EXPECT_EQ(read.launch().env.at("A"), "x,y");
  EXPECT_EQ(read.launch().env.at("TUTTI_TEST_PBS"), "mine");
  EXPECT_EQ(read.launch().sbatch_options,
            (Variables{{"mail-type", "BEGIN,END,FAIL"}, {"mail-user", "me@example.org"}}));
  EXPECT_EQ(read.job.dependencies.size(), 3);
  EXPECT_THAT(read.notes, IsEmpty());
}

TEST(Pbs, KeepsErrorsApartUnlessJoined) {
  const auto files = [](const std::string& options) {
    const auto read = pbs_job(options);
    return read.launch().output + " " + read.launch().error_output;
  };
  EXPECT_EQ(files("-o out"), "out %x.e%j");
  EXPECT_EQ(files("-o logs/ -e ${PBS_JOBNAME}.$PBS_JOBID"), "logs/%j.OU %x.%j");
  EXPECT_EQ(files("-j oe -o out -e err"), "out ");
  EXPECT_EQ(files("-j eo -o out -e err"), "err ");
}

TEST(Pbs, TheShellOfDashSStandsInForAMissingFirstLine) {
  EXPECT_EQ(ReadScript("#PBS -S /bin/bash\n").launch().script, "#!/bin/bash\n#PBS -S /bin/bash\n");
  EXPECT_THAT(pbs_job("-S /bin/bash").launch().script, testing::StartsWith("#!/bin/sh\n"));
  EXPECT_THAT(ReadScript("#PBS -N x\n").notes, ElementsAre(HasSubstr("not in your login shell")));
}

TEST(Pbs, NotesWhatItDoesNotUse) {
  for (const auto& [options, note] : std::initializer_list<std::pair<const char*, const char*>>{
           {"-V", "run.sh:2: -V: your environment is not sent"},
           {"-l filesystems=home:eagle", "filesystems: Tutti does not know this resource"},
           {"-l select=1:model=rom", "model: Tutti does not know this resource"},
           {"-l walltime=1 -l walltime=2", "the first value counts"},
           {"-q long@server", "the server after '@'"},
           {"-A a -P b", "-P: the account is that of -A"},
           {"-W umask=022", "-W umask:"},
           {"-N a\ndate\n#PBS -N b", "run.sh:4: as in qsub"}}) {
    EXPECT_THAT(pbs_job(options).notes, ElementsAre(HasSubstr(note)));
  }
}

TEST(Pbs, RefusesWithThePlaceAndTheRemedy) {
  for (const auto& [options, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"-J 10-1", "runs backwards"},
           {"-l select=1,nodes=2", "select and nodes exclude each other"},
           {"-l select=0", "'select' must be a whole number from 1"},
           {"-l select=2:", "remove the stray"},
           {"-l select=1:mem=lots", "mem: 'lots' is not an amount of memory"},
           {"-l nodes=1:walltime=1:00:00", "put ',' before it"},
           {"-l nodes=1:fat+2:thin", "give each kind a part"},
           {"-l select=9999999:mpiprocs=9999999", "ask for fewer"},
           {"-l select=2,place=scater", "did you mean 'scatter'?"},
           {"-a 3200", "is not a time"},
           {"-W depend=afterok:41.server", "`tutti jobs`"},
           {"-W stagein=a@b:c", "-W stagein cannot be honoured"},
           {"-N my job", "'job' is not an option"}}) {
    EXPECT_THAT(script_error(pbs_script(options)), HasSubstr(message));
  }
}

}  // namespace
}  // namespace tutti
