// A job's files, with the real programs.
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "tests/system/system_test.hpp"

#include "core/model/text.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;

std::string job_with(const std::string& keys, const std::string& command, const std::string& more = "") {
  return fmt::format("duration: 1m\n{}\nparts:\n- {{name: a, cluster: alpha, cores: 1, {}, command: {}}}\n",
                     more, keys, json_string(command));
}

std::string noise(std::size_t size) {
  std::mt19937_64 random(size);
  std::vector<std::uint64_t> words(size / 8);
  std::ranges::generate(words, random);
  return {reinterpret_cast<const char*>(words.data()), size};
}

std::uintmax_t bytes_below(const fs::path& folder) {
  std::uintmax_t sum = 0;
  std::error_code changed;
  for (const auto& entry : fs::recursive_directory_iterator(folder, changed)) {
    if (const auto size = entry.file_size(changed); !changed) sum += size;
  }
  return sum;
}

TEST(Files, TheReadmesExampleWorksAsWritten) {
  if (!is_installed("c++")) GTEST_SKIP() << "c++ is not installed";
  TestFederation federation;
  fs::create_directory_symlink(source_path("config"), federation.folder() / "config");
  const std::string readme = read_up_to(open_file(source_path("README.md"), 0).get(), 1 << 20);
  const auto ran = execute({"sh", "-ec", fenced_blocks_in(readme, "sh").at(1)},
                           {{"TUTTI_CONFIG", federation.folder() / "users/alice.toml"}}, federation.folder());
  EXPECT_THAT(ran, Exits(0, ""));
  EXPECT_EQ(federation.read("tutti-1/hot/temperature.txt"), "50\n");
  EXPECT_EQ(federation.read("tutti-1/cold/temperature.txt"), "50\n");
  std::ifstream example(source_path("config/examples/coupled.yaml"));
  EXPECT_THAT(std::string(std::istreambuf_iterator(example), {}),
              HasSubstr(fenced_blocks_in(readme, "yaml").at(0)));
}

TEST(Files, OutputsOfAFailedPartAreKeptAndOnlyItsOwnerGetsThem) {
  TestFederation federation;
  federation.write("secret", "not the job's");
  const auto job = federation.submit(job_with(
      "outputs: ['out/*.txt', never]",
      "mkdir out; echo $TUTTI_WORKDIR > out/where.txt; ln -s ../../../../../secret out/leak.txt; exit 3"));
  federation.await_state(job, "failed");
  EXPECT_THAT(federation.tutti({"fetch", job}, "bob"), Exits(1, "only the owner"));
  EXPECT_THAT(federation.tutti({"fetch", job, "b"}), Exits(1, "has no part 'b'"));
  EXPECT_THAT(federation.tutti({"fetch", job, "--to", "got"}, "admin"),
              Exits(0, "nothing matched 'never'; links that lead out"));
  EXPECT_THAT(federation.read("got/a/out/where.txt"), HasSubstr("scratch/alpha/"));
  EXPECT_FALSE(exists(symlink_status(federation.folder() / "got/a/out/leak.txt")));
}

TEST(Files, AreStoredOnceAndPassFromJobToJob) {
  TestFederation federation;
  federation.write("data", noise(4'000'000));
  const auto first =
      federation.submit(job_with("inputs: [data], outputs: [made]", "mkdir made; cp data made/copy"));
  const auto second = federation.submit(job_with(
      fmt::format("inputs: [{{job: {}, part: a}}, {{from: data, to: in/data}}], outputs: [same]", first),
      "cmp in/data made/copy && touch same"));
  federation.await_state(second, "completed");
  EXPECT_LT(bytes_below(federation.folder() / "state/broker/files"), 4'100'000);
  federation.until("the folders to be removed",
                   [&] { return bytes_below(federation.folder() / "scratch") < 4'100'000; });
}

