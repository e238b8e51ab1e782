#include "core/process/child_process.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <csignal>

#include "core/process/process_table.hpp"

namespace tutti {
namespace {

const WaitLimit ample{Seconds{60}};

Invocation shell(const std::string& text) { return {{"sh", "-c", text}, {{"PATH", "/usr/bin:/bin"}}}; }

TEST(ChildProcess, GivesItsOutputErrorsAndExitCode) {
  const std::string input(1 << 20, 'x');
  const ProcessResult result = ChildProcess(shell("cat; echo why >&2; exit 3")).finish(input, ample);
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.output, input);
  EXPECT_EQ(result.errors, "why\n");
  EXPECT_EQ(ChildProcess(shell("kill -KILL $$")).finish("", ample).exit_code, 128 + SIGKILL);
}

TEST(ChildProcess, GetsItsWordsAsTheyAreAndNothingElseOfOurs) {
  EXPECT_EQ(ChildProcess({{"/bin/echo", "$HOME; `x` *"}}).finish("", ample).output, "$HOME; `x` *\n");
  EXPECT_EQ(ChildProcess({{"/usr/bin/env"}, {{"ONLY", "this"}}}).finish("", ample).output, "ONLY=this\n");
  const Descriptor inheritable(::open("/dev/null", O_RDONLY));
  EXPECT_EQ(ChildProcess(shell("ls /proc/$$/fd; true")).finish("", ample).output, "0\n1\n2\n");
}

TEST(ChildProcess, HasNoExitCodeAfterATimeOutOrAStop) {
  EXPECT_EQ(ChildProcess(shell("sleep 600")).finish("", {Millis{50}}).exit_code, std::nullopt);
  const std::stop_source source;
  source.request_stop();
  EXPECT_EQ(ChildProcess(shell("sleep 600")).finish("", {Seconds{600}, source.get_token()}).exit_code,
            std::nullopt);
}

TEST(ChildProcess, AnswersLineByLine) {
  ChildProcess child(shell("read a; echo 1$a; read b; echo 2$b"));
  EXPECT_EQ(child.ask("x", ample), "1x");
  EXPECT_EQ(child.ask("y", ample), "2y");
  EXPECT_EQ(child.ask("z", ample), std::nullopt);
}

TEST(ChildProcess, SaysWhyItCouldNotStart) {
  EXPECT_THAT([] { ChildProcess({{"no-such-program"}}); },
              testing::ThrowsMessage<std::system_error>(
                  testing::StartsWith("cannot run no-such-program: No such file")));
}

TEST(ProcessTable, FindsDescendantsAtAnyDepth) {
  const std::vector<ProcessEntry> table{{9, 7}, {7, 5}, {6, 1}, {5, 1}, {8, 5}};
  EXPECT_THAT(descendants_of(std::array{5}, table), testing::UnorderedElementsAre(7, 8, 9));
  EXPECT_EQ(std::ranges::count(list_processes(), ::getpid(), &ProcessEntry::pid), 1);
  EXPECT_EQ(user_of(::getpid()), ::getuid());
}

}  // namespace
}  // namespace tutti
