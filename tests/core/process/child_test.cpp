#include "core/process/child.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <csignal>

#include "core/process/process_table.hpp"

namespace tutti {
namespace {

const Patience ample{Seconds{60}};

Invocation shell(const std::string& text) { return {{"sh", "-c", text}, {{"PATH", "/usr/bin:/bin"}}}; }

TEST(Child, GivesItsOutputErrorsAndExitCode) {
  const std::string input(1 << 20, 'x');
  const Finished finished = Child(shell("cat; echo why >&2; exit 3")).finish(input, ample);
  EXPECT_EQ(finished.exit_code, 3);
  EXPECT_EQ(finished.output, input);
  EXPECT_EQ(finished.errors, "why\n");
  EXPECT_EQ(Child(shell("kill -KILL $$")).finish("", ample).exit_code, 128 + SIGKILL);
}

TEST(Child, GetsItsWordsAsTheyAreAndNothingElseOfOurs) {
  EXPECT_EQ(Child({{"/bin/echo", "$HOME; `x` *"}}).finish("", ample).output, "$HOME; `x` *\n");
  EXPECT_EQ(Child({{"/usr/bin/env"}, {{"ONLY", "this"}}}).finish("", ample).output, "ONLY=this\n");
  const Descriptor inheritable(::open("/dev/null", O_RDONLY));
  EXPECT_EQ(Child(shell("ls /proc/$$/fd; true")).finish("", ample).output, "0\n1\n2\n");
}

TEST(Child, HasNoExitCodeAfterATimeOutOrAStop) {
  EXPECT_EQ(Child(shell("sleep 600")).finish("", {Millis{50}}).exit_code, std::nullopt);
  const std::stop_source source;
  source.request_stop();
  EXPECT_EQ(Child(shell("sleep 600")).finish("", {Seconds{600}, source.get_token()}).exit_code, std::nullopt);
}

TEST(Child, AnswersLineByLine) {
  Child child(shell("read a; echo 1$a; read b; echo 2$b"));
  EXPECT_EQ(child.ask("x", ample), "1x");
  EXPECT_EQ(child.ask("y", ample), "2y");
  EXPECT_EQ(child.ask("z", ample), std::nullopt);
}

TEST(Child, SaysWhyItCouldNotStart) {
  EXPECT_THAT([] { Child({{"no-such-program"}}); },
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
