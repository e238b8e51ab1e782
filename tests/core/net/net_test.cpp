#include <gmock/gmock.h>

#include <future>
#include <set>
#include <thread>

#include "core/model/error.hpp"
#include "core/net/async_connection.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/net/log.hpp"
#include "core/net/server.hpp"
#include "core/net/worker.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/core/net/run_until.hpp"

namespace tutti::net {
namespace {

using testing::HasSubstr;

class Connections : public testing::Test {
 protected:
  Connections() { listen("tcp://127.0.0.1:*"); }

  // Starts a server that echoes every message.
  void listen(const std::string& url) {
    server.emplace(
        loop, url, broker,
        Server::Handlers{[this](std::string_view key) { return members.contains(std::string(key)); },
                         [this](const IncomingMessage& message) {
                           senders.emplace_back(message.key);
                           route = message.route;
                           server->send(message.route, std::string(message.bytes));
                         },
                         [this] { ++batches; }});
    endpoint = {server->url(), broker.public_key, member};
  }

  void until(const std::function<bool()>& condition) { run_until(loop, condition, Millis{5}); }

  AsyncConnection async_connection() {
    return {
        loop,
        endpoint,
        {[this](std::string_view bytes) { echoes.emplace_back(bytes); }, [] {}, [this] { refused = true; }}};
  }

  std::optional<ReceiveResult::Kind> handshake(const BrokerEndpoint& how) {
    auto problem = std::async(std::launch::async, [&how] { return try_handshake(how, Seconds{20}).error; });
    until([&] { return problem.wait_for(Seconds{0}) == std::future_status::ready; });
    return problem.get();
  }

  EventLoop loop;
  const KeyPair broker = generate_keys();
  const KeyPair member = generate_keys();
  std::set<std::string> members{member.public_key};
  std::optional<Server> server;
  BrokerEndpoint endpoint;
  std::vector<std::string> senders;
  std::vector<std::string> echoes;
  std::string route;
  int batches = 0;
  bool refused = false;
};

TEST_F(Connections, ABurstArrivesInOrderAndInBatchesWithItsSendersKey) {
  AsyncConnection agent = async_connection();
  std::vector<std::string> sent;
  while (sent.size() < 1500) ASSERT_TRUE(agent.send(sent.emplace_back(std::to_string(sent.size()))));
  until([&] { return echoes.size() == sent.size(); });
  EXPECT_EQ(echoes, sent);
  EXPECT_THAT(senders, testing::Each(member.public_key));
  EXPECT_GE(batches, 3);
}

TEST_F(Connections, AnUnknownKeyIsRefusedUntilItIsEnrolledAndReconnects) {
  members.clear();
  AsyncConnection agent = async_connection();
  agent.send("early");
  until([&] { return refused; });
  members.insert(member.public_key);
  agent.reconnect();
  agent.send("late");
  until([&] { return !echoes.empty(); });
  EXPECT_EQ(echoes, std::vector<std::string>{"late"});
}

TEST_F(Connections, AHandshakeTellsWhichKeyIsWrong) {
  EXPECT_EQ(handshake(endpoint), std::nullopt);
  EXPECT_EQ(handshake({endpoint.url, broker.public_key, generate_keys()}), ReceiveResult::Kind::key_refused);
  EXPECT_EQ(handshake({endpoint.url, member.public_key, member}), ReceiveResult::Kind::disconnected);
}

TEST_F(Connections, AClientLearnsThatTheBrokerWentAndFindsTheNextOne) {
  BlockingConnection client(endpoint);
  ReceiveResult received;
  const auto await = [&](ReceiveResult::Kind kind) {
    until([&] { return (received = client.receive(Millis{0})).kind == kind; });
  };
  client.send("one");
  await(ReceiveResult::Kind::message);
  server.reset();
  await(ReceiveResult::Kind::disconnected);
  listen(endpoint.url);
  client.send("two");
  await(ReceiveResult::Kind::message);
  EXPECT_EQ(received.bytes, "two");
}

TEST_F(Connections, SendingNeverBlocksAndKeepsABoundedBacklog) {
  BlockingConnection stalled(endpoint);
  stalled.send("hello");
  until([&] { return !route.empty(); });
  int accepted = 0;
  while (accepted < 20'000 && server->send(route, std::string(20'000, 'x'))) ++accepted;
  EXPECT_LT(accepted, 20'000);
  EXPECT_FALSE(server->send("nobody", "x"));
}

TEST_F(Connections, APortThatIsTakenIsNamed) {
  EXPECT_THAT([&] { Server(loop, endpoint.url, broker, {}); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr(endpoint.url)));
}

TEST_F(Connections, ATimerFiresOnceAtItsLatestTime) {
  std::vector<Instant> fired;
  Timer timer(loop, [&] { fired.push_back(wall_clock()); });
  const Instant due = wall_clock() + Millis{30};
  timer.set_soon();
  timer.set(due);
  std::make_unique<Timer>(loop, [] { FAIL(); })->set_soon();
  until([&] { return wall_clock() > due + Millis{30} && !fired.empty(); });
  EXPECT_THAT(fired, testing::ElementsAre(testing::Ge(due)));
}

TEST_F(Connections, TheLoopGoesOnWhileAWorkerWorks) {
  std::promise<void> loop_has_run;
  std::optional<std::thread::id> finished_on;
  Worker worker(loop);
  worker.run([&] { loop_has_run.get_future().wait(); }, [&] { finished_on = std::this_thread::get_id(); });
  loop.post([&] { loop_has_run.set_value(); });
  until([&] { return finished_on.has_value(); });
  EXPECT_EQ(finished_on, std::this_thread::get_id());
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
    EXPECT_FALSE(find_url_error(good));
  for (const char* bad : {"", "broker:7470", "tcp://broker", "tcp://:1", "tcp://b:70000"})
    EXPECT_TRUE(find_url_error(bad)) << bad;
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
