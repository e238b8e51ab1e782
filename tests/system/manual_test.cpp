// Checks the documentation's examples, the job file's schema and the installed files against
// the real programs.
#include <fmt/ranges.h>
#include <regex>

#include "core/formats/file.hpp"
#include "core/formats/job_file.hpp"
#include "core/model/text.hpp"
#include "tests/support/input_error.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

std::string source_text(const std::string& name) { return read_file(source_path(name), mebibyte); }

Words fenced_blocks(const std::string& page, const std::string& language) {
  Words blocks = fenced_blocks_in(source_text(page), language);
  EXPECT_THAT(blocks, Not(IsEmpty())) << page;
  return blocks;
}

TEST(Manual, GettingStartedRunsAsWritten) {
  const ScratchFolder folder;
  auto script = fmt::format("trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n{}",
                            fmt::join(fenced_blocks("docs/getting-started.md", "sh"), ""));
  script = std::regex_replace(script, std::regex(":7470"), fmt::format(":{}", free_loopback_port()));
  const auto session = execute({"bash", "--norc", "-e", "-c", script}, {}, folder.path());
  EXPECT_THAT(session, Exits(0, ""));
  EXPECT_THAT(session.output, HasSubstr("ocean: on alpha"));
}

TEST(Manual, TheEnsembleRunsAsWritten) {
  const TestFederation federation({.clusters = {{"alpha", "4x8"}, {"beta", "2x16"}}});
  const auto script = fmt::to_string(fmt::join(fenced_blocks("docs/campaigns.md", "sh"), ""));
  const auto session =
      execute({"bash", "--norc", "-e", "-c", script},
              {{"TUTTI_CONFIG", federation.folder() / "users/alice.toml"}}, federation.folder());
  EXPECT_THAT(session, Exits(0, "job 50 (1[50]) ended as failed"));
  EXPECT_THAT(session.output, AllOf(HasSubstr("part0: 200\n"), HasSubstr("196 completed, 4 failed"),
                                    HasSubstr(" 4 completed")));
}

TEST(Manual, ItsJobFilesAreValid) {
  for (const auto* page : {"README.md", "docs/job-file.md", "docs/campaigns.md"}) {
    for (const auto& block : fenced_blocks(page, "yaml")) EXPECT_NO_THROW(read_job(block, page, {})) << block;
  }
}

TEST(Manual, ItsBrokerSettingsAreValid) {
  Words blocks = fenced_blocks("docs/operations.md", "toml");
  std::ranges::move(fenced_blocks("docs/policy.md", "toml"), std::back_inserter(blocks));
  blocks.push_back(source_text("config/examples/policy.toml"));
  blocks.push_back(fenced_blocks("docs/http.md", "toml").back());
  for (const auto& block : blocks) {
    const TestFederation federation(
        {.clusters = {{"alpha", "1x1"}, {"beta", "1x1"}, {"gamma", "1x1"}}, .policy = block, .start = false});
    EXPECT_THAT(execute({"tutti-broker", "--check", "--config", "broker.toml"}, {}, federation.folder()),
                Exits(0, "valid"));
  }
}

TEST(Manual, ItsAgentSettingsAreValid) {
  for (const auto* page : {"docs/agent.md", "docs/granted.md"}) {
    const TestFederation federation({.clusters = {{"north", "slurm:"}}, .start = false});
    for (const auto& block : fenced_blocks(page, "toml")) {
      std::string file;
      const std::string written = federation.read("agents/north.toml");
      for (const auto line : split(std::string_view(written).substr(0, written.find("[users]")), '\n')) {
        const std::string key(line.substr(0, line.find('=')));
        if (('\n' + block).find('\n' + key) == std::string::npos) file += fmt::format("{}\n", line);
      }
      EXPECT_THAT(execute({"tutti-agent", "--check", "--config",
                           federation.write("agents/edited.toml", file + block)}),
                  Exits(0, ""));
    }
  }
}

