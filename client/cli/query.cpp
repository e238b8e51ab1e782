// `tutti query`: the command line of client/query.
#include "client/query/query.hpp"

#include <unistd.h>
#include <iostream>
#include <sstream>

#include "client/cli/commands.hpp"
#include "core/command/json_output.hpp"
#include "core/formats/cluster_source.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti::cli {
namespace {

// Gathers the answers for a terminal, and prints them at each flush.
class TerminalAnswers : public std::stringbuf {
  int sync() override {
    print_json_text(str());
    str("");
    return std::fflush(stdout);
  }
};

ExitStatus run_query(const Arguments& arguments) {
  const auto policy = arguments.parsed("policy", parse_word<MatchPolicy>).value_or(MatchPolicy::tight);
  auto graph = load_cluster(arguments.operands.front(), "node");
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  TerminalAnswers terminal;
  std::ostream answers(isatty(STDOUT_FILENO) != 0 ? &terminal : std::cout.rdbuf());
  serve_queries(std::move(graph), policy, std::cin, answers);
  if (!answers) throw CommandError(ExitStatus::refused, "cannot write the answers");
  return ExitStatus::done;
}

}  // namespace

Command query_command() {
  return {.name = "tutti query",
          .operands = "SOURCE",
          .summary = "Match Flux jobspecs against a cluster, with no daemon",
          .details =
              "SOURCE is NODESxCORES[xGPUS], or a file: Flux R, JGF, Flux TOML or slurm.conf.\n"
              "Reads one JSON request a line and answers each with one line. Time starts at 0.\n"
              "A request's \"op\" is one of:\n"
              "  without_allocating, without_allocating_future   jobspec, at, R\n"
              "  allocate, allocate_orelse_reserve               id, jobspec, at, R\n"
              "  windows                                         jobspec, at, until\n"
              "  satisfiability                                  jobspec\n"
              "  book                                            id, hosts, start, end\n"
              "  cancel                                          id\n"
              "  down, up                                        hosts\n"
              "  describe",
          .options = {{"policy", "low|tight",
                       "take the lowest free resources, or (default) leave the smallest gaps"},
                      {"json", "", "changes nothing: the answers are always JSON"}},
          .example = R"(echo '{"op": "windows", "jobspec": "job.yaml"}' | tutti query 16x32)",
          .run = run_query};
}

}  // namespace tutti::cli
