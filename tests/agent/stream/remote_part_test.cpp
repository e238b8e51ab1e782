// How the reports of a shepherd on each node become one part's notes, also across a restart of the agent.
#include "agent/backends/stream/remote_part.hpp"

#include <gmock/gmock.h>

#include "agent/backends/stream/stream_channel.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/formats/file.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::agent {
namespace {

class RemoteNodes : public testing::Test {
 protected:
  void create(bool per_node) {
    spec.copies = per_node ? 1 : 0;
    spec.log = spool.make_log(id.key.job, "a", account);
    folder.create(spec, account);
    part.emplace(folder, spec, 2);
  }

  void give_go() {
    folder.write(PartControl{StartSignal{}}, account);
    part->read_folder();
  }

  void report(std::int64_t index, const std::function<void(NodeReport&)>& change) {
    change(reports.at(index));
    part->take_report(node(index), reports.at(index));
  }

  void start_both() {
    give_go();
    for (const std::int64_t index : {0, 1}) {
      report(index, [](NodeReport& own) { own.wants_claim = true; });
      report(index, [](NodeReport& own) { own.start.emplace(); });
    }
  }

  void end(std::int64_t index, const Outcome& outcome) {
    report(index, [&](NodeReport& own) { own.outcome = outcome; });
  }

  static stream::ToAgent node(std::int64_t index, const std::string& shepherd = "first") {
    return {.node = index, .nodes = 2, .shepherd = shepherd};
  }

  ScratchFolder scratch;
  Spool spool{scratch.path() / "spool"};
  PartId id{{JobId{1}, Attempt{1}}};
  Account account = own_account_named("alice");
  PartFolder folder = spool.folder(id);
  LaunchSpec spec;
  std::optional<RemotePart> part;
  std::array<NodeReport, 2> reports{{{"10.0.0.1"}, {"10.0.0.2"}}};
};

TEST_F(RemoteNodes, APartIsReadyOnlyWhileEveryNodeIs) {
  create(false);
  const auto wake = std::make_shared<const Pipe>();
  part->watch(node(1), wake);
  report(0, [](NodeReport& own) { own.is_ready = true; });
  EXPECT_FALSE(folder.read<ReadyNote>());
  report(1, [](NodeReport& own) { own.is_ready = true; });
  EXPECT_TRUE(folder.read<ReadyNote>());
  part->lose(node(1), *wake);
  EXPECT_FALSE(folder.read<ReadyNote>());
}

TEST_F(RemoteNodes, APartIsNotReadyForANewAgentUntilItsNodesAreBack) {
  create(false);
  for (const std::int64_t index : {0, 1}) report(index, [](NodeReport& own) { own.is_ready = true; });
  const LedgerSettings settings;
  NodeServer(spool, settings).retract_stale_ready_notes();
  EXPECT_FALSE(folder.read<ReadyNote>());
}

TEST_F(RemoteNodes, EachNodesCommandRunsOnceEvenAcrossARestartAndItsLogIsNotRepeated) {
  create(true);
  report(0, [](NodeReport& own) { own.wants_claim = true; });
  EXPECT_EQ(part->directions_for(node(0)).has_claim, std::nullopt);
  start_both();
  EXPECT_EQ(part->directions_for(node(0)).control.start_signal->variables.at("TUTTI_NODE_ADDRESSES"),
            "10.0.0.1,10.0.0.2");
  part->add_to_log(node(0), "one\n");

  part.emplace(folder, spec, 2);
  part->take_report(node(0, "second"), {.wants_claim = true, .outcome = Outcome{}});
  EXPECT_EQ(part->directions_for(node(0, "second")).has_claim, false);
  EXPECT_EQ(part->directions_for(node(0)).has_claim, true);
  EXPECT_FALSE(part->directions_for(node(1)).decided_outcome);
  EXPECT_EQ(part->log_length(node(0)), 4);
  part->add_to_log(node(1), "two\n");
  EXPECT_EQ(read_file(spool.logs() / "1.a.log", mebibyte), "one\ntwo\n");
}

TEST_F(RemoteNodes, NoNodeRunsAPartThatTheAgentHasWithdrawn) {
  create(false);
  give_go();
  ASSERT_TRUE(folder.claim(RunClaim::withdrawn));
  report(0, [](NodeReport& own) { own.wants_claim = true; });
  EXPECT_EQ(part->directions_for(node(0)).has_claim, false);
}

TEST_F(RemoteNodes, TheFirstFailureDecidesAndThePartEndsWithItsLastNode) {
  create(true);
  start_both();
  end(1, {Ending::exited, 3});
  EXPECT_EQ(part->directions_for(node(0)).decided_outcome, (Outcome{Ending::exited, 3}));
  EXPECT_FALSE(folder.read<Outcome>());
  end(0, {Ending::exited, 143});
  EXPECT_EQ(folder.read<Outcome>(), (Outcome{Ending::exited, 3}));
}

TEST_F(RemoteNodes, ACopyThatSucceedsWaitsForTheOthersButACommandLaunchedOnceEndsThemAll) {
  for (const bool per_node : {true, false}) {
    spool.remove(id);
    reports = {{{"10.0.0.1"}, {"10.0.0.2"}}};
    create(per_node);
    start_both();
    end(0, {Ending::exited, 0});
    EXPECT_EQ(part->directions_for(node(1)).decided_outcome.has_value(), !per_node);
  }
}

}  // namespace
}  // namespace tutti::agent
