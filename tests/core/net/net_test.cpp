#include <gmock/gmock.h>

#include <future>
#include <set>

#include "core/model/error.hpp"
#include "core/net/async_connection.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/net/log.hpp"
#include "core/net/server.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::net {
namespace {

using testing::HasSubstr;

class Sockets : public testing::Test {
 protected:
  Sockets() { listen("tcp://127.0.0.1:*"); }

  // It echoes.
  void listen(const std::string& url) {
    server.emplace(
        loop, url, broker,
        Server::Handlers{[this](std::string_view key) { return members.contains(std::string(key)); },
                         [this](const Incoming& message) {
                           senders.emplace_back(message.key);
                           route = message.route;
                           server->send(message.route, std::string(message.bytes));
                         },
                         [this] { ++batches; }});
    dial = {server->url(), broker.public_key, member};
  }

  void until(const std::function<bool()>& condition) {
    Timer pause(loop, [this] { loop.stop(); });
    for (const Instant deadline = wall_clock() + Seconds{30}; !condition();) {
      if (wall_clock() > deadline) throw std::runtime_error("gave up waiting");
      pause.set_after(Millis{5});
      loop.run();
    }
  }

  AsyncConnection dealer() {
    return {
        loop,
        dial,
        {[this](std::string_view bytes) { echoes.emplace_back(bytes); }, [] {}, [this] { refused = true; }}};
  }

  std::optional<ReceiveResult::Kind> handshake(const BrokerEndpoint& how) {
    auto flaw = std::async(std::launch::async, find_handshake_error, how, Seconds{20});
    until([&] { return flaw.wait_for(Seconds{0}) == std::future_status::ready; });
    return flaw.get();
  }

  EventLoop loop;
  const KeyPair broker = generate_keys();
  const KeyPair member = generate_keys();
  std::set<std::string> members{member.public_key};
  std::optional<Server> server;
  BrokerEndpoint dial;
  std::vector<std::string> senders;
  std::vector<std::string> echoes;
  std::string route;
  int batches = 0;
  bool refused = false;
};

TEST_F(Sockets, ABurstArrivesInOrderAndInBatchesWithItsSendersKey) {
  AsyncConnection agent = dealer();
  std::vector<std::string> sent;
  while (sent.size() < 1500) ASSERT_TRUE(agent.send(sent.emplace_back(std::to_string(sent.size()))));
  until([&] { return echoes.size() == sent.size(); });
  EXPECT_EQ(echoes, sent);
  EXPECT_THAT(senders, testing::Each(member.public_key));
  EXPECT_GE(batches, 3);
}

TEST_F(Sockets, AnUnknownKeyIsRefusedUntilItIsEnrolledAndDialsAgain) {
  members.clear();
  AsyncConnection agent = dealer();
  agent.send("early");
  until([&] { return refused; });
  members.insert(member.public_key);
  agent.reconnect();
  agent.send("late");
  until([&] { return !echoes.empty(); });
  EXPECT_EQ(echoes, std::vector<std::string>{"late"});
}

TEST_F(Sockets, AHandshakeTellsWhichKeyIsWrong) {
  EXPECT_EQ(handshake(dial), std::nullopt);
  EXPECT_EQ(handshake({dial.url, broker.public_key, generate_keys()}), ReceiveResult::Kind::key_refused);
  EXPECT_EQ(handshake({dial.url, member.public_key, member}), ReceiveResult::Kind::disconnected);
}

TEST_F(Sockets, AClientLearnsThatTheBrokerWentAndFindsTheNextOne) {
  BlockingConnection client(dial);
  ReceiveResult received;
  const auto await = [&](ReceiveResult::Kind kind) {
    until([&] { return (received = client.receive(Millis{0})).kind == kind; });
  };
  client.send("one");
  await(ReceiveResult::Kind::message);
  server.reset();
  await(ReceiveResult::Kind::disconnected);
  listen(dial.url);
  client.send("two");
  await(ReceiveResult::Kind::message);
  EXPECT_EQ(received.bytes, "two");
}

TEST_F(Sockets, SendingNeverBlocksAndKeepsABoundedBacklog) {
  BlockingConnection stalled(dial);
  stalled.send("hello");
  until([&] { return !route.empty(); });
  int accepted = 0;
  while (accepted < 20'000 && server->send(route, std::string(20'000, 'x'))) ++accepted;
  EXPECT_LT(accepted, 20'000);
  EXPECT_FALSE(server->send("nobody", "x"));
}

TEST_F(Sockets, APortThatIsTakenIsNamed) {
  EXPECT_THAT([&] { Server(loop, dial.url, broker, {}); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr(dial.url)));
}

TEST_F(Sockets, ATimerFiresOnceAtItsLatestTime) {
  std::vector<Instant> fired;
  Timer timer(loop, [&] { fired.push_back(wall_clock()); });
  const Instant due = wall_clock() + Millis{30};
  timer.set_soon();
  timer.set(due);
  std::make_unique<Timer>(loop, [] { FAIL(); })->set_soon();
  until([&] { return wall_clock() > due + Millis{30} && !fired.empty(); });
  EXPECT_THAT(fired, testing::ElementsAre(testing::Ge(due)));
}

TEST(Keys, AFileIsPrivateAndNeverOverwritten) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "key";
  const KeyPair keys = generate_keys();
  write_key_file(path, keys);
  EXPECT_THROW(write_key_file(path, generate_keys()), std::system_error);
  EXPECT_EQ(read_key_file(path).public_key, keys.public_key);
  permissions(path, std::filesystem::perms::group_read, std::filesystem::perm_options::add);
  EXPECT_THAT([&] { read_key_file(path); }, testing::ThrowsMessage<InputError>(HasSubstr("chmod 600")));
}

TEST(Keys, HaveOneSpelling) {
  EXPECT_EQ(parse_key(std::string(64, 'A') + "\r\n"), std::string(64, 'a'));
  EXPECT_EQ(parse_key(std::string(63, 'a')), std::nullopt);
  EXPECT_EQ(parse_key(std::string(64, 'g')), std::nullopt);
}

TEST(Urls, NeedASchemeAHostAndAPort) {
  for (const char* good : {"tcp://broker.example:7470", "tcp://[::1]:1", "ipc:///run/tutti"})
    EXPECT_FALSE(find_url_flaw(good));
  for (const char* bad : {"", "broker:7470", "tcp://broker", "tcp://:1", "tcp://b:70000"})
    EXPECT_TRUE(find_url_flaw(bad)) << bad;
}

std::string logged(LogFormat format, const LogLine& line) {
  configure_log({format});
  testing::internal::CaptureStderr();
  write_log(line);
  return testing::internal::GetCapturedStderr();
}

TEST(Log, TextCannotForgeALineOrSteerATerminal) {
  const LogLine line{LogLine::Level::warning, JobId{4}, "alpha", "a\n\x1b[2J\"b"};
  EXPECT_THAT(logged(LogFormat::text, line),
              testing::MatchesRegex("[-0-9T:.]+Z warning: job 4 on alpha: a[^\n\x1b]*b\n"));
  EXPECT_THAT(
      logged(LogFormat::json, line),
      testing::EndsWith(R"("level":"warning","job":4,"cluster":"alpha","message":"a\u000a\u001b[2J\"b"})"
                        "\n"));
  EXPECT_EQ(logged(LogFormat::text, {LogLine::Level::debug}), "");
}

}  // namespace
}  // namespace tutti::net
