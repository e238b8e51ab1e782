#include "core/command/command.hpp"

#include <gmock/gmock.h>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

Command copy_command() {
  return {.name = "copy",
          .operands = "FROM [TO]",
          .options = {{"mode", "MODE", "how", 'm'}, {"force", "", "anyway", 'f'}},
          .run = [](const Arguments&) { return ExitStatus::done; }};
}

TEST(CommandLine, TakesOptionsAnywhereAndInAnySpelling) {
  const auto arguments =
      parse_arguments(copy_command(), Words{"a", "--mode=1", "-fm2", "b", "--mode", "3", "--", "-c"});
  EXPECT_THAT(arguments.texts("mode"), ElementsAre("1", "2", "3"));
  EXPECT_TRUE(arguments.has("force"));
  EXPECT_THAT(arguments.operands, ElementsAre("a", "b", "-c"));
}

TEST(CommandLine, CanLeaveTheRestToAnotherProgram) {
  auto command = copy_command();
  command.options_first = true;
  EXPECT_THAT(parse_arguments(command, Words{"-f", "ls", "-m"}).operands, ElementsAre("ls", "-m"));
}

TEST(CommandLine, NamesWhatIsWrong) {
  const auto error_of = [](const Words& words) {
    return test::input_error_of([&] { dispatch(copy_command(), words); });
  };
  EXPECT_THAT(error_of({}), HasSubstr("FROM is missing"));
  EXPECT_THAT(error_of({"a", "b", "c"}), HasSubstr("unexpected argument 'c'"));
  EXPECT_THAT(error_of({"a", "--froce"}), HasSubstr("did you mean --force"));
  EXPECT_THAT(error_of({"a", "-x"}), HasSubstr("'-x'"));
  EXPECT_THAT(error_of({"a", "-m"}), HasSubstr("needs a value"));
  EXPECT_THAT(error_of({"a", "--force=1"}), HasSubstr("takes no value"));
}

TEST(CommandLine, TakesAnAliasOrAUniqueStartAndRemembersWhichWasTyped) {
  auto command = copy_command();
  command.options.push_back({"workdir", "DIR", "where", 'D', "chdir"});
  command.options.push_back({"model", "NAME", "which"});
  const auto spelling_of = [&](const std::string& word) {
    const auto arguments = parse_arguments(command, Words{word, "/tmp"});
    EXPECT_EQ(arguments.text("workdir"), "/tmp");
    return arguments.spelling("workdir");
  };
  EXPECT_EQ(spelling_of("-D"), "-D");
  EXPECT_EQ(spelling_of("--chdir"), "--chdir");
  EXPECT_EQ(spelling_of("--work"), "--workdir");
  EXPECT_EQ(test::input_error_of([&] { parse_arguments(command, Words{"--mod=1"}); }),
            "'--mod' could be --mode or --model");
}

}  // namespace
}  // namespace tutti