TEST(Files, OutputsOfSeveralPartsCanBeKeptApart) {
  TestFederation federation;
  const auto first = federation.ok(
      {"submit", "--output-files", "./out", federation.job_file(pair_job("echo $TUTTI_PART > out"))});
  const auto second = federation.submit(
      job_with(fmt::format("inputs: [{{job: {}, to: old}}]", trimmed(first)), "cat old/a/out old/b/out"));
  federation.await_state(second, "completed");
  EXPECT_EQ(federation.ok({"logs", second, "a"}), "a\nb\n");
}

TEST(Files, OneThatIsDamagedOnTheBrokerIsNamedAndCanBeSentAgain) {
  TestFederation federation;
  federation.write("data", noise(1'000'000));
  const auto held = federation.submit(job_with("inputs: [data]", "true", "priority: 0"));
  for (const auto& object :
       fs::directory_iterator(federation.folder() / "state/broker/files/v1/alice/objects")) {
    if (object.file_size() == 1'000'000) std::fstream(object.path()) << "damage";
  }
  federation.ok({"priority", held, "16"});
  EXPECT_THAT(federation.await_state(held, "failed").at("reason").text,
              HasSubstr("data: the broker no longer has"));
  federation.await_state(federation.submit(job_with("inputs: [data]", "true")), "completed");
}

TEST(Files, ADamagedListOfOutputsHoldsUpNothingElse) {
  TestFederation federation;
  const std::string job = job_with("outputs: [out]", "echo 1 > out");
  federation.await_state(federation.submit(job), "completed");
  const std::string store = "state/broker/files/v1/alice/";
  federation.write(store + "objects/" + federation.read(store + "jobs/1/1.a.outputs"), "damage");
  EXPECT_THAT(federation.tutti({"fetch", "1"}), Exits(1, "a: the broker no longer has"));
  federation.ok({"files", "--prune"});
  federation.await_state(federation.submit(job), "completed");
  EXPECT_THAT(federation.ok({"fetch", "2"}), HasSubstr("1 file"));
}

TEST(Files, ACachedDownloadThatAJobHasChangedIsFetchedAgain) {
  TestFederation federation(
      {.agent_settings = {{"alpha", "url-command = ['sh', '-c', 'printf abc > $1', '{from}', '{to}']"}}});
  const std::string job = job_with(
      "inputs: [{from: 'demo://x/in', sha256: "
      "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad}]",
      "cat in; chmod u+w in; echo more >> in");
  for (int time = 0; time < 2; ++time) {
    const auto id = federation.submit(job);
    federation.await_state(id, "completed");
    EXPECT_EQ(federation.ok({"logs", id, "a"}), "abc");
  }
}

TEST(Files, HereSendsTheFolderLessWhatIsIgnored) {
  TestFederation federation;
  federation.write("work/.gitignore", "*.o");
  federation.write("work/main.o", "");
  federation.write("work/main.c", "");
  const auto ran = execute({"tutti", "run", "-t", "1", "--here", "--output-files", "list", "ls | tee list"},
                           {{"TUTTI_CONFIG", federation.folder() / "users/alice.toml"}}, federation.work());
  EXPECT_THAT(ran.output, AllOf(HasSubstr("main.c"), Not(HasSubstr("main.o"))));
  federation.ok({"fetch", "1"});
  EXPECT_THAT(federation.read("tutti-1/part0/list"), HasSubstr("main.c"));
}