// In each console block, the input ends with the last here-document, and the rest is the expected output.
TEST(Manual, TheMatchersSessionGivesWhatItShows) {
  const ScratchFolder folder;
  for (const auto& block : fenced_blocks("docs/matcher.md", "console")) {
    const auto answer = block.rfind("\nEND\n") + 5;
    const auto typed = std::regex_replace(block.substr(0, answer), std::regex("(^|\n)\\$ "), "$1");
    EXPECT_EQ(execute({"bash", "--norc", "-e", "-c", typed}, {}, folder.path()).output, block.substr(answer));
  }
}

TEST(Manual, TheReplayExamplesRun) {
  const ScratchFolder folder;
  const std::string logs = R"(for log in KTH-SP2-1996-2 NASA-iPSC-1993-3.1-cln; do
    { echo '; MaxProcs: 8'; seq -f '%g 0 0 60 4 -1 -1 4 90' 100; } | gzip >$log.swf.gz
  done)";
  const auto script = fmt::format("{}\n{}\ntest -s jobs.csv -a -s waits.svg", logs,
                                  fenced_blocks("docs/replay.md", "sh").front());
  const auto session = execute({"bash", "--norc", "-e", "-c", script}, {}, folder.path());
  EXPECT_THAT(session, Exits(0, ""));
  EXPECT_THAT(session.output, HasSubstr("with no federation"));
}

TEST(Manual, NamesEveryCommand) {
  const auto page = source_text("docs/commands.md");
  const auto help = execute({"tutti", "--help"}).output;
  const std::regex listed("\n  ([a-z]+)  +[A-Z]");
  for (std::sregex_iterator command(help.begin(), help.end(), listed); command != std::sregex_iterator();
       ++command) {
    EXPECT_THAT(page, HasSubstr("| `" + command->str(1)));
    EXPECT_THAT(execute({"tutti", command->str(1), "--help"}).output,
                testing::ContainsRegex("Example:\n.*tutti " + command->str(1)));
  }
}

// Returns the choices that the job reader lists when it is given a word that resembles none of them.
Words choices_offered(const std::string& job) {
  const auto message = input_error_of([&] { read_job(job, "job", {}); });
  Words choices;
  for (const auto choice : split(std::string_view(message).substr(message.rfind(':') + 1), ','))
    choices.emplace_back(trimmed(choice));
  return choices;
}

TEST(Schema, HasTheReadersKeysAndWords) {
  using testing::UnorderedElementsAreArray;
  const auto schema = load_json(source_text("config/job.schema.json"), "schema");
  const auto& part = schema.at("$defs").at("part");
  const auto& overrides = schema.at("$defs").at("landing");
  const std::string job = "parts: [{nodes: 1, command: x}]\n";
  for (const auto& [object, text] : std::vector<std::pair<const Value*, std::string>>{
           {&schema, "zzzzzzzz: 1"},
           {&schema.at("properties").at("restarts"), job + "restarts: {zzzzzzzz: 1}"},
           {&schema.at("properties").at("notify"), job + "notify: {zzzzzzzz: 1}"},
           {&part, "parts: [{zzzzzzzz: 1}]"},
           {&part.at("properties").at("split"), "parts: [{split: {zzzzzzzz: 1}}]"},
           {&overrides, "parts: [{per-cluster: {a: {zzzzzzzz: 1}}}]"},
           {&schema.at("$defs").at("link"), job + "links: [{zzzzzzzz: 1}]"}}) {
    Words keys;
    for (const auto& property : object->at("properties").items) keys.push_back(property.key);
    EXPECT_THAT(keys, UnorderedElementsAreArray(choices_offered(text)));
  }
  const auto words_of = [](const Value& object, const char* key) {
    return object.at("properties").at(key).at("enum").as_texts();
  };
  EXPECT_EQ(words_of(schema, "prefer"), choices_offered(job + "prefer: zzzzzzzz"));
  EXPECT_EQ(words_of(schema, "on-failure"), choices_offered(job + "on-failure: zzzzzzzz"));
  EXPECT_EQ(words_of(overrides, "launch"), choices_offered("parts: [{launch: zzzzzzzz}]"));
}

