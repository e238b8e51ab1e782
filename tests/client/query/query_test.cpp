#include "client/query/query.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "client/query/query_handler.hpp"
#include "core/formats/cluster_source.hpp"
#include "core/formats/json.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view ok = R"({"status":"ok"})";

std::string nodes_for(int count, std::int64_t duration) {
  return fmt::format(R"("jobspec":{{"resources":[{{"type":"node","count":{},"exclusive":true}}],)"
                     R"("attributes":{{"system":{{"duration":{}}}}}}})",
                     count, duration);
}

class Query : public testing::Test {
 protected:
  std::string ask(std::string_view op, std::string_view members) {
    return handler_.answer(fmt::format(R"({{"op":"{}",{}}})", op, members));
  }

 private:
  QueryHandler handler_{load_cluster("2x4", "node"), MatchPolicy::low};
};

TEST(QueryLines, AFenceOrACommentIsNamed) {
  QueryHandler handler(load_cluster("2x4", "node"), MatchPolicy::low);
  EXPECT_THAT(handler.answer("```json"), HasSubstr("Markdown code fence"));
  EXPECT_THAT(handler.answer("// first"), HasSubstr("starts a comment"));
  EXPECT_THAT(handler.answer(R"({"op": "describe"} /* all */)"), HasSubstr("starts a comment"));
}

TEST(QueryBudget, ARequestThatRunsOutIsNotExactAndBooksNothing) {
  QueryHandler handler(load_cluster("2x4", "node"), MatchPolicy::low, 10);
  const auto ask = [&](std::string_view op) {
    return handler.answer(fmt::format(R"({{"op":"{}","id":"a",{}}})", op, nodes_for(1, 60)));
  };
  for (const auto* op : {"allocate", "windows", "satisfiability"}) {
    EXPECT_EQ(load_json(ask(op), "").at("exact").text, "false") << op;
  }
  EXPECT_THAT(ask("cancel"), HasSubstr("nothing is booked"));
}

TEST_F(Query, AllocatesReservesAndCancels) {
  EXPECT_EQ(ask("allocate", R"("id":"a",)" + nodes_for(1, 60)),
            R"({"status":"allocated","start":0,"end":60,"hosts":"node0"})");
  EXPECT_EQ(
      ask("allocate", R"("id":"b",)" + nodes_for(2, 60)),
      R"({"status":"busy","reason":"needs 2 nodes, and 1 is free","resource":"node","wanted":2,"available":1})");
  EXPECT_EQ(ask("allocate_orelse_reserve", R"("id":"b",)" + nodes_for(2, 0)),
            R"({"status":"reserved","start":60,"end":null,"hosts":"node[0-1]"})");
  EXPECT_THAT(ask("without_allocating_future", nodes_for(1, 61)), StartsWith(R"({"status":"busy")"));
  EXPECT_EQ(ask("cancel", R"("id":"b")"), ok);
  EXPECT_THAT(ask("without_allocating", nodes_for(1, 61)), HasSubstr(R"("hosts":"node1")"));
}

TEST_F(Query, ListsWindows) {
  EXPECT_EQ(ask("book", R"("id":"a","hosts":"node1","start":50,"end":100)"), ok);
  EXPECT_EQ(ask("book", R"("id":"b","hosts":"node[0-1]","start":99,"end":200)"), R"({"status":"busy"})");
  EXPECT_EQ(ask("windows", nodes_for(2, 10)),
            R"({"status":"matched","earliest":{"start":0,"end":50},"longest":{"start":100,"end":null},)"
            R"("windows":[{"start":0,"end":50},{"start":100,"end":null}]})");
  EXPECT_THAT(ask("windows", R"("at":45,"until":105,)" + nodes_for(2, 10)),
              StartsWith(R"({"status":"busy")"));
}

TEST_F(Query, ADownNodeMakesARequestBusyNotUnsatisfiable) {
  EXPECT_EQ(ask("down", R"("hosts":"node[0-1]")"), ok);
  EXPECT_EQ(ask("down", R"("hosts":"node1")"), ok);
  EXPECT_EQ(ask("up", R"("hosts":"node1")"), ok);
  EXPECT_THAT(ask("without_allocating", nodes_for(1, 10)), HasSubstr(R"("hosts":"node1")"));
  EXPECT_THAT(ask("without_allocating_future", nodes_for(2, 10)), StartsWith(R"({"status":"busy")"));
  EXPECT_EQ(ask("satisfiability", nodes_for(2, 10)), R"({"status":"satisfiable"})");
  for (const auto* op : {"satisfiability", "windows", "without_allocating"}) {
    EXPECT_THAT(ask(op, nodes_for(3, 10)),
                StartsWith(R"({"status":"unsatisfiable","reason":"needs 3 nodes, and 2 exist")"));
  }
}

TEST_F(Query, ReadsAJobspecFileAndWritesR) {
  const ScratchFolder folder;
  const auto path = folder.path() / "job.yaml";
  std::ofstream(path) << "resources: [{type: slot, count: 2, with: [{type: core, count: 3}]}]";
  EXPECT_THAT(
      ask("without_allocating", R"("at":5,"R":true,"jobspec":)" + json_string(path.string())),
      HasSubstr(R"("R":{"version":1,"execution":{"R_lite":[{"rank":"0-1","children":{"core":"0-2"}}],)"
                R"("nodelist":["node[0-1]"],"starttime":5,"expiration":0}})"));
}

TEST_F(Query, ABadRequestChangesNothing) {
  ask("book", R"("id":"taken","hosts":"node0","start":500,"end":600)");
  const std::vector<std::pair<std::string, std::string>> bad{
      {"allocate", R"("id":"a",)" + nodes_for(1, -5)},
      {"allocate", R"("id":"a",)" + nodes_for(0, 5)},
      {"allocate", R"("id":"a","at":9223372036854775807,)" + nodes_for(1, 5)},
      {"allocate", R"("id":"a","R":"perhaps",)" + nodes_for(1, 5)},
      {"allocate", R"("id":"taken",)" + nodes_for(1, 5)},
      {"allocate", nodes_for(1, 5)},
      {"alocate", R"("id":"a")"},
      {"book", R"("id":"a","hosts":"node0","start":5,"end":5)"},
      {"book", R"("id":"a","hosts":"node[0-2]","start":0,"end":5)"},
      {"down", R"("hosts":"node[0-99999999999]")"},
      {"cancel", R"("id":"a")"},
      {"describe", "oops"},
  };
  for (const auto& [op, members] : bad)
    EXPECT_THAT(ask(op, members), StartsWith(R"({"status":"error","error":")")) << members;
  EXPECT_THAT(ask("allocate", R"("id":"a",)" + nodes_for(2, 500)), StartsWith(R"({"status":"allocated")"));
}

TEST(QueryLines, EachRequestGetsOneLine) {
  std::istringstream in("\xEF\xBB\xBF{\"op\":\"describe\"}\r\n\n" + std::string(5 << 20, 'x') +
                        "\n[]\n{\"op\":\"describe\"}");
  std::ostringstream out;
  serve_queries(load_cluster("2x4x1", "node"), MatchPolicy::tight, in, out);
  const std::string described = R"({"status":"ok","nodes":2,"cores":8,"gpus":2,"hosts":"node[0-1]"})";
  std::vector<std::string> lines;
  std::istringstream answers(out.str());
  for (std::string line; std::getline(answers, line);) lines.push_back(line);
  EXPECT_THAT(lines,
              testing::ElementsAre(described, HasSubstr("4 MiB"), HasSubstr("a JSON object"), described));
}

}  // namespace
}  // namespace tutti