TEST(Files, ABadInputIsNamedBeforeAnythingIsSubmitted) {
  TestFederation federation({.start = false});
  fs::create_symlink("/etc/passwd", federation.folder() / "link");
  const auto submit = [&](const std::string& input) {
    return federation.tutti({"submit", federation.job_file(job_with("inputs: [" + input + "]", "true"))});
  };
  EXPECT_THAT(submit("absent"), Exits(2, "part a: input 'absent': there is no such file"));
  EXPECT_THAT(submit("link"), Exits(2, "leads out of the folder"));
  ::mkfifo((federation.folder() / "pipe").c_str(), 0600);
  EXPECT_THAT(submit("pipe"), Exits(2, "neither a file nor a folder"));
  EXPECT_THAT(federation.tutti({"run", "-t", "1", "--here", "-D", ".", "true"}),
              Exits(2, "would write its copy over"));
  EXPECT_THAT(submit("'ftp://me:secret@host'"), Exits(2, "say where this goes"));
  EXPECT_THAT(submit("../up"), Exits(2, ".yaml:4: the input '../up' is not below"));
  EXPECT_THAT(submit("{from: 'https://example.org/x', to: ../x}"), Exits(2, "must lie below"));
}

TEST(Files, AUrlIsFetchedAtTheSiteAndOneThatFailsStopsEveryPart) {
  if (!is_installed("rclone")) GTEST_SKIP() << "rclone is not installed";
  TestFederation federation;
  federation.write("work/data.nc", "bathymetry");
  const std::string address = fmt::format("127.0.0.1:{}", free_loopback_port());
  const BackgroundProcess server({"rclone", "serve", "http", "--addr", address, federation.work()},
                                 test_environment(), federation.folder() / "rclone.log");
  federation.until("the server", [&] { return execute({"curl", "-s", address}).exit_code == 0; });
  const auto with_url = [&](const std::string& rest) {
    return federation.submit(
        job_with(fmt::format("inputs: [{{to: in/depth, from: 'http://{}/{}}}]", address, rest),
                 "cat in/depth") +
        "- {name: b, cluster: beta, cores: 1, command: echo ran}");
  };
  const auto good = with_url("data.nc'");
  const auto absent = with_url("absent?signature=hush'");
  const auto wrong = with_url("data.nc', sha256: '" + std::string(64, '0') + "'");
  federation.await_state(good, "completed");
  EXPECT_EQ(federation.ok({"logs", good, "a"}), "bathymetry");
  EXPECT_THAT(federation.await_state(absent, "failed").at("reason").text,
              AllOf(HasSubstr("in/depth: rclone exited"), Not(HasSubstr("hush"))));
  EXPECT_THAT(federation.await_state(wrong, "failed").at("reason").text, HasSubstr("its sha256 is"));
  EXPECT_EQ(federation.ok({"logs", absent}), "");
}

TEST(Files, AQuotaRefusesEarlyAndRoomCanBeMade) {
  TestFederation federation({.policy = "[files]\nquota = '3M'\n[files.quotas]\nbob = '1M'"});
  federation.write("data", noise(2'000'000));
  const auto sender = federation.job_file(job_with("inputs: [data]", "true"));
  EXPECT_THAT(federation.tutti({"submit", sender}, "bob"), Exits(1, "your quota on the broker is 1.0 MiB"));
  federation.ok({"submit", "--wait", sender});

  const auto maker = federation.job_file(job_with("outputs: [big]", "head -c 2000000 /dev/urandom > big"));
  EXPECT_THAT(federation.tutti({"submit", "--wait", maker}), Exits(1, "would pass your quota"));
  federation.ok({"files", "--prune"});
  federation.ok({"submit", "--wait", maker});
  EXPECT_THAT(federation.tutti({"submit", sender}), Exits(1, "make room with `tutti files`"));
  EXPECT_THAT(federation.ok({"files", "--remove", "3"}), HasSubstr("0 B of your 3.0 MiB"));
}

TEST(Files, ExpireUnlessAJobStillNeedsThem) {
  TestFederation federation({.policy = "[files]\nretention = '2s'"});
  federation.write("data", "waits");
  const auto waiting = federation.submit(job_with("inputs: [data]", "cat data", "priority: 0"));
  const auto done = federation.submit(job_with("outputs: [out]", "date > out"));
  federation.await_state(done, "completed");
  federation.until("the outputs to expire", [&] { return federation.tutti({"fetch", done}).exit_code == 1; });
  federation.ok({"priority", waiting, "16"});
  federation.await_state(waiting, "completed");
}