class Installed : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_THAT(execute({TUTTI_CMAKE, "--install", program_path(".."), "--prefix", root.path() / "usr"}),
                Exits(0, ""));
  }

  ProcessResult in_prefix(const std::string& script) {
    return execute({"bash", "--norc", "-e", "-c", script},
                   {{"PATH", fmt::format("{}/usr/bin:/usr/bin:/bin", root.path().string())}},
                   root.path() / "usr");
  }

  ScratchFolder root;
};

TEST_F(Installed, TheDemoRunsAndLeavesNothingBehind) {
  const auto demo = in_prefix("mkdir tmp; TMPDIR=$PWD/tmp tutti demo; rmdir tmp");
  EXPECT_THAT(demo, Exits(0, ""));
  EXPECT_THAT(demo.output, AllOf(HasSubstr("(common)"), HasSubstr("Start skew")));
}

TEST_F(Installed, CompletionsAndManualPagesWork) {
  const std::string complete =
      ". share/bash-completion/completions/tutti; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tutti; echo "
      "${COMPREPLY[@]}";
  EXPECT_EQ(in_prefix("COMP_WORDS=(tutti sub); " + complete).output, "submit\n");
  EXPECT_EQ(in_prefix("COMP_WORDS=(tutti submit job.yaml --dr); " + complete).output, "--dry-run\n");
  EXPECT_EQ(in_prefix("COMP_WORDS=(tutti --config x enroll c); " + complete).output, "cluster\n");
  EXPECT_EQ(in_prefix("COMP_WORDS=(tutti jobs --state failed,ti); " + complete).output, "failed,timeout\n");
  TestFederation federation;
  const std::string config =
      fmt::format("export TUTTI_CONFIG={}/users/alice.toml; ", federation.folder().string());
  const std::string id = federation.submit(tomorrows_job());
  EXPECT_EQ(in_prefix(config + "COMP_WORDS=(tutti run --on = b); " + complete).output, "beta\n");
  EXPECT_EQ(in_prefix(config + "COMP_WORDS=(tutti cancel ''); " + complete).output, id + '\n');
  if (!is_installed("zsh") || !is_installed("man")) GTEST_SKIP() << "zsh or man is not installed";
  // zsh completes only on a terminal. Each line is typed, completed with Tab, and then printed after "42".
  const auto typed = in_prefix(config + R"zsh(timeout 60 zsh -f <<'END'
    zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell "bindkey -e; fpath=($PWD/share/zsh/vendor-completions $fpath); autoload compinit; compinit -uD"
    for line in 'run --on b' 'submit --dry' 'jobs --state=failed,ti'; do
      zpty -w shell "tutti $line"$'\t\C-a''print $((6*7)) '
      zpty -r shell seen $'*42 tutti*\r'; print -r -- "42 ${seen##*42 }"
    done
END)zsh");
  EXPECT_THAT(typed.output, AllOf(HasSubstr("42 tutti run --on beta"), HasSubstr("42 tutti submit --dry-run"),
                                  HasSubstr("42 tutti jobs --state=failed,timeout")));
  const auto pages = in_prefix("for page in share/man/man1/*; do MANWIDTH=120 man --warnings -l $page; done");
  EXPECT_THAT(pages.output, AllOf(HasSubstr("--dry-run"), HasSubstr("--backup")));
  EXPECT_EQ(pages.errors, "");
}

TEST_F(Installed, SystemdAcceptsTheUnits) {
  if (!is_installed("systemd-analyze")) GTEST_SKIP() << "systemd is not installed";
  const auto verified = in_prefix(
      "cd lib/systemd/system; sed -i \"s|^ExecStart=|&$OLDPWD/bin/|\" *; systemd-analyze verify --man=no "
      "./*");
  EXPECT_THAT(verified, Exits(0, ""));
  EXPECT_THAT(verified.errors, Not(HasSubstr("tutti-")));
}

}  // namespace
}  // namespace tutti::test
