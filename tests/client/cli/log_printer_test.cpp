#include "client/cli/log_printer.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

namespace tutti::cli {
namespace {

class PrintedLogs : public testing::Test {
 protected:
  ~PrintedLogs() override {
    std::fclose(stream);
    std::free(text);
  }

  std::string shown() {
    std::fflush(stream);
    return {text, size};
  }

  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* stream = ::open_memstream(&text, &size);
  const LogPrinter::Moment now{};
};

TEST_F(PrintedLogs, ALineThatComesInPiecesStaysWhole) {
  LogPrinter printer(stream, {.labels = true});
  printer.print("a", "one\ntw");
  printer.show_progress(now);
  printer.print("b", "other\n");
  printer.print("a", "o\nlast");
  printer.finish("a");
  EXPECT_EQ(shown(), "a: one\nb: other\na: two\na: last\n");
}

TEST_F(PrintedLogs, AProgressBarShowsAtOnceAndKeepsItsLabelOnATerminal) {
  LogPrinter printer(stream, {.labels = true, .terminal = true});
  printer.print("a", "1%\r2%\r");
  printer.show_progress(now);
  EXPECT_EQ(shown(), "a: 1%\ra: 2%\r");
  printer.print("a", "3%");
  printer.show_progress(now);
  printer.print("b", "\x1b[2J\r\n");
  EXPECT_EQ(shown(), "a: 1%\ra: 2%\ra: 3%\nb: \\x1b[2J\r\n");
}

TEST_F(PrintedLogs, ARowOfDotsShowsAfterASecond) {
  LogPrinter printer(stream, {.labels = true});
  printer.print("a", "..");
  printer.show_progress(now);
  EXPECT_EQ(shown(), "");
  printer.show_progress(now + std::chrono::seconds{1});
  EXPECT_EQ(shown(), "a: ..");
  printer.finish("a");
  EXPECT_EQ(shown(), "a: ..\n");
}

}  // namespace
}  // namespace tutti::cli