TEST(Files, TransfersGoOnWhicheverDaemonIsKilled) {
  TestFederation federation({.pause = Millis{1}});
  federation.write("data", noise(96'000'000));
  const auto submit = federation.in_background(
      {"submit", federation.job_file(job_with("inputs: [data], outputs: [more]", "cat data data > more"))},
      "submit.log");
  const auto kill_after = [&](const std::string& folder, std::uintmax_t bytes, const std::string& daemon) {
    federation.until(
        "bytes in " + folder, [&] { return bytes_below(federation.folder() / folder) > bytes; }, Seconds{90});
    federation.kill(daemon);
    federation.launch(daemon);
  };
  kill_after("state/broker/files", 10'000'000, "broker");
  kill_after("scratch", 10'000'000, "alpha");
  kill_after("scratch", 50'000'000, "broker");
  kill_after("state/broker/files", 110'000'000, "alpha");
  kill_after("state/broker/files", 200'000'000, "broker");
  federation.await_state("1", "completed", Seconds{90});
  federation.ok({"fetch", "1"});
  EXPECT_THAT(execute({"sh", "-c", "cat data data | cmp - tutti-1/a/more"}, {}, federation.folder()),
              Exits(0, ""));
}

TEST(Files, AMissingWorkdirFailsTheJobBeforeAnyPartRunsUnlessAnEarlierStageMakesIt) {
  TestFederation federation;
  const auto pair = [&](const std::string& keys, const std::string& command) {
    return federation.submit(
        job_with(fmt::format("workdir: '{}/made', {}", federation.work(), keys), "pwd") +
        fmt::format("- {{name: b, cluster: beta, cores: 1, workdir: '{}', command: '{}'}}", federation.work(),
                    command));
  };
  const auto missing = pair("offset: 0s", "touch ran");
  EXPECT_THAT(federation.await_state(missing, "failed").at("reason").text,
              HasSubstr("cannot enter its workdir"));
  EXPECT_FALSE(exists(federation.folder() / "work/ran"));
  federation.await_state(pair("offset: 3s", "sleep 2; mkdir made"), "completed");
}

TEST(Files, DoctorNoticesAMissingUrlCommand) {
  TestFederation federation({.agent_settings = {{"alpha", "url-command = ['absent', '{from}', '{to}']"}}});
  EXPECT_THAT(federation.tutti({"doctor", federation.folder() / "agents/alpha.toml"}).output,
              HasSubstr("absent is not on PATH"));
}

TEST(Files, AreReadAndWrittenWithTheUsersRightsOnly) {
  if (::geteuid() != 0) GTEST_SKIP() << "mapping users needs root";
  TestFederation federation({.mapped = {"alpha"}});
  federation.write("data", "in");
  fs::permissions(federation.write("work/private", "root's"), fs::perms::owner_read);
  const auto own = federation.submit(job_with("inputs: [data]", "stat -c %U . data"));
  federation.await_state(own, "completed");
  EXPECT_EQ(federation.ok({"logs", own, "a"}), fmt::format("{0}\n{0}\n", ordinary_account));

  const auto reads = federation.submit(
      job_with(fmt::format("workdir: '{}', outputs: [private, open]", federation.work()), "touch open"));
  EXPECT_THAT(federation.await_state(reads, "failed").at("reason").text,
              HasSubstr("'private' cannot be read"));
  EXPECT_THAT(federation.ok({"fetch", reads}), HasSubstr("1 file"));
  const auto writes = federation.submit(
      job_with(fmt::format("workdir: '{}/agents', inputs: [data]", federation.folder().string()), "true"));
  EXPECT_THAT(federation.await_state(writes, "failed").at("reason").text,
              HasSubstr("data: Permission denied"));
}

}  // namespace
}  // namespace tutti::test
