#include "core/formats/script.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "tests/core/formats/read_script.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using test::ReadScript;
using test::script_error;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string features_of_commands(const std::string& commands) {
  const ReadScript read("#!/bin/sh\n#PBS -N x\n" + commands + "\n");
  std::vector<std::string> names;
  for (const auto& feature : read.part().features) names.push_back(feature.backend + ":" + feature.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

TEST(Script, IsToldFromAJobFile) {
  for (const auto* text :
       {"#!/bin/sh\n", "#flux: -N2\ndate\n", "# sea\n\n#PBS -l nodes=2\n", "# a\r#PBS -N x\r",
        "\xEF\xBB\xBF#SBATCH -N2\n", "Try:\n```bash\n#!/bin/sh\n```\n"}) {
    EXPECT_TRUE(looks_like_script(text)) << text;
  }
  for (const auto* text :
       {"", "# flux: our second cluster\nparts: []\n", "#PBS is gone\nparts: []\n",
        "per-cluster:\n  flux: {}\n", "command: |\n  #PBS -N x\n", "```yaml\nparts: []\n```\n"}) {
    EXPECT_FALSE(looks_like_script(text)) << text;
  }
}

TEST(Script, ReadsOneSchedulersDirectivesAndNamesTheRest) {
  const ReadScript all("#!/bin/sh\n#PBS -l walltime=60\n#flux: -t 2\n#SBATCH -t 3\n");
  EXPECT_EQ(all.job.duration, 3min);
  EXPECT_THAT(all.notes, AllOf(Contains(HasSubstr("run.sh:2: the #PBS lines are not read")),
                               Contains(HasSubstr("run.sh:3: the #flux: lines are not read"))));
  EXPECT_EQ(ReadScript("#PBS -l walltime=60\n#flux: -t 2\n").job.duration, 2min);
  EXPECT_EQ(ReadScript("#PBS -l walltime=60\ncat <<END\n#SBATCH -t 3\nEND\n").job.duration, 1min);

  for (const auto& [line, note] : {std::pair{"#BSUB -n 4", "#BSUB lines are not read"},
                                   {"#$ -pe mpi 4", "#$ lines are not read"},
                                   {"#COBALT -n 4", "#COBALT lines are not read"},
                                   {"#Flux: -N 4", "start it with #flux:"},
                                   {"#FLUX -N 4", "start it with #flux:"},
                                   {"#pbs -q long", "start it with #PBS"}}) {
    EXPECT_THAT(ReadScript(fmt::format("#!/bin/sh\n{}\n", line)).notes, Contains(HasSubstr(note)));
  }
}

TEST(Script, SaysOnceThatItStartsAtHome) {
  for (const auto* commands : {"./a; ./b", "mpirun ../a", "a --in=./x", "a >./x", "cd $SLURM_SUBMIT_DIR",
                               "cd \"${PBS_O_WORKDIR}\"; ./a", "cd run && ./a", "cd $PWD; ./a", "x=$(./a)",
                               "sh -c 'time ./a'", "cd /x; cp $SLURM_SUBMIT_DIR/a ."}) {
    EXPECT_THAT(ReadScript(fmt::format("#!/bin/sh\n#flux: -N1\n{}\n", commands)).notes,
                ElementsAre(AllOf(HasSubstr("run.sh:3: "), HasSubstr("starts in your home folder"),
                                  HasSubstr("-D DIR"), HasSubstr("#flux: --cwd=DIR"))))
        << commands;
  }
  for (const auto* commands :
       {"# ./a", "a # ./b", "/x/../a", "echo wait.../", "sed s/./x/", "cd /x\n./a", "cd; ./a",
        "cd ~/x && ./a", "if cd -P \"$SCRATCH\"; then ./a; fi", "#SBATCH -D /x\n./a"}) {
    EXPECT_THAT(ReadScript(fmt::format("#!/bin/sh\n{}\n", commands)).notes, IsEmpty()) << commands;
  }
}

TEST(Script, ARelativeFolderIsTakenFromHome) {
  for (const auto* directives :
       {"#SBATCH -t 1\n#SBATCH -D .", "#flux: -N1\n#flux: --cwd run", "#PBS -N x\n#PBS -d run"}) {
    EXPECT_THAT(ReadScript(fmt::format("#!/bin/sh\n{}\n./a\n", directives)).notes,
                ElementsAre(AllOf(HasSubstr("run.sh:3: "), HasSubstr("starts in your home folder"))));
  }
  std::vector<std::string> notes;
  EXPECT_EQ(read_script("#SBATCH -D run\n./a\n", "run.sh", {}, notes, "/x").parts.at(0).launch.workdir, "/x");
  EXPECT_THAT(notes, IsEmpty());
}

TEST(Script, FindsWhatOnlyOneBatchSystemHas) {
  for (const auto* commands :
       {"srun a; srun b", "time /usr/bin/srun a", "x=\"$(srun a)\"", "x=`srun a`", "a|srun b",
        "L=\"srun -l\"", "echo $(srun a)", "cat <<'E'\nit's\nE\nsrun a", "echo $# $((1<<n))\nsrun"}) {
    EXPECT_EQ(features_of_commands(commands), "slurm:srun") << commands;
  }
  for (const auto* commands :
       {"# srun a", "a # srun", "echo use srun", "mysrun a", "a srun.log", "cat <<E\nsrun\nE",
        "a ${SLURM_NTASKS:-1}", "SLURM_X=1; a $SLURM_X", "cd $PBS_O_WORKDIR", "a $PBS_JOBNAME",
        "a $SLURM_ARRAY_TASK_ID $PBS_ARRAY_INDEX"}) {
    EXPECT_EQ(features_of_commands(commands), "") << commands;
  }
  EXPECT_EQ(features_of_commands("flux run a\nflux \\\n submit b"), "flux:flux run, flux:flux submit");
  EXPECT_EQ(features_of_commands("n=$(wc -l <$PBS_NODEFILE); a $PBS_TASKNUM"), "pbs:$PBS_TASKNUM");
  EXPECT_EQ(features_of_commands("a $SLURM_A ${SLURM_B} $SLURM_A $SLURM_C $SLURM_D; scontrol"),
            "slurm:$SLURM_A, slurm:$SLURM_B, slurm:$SLURM_C, slurm:scontrol");
}

TEST(Script, ReadsTextAsEditorsSaveIt) {
  for (const auto* text : {"\xEF\xBB\xBF#flux: -t 2\n", "#!/bin/sh\r\n#flux: -t 2 \r\n",
                           "#!/bin/sh\r#flux:\t-t\t2\r", "#!/bin/sh\r#PBS\t-l walltime=120 \r\n"}) {
    EXPECT_EQ(ReadScript(text).job.duration, 2min) << text;
  }
}

TEST(Script, NamesWhatPastingHasChanged) {
  for (const auto& [text, message] :
       {std::pair{"```sh\n#!/bin/sh\n#PBS -N x\n```\n", "run.sh:1: this is a Markdown"},
        {"#!/bin/sh\ndate\n```\n", "run.sh:3: this is a Markdown"},
        {"#flux:\u00A0-N2", "run.sh:1: this line has a no-break space"},
        {"#flux: \u2013nodes=2", "a typographic dash"},
        {"#PBS\u00A0-N x", "a no-break space"},
        {"#PBS -N \u201Cx\u201D", "a typographic quote"}}) {
    EXPECT_THAT(script_error(text), HasSubstr(message));
  }
  EXPECT_EQ(ReadScript("#PBS -N Ada\u2019s\u2013run").job.name, "Ada\u2019s\u2013run");
}

}  // namespace
}  // namespace tutti
