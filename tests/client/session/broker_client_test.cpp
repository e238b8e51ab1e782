#include "client/session/broker_client.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "core/net/server.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/protocol/wire.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::client {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

// Listens on loopback, on a thread of its own. `answer` gives the reply to a request, or nothing to drop it.
class FakeBroker {
 public:
  using Answerer = std::function<std::optional<ReplyBody>(const RequestBody&)>;

  explicit FakeBroker(Answerer answer)
      : answer_(std::move(answer)),
        server_(loop_, "tcp://127.0.0.1:*", keys_,
                {.admits = [this](std::string_view key) { return key == user_.public_key; },
                 .on_message = [this](const net::IncomingMessage& message) { receive(message); },
                 .after_batch = [] {}}),
        url_(server_.url()),
        thread_([this] { loop_.run(); }) {}

  ~FakeBroker() {
    loop_.post([this] { loop_.stop(); });
  }

  [[nodiscard]] ClientSettings settings(Millis timeout = Seconds{60}) const {
    return {.broker = {url_, keys_.public_key, user_}, .timeout = timeout};
  }

 private:
  void receive(const net::IncomingMessage& message) {
    const auto request = wire::decode_request(message.bytes);
    if (auto body = answer_(request.body))
      server_.send(message.route, wire::encode(Reply{request.ticket, std::move(*body)}));
  }

  Answerer answer_;
  net::KeyPair keys_ = net::generate_keys();
  net::KeyPair user_ = net::generate_keys();
  net::EventLoop loop_;
  net::Server server_;
  std::string url_;
  std::jthread thread_;
};

std::optional<ReplyBody> never_answer(const RequestBody& /*request*/) { return std::nullopt; }

TEST(BrokerClient, HandsOverRepliesInTheOrderOfTheRequests) {
  const FakeBroker fake([](const RequestBody& request) { return Accepted{std::get<Cancel>(request).job}; });
  std::vector<RequestBody> requests;
  std::vector<JobId> sent;
  while (sent.size() < 600) requests.emplace_back(Cancel{sent.emplace_back(JobId{std::ssize(sent)})});
  std::vector<JobId> answered;
  BrokerClient(fake.settings()).exchange_all(requests, [&](std::size_t, ReplyBody reply) {
    answered.push_back(expect<Accepted>(std::move(reply)).job);
  });
  EXPECT_EQ(answered, sent);
}

TEST(BrokerClient, RepeatsARequestWhileTheBrokerIsBusy) {
  const FakeBroker fake([tries = 0](const RequestBody&) mutable -> ReplyBody {
    if (++tries < 3) return Refusal{RefusalKind::busy, "later"};
    return Done{.note = std::to_string(tries)};
  });
  EXPECT_EQ(BrokerClient(fake.settings()).ask<Done>(Reload{}).note, "3");
}

TEST(BrokerClient, ThrowsARefusalWithItsKindAndText) {
  const FakeBroker fake([](const RequestBody&) { return Refusal{RefusalKind::invalid, "malformed"}; });
  BrokerClient broker(fake.settings());
  EXPECT_TRUE(std::holds_alternative<Refusal>(broker.exchange(Reload{})));
  try {
    broker.ask<Done>(Reload{});
    FAIL() << "nothing was thrown";
  } catch (const RequestRefused& error) {
    EXPECT_TRUE(error.kind() == RefusalKind::invalid);
    EXPECT_STREQ(error.what(), "malformed");
  }
}

TEST(BrokerClient, NamesAKeyThatIsNotEnrolled) {
  const FakeBroker fake(never_answer);
  auto settings = fake.settings();
  settings.broker.keys = net::generate_keys();
  EXPECT_THAT([&] { BrokerClient(settings).exchange(Reload{}); },
              ThrowsMessage<KeyNotEnrolled>(HasSubstr(settings.broker.keys.public_key)));
}

TEST(BrokerClient, GivesUpAtItsTimeoutAndSaysWhereItLooked) {
  const FakeBroker fake(never_answer);
  auto settings = fake.settings(Millis{100});
  const auto reload = [&] { BrokerClient(settings).exchange(Reload{}); };
  EXPECT_THAT(reload, ThrowsMessage<BrokerUnreachable>(
                          AllOf(HasSubstr(settings.broker.url), Not(HasSubstr("from")))));
  settings.origin = "alice.toml";
  EXPECT_THAT(reload, ThrowsMessage<BrokerUnreachable>(HasSubstr(" (from alice.toml) within 0.1 s")));
}

TEST(BrokerClient, ReadsAUsersFileAndRefusesADaemons) {
  const FakeBroker fake([](const RequestBody&) { return Done{.note = "done"}; });
  const auto endpoint = fake.settings().broker;
  const ScratchFolder folder;
  const auto file = folder.path() / "alice.toml";
  net::write_key_file(folder.path() / "alice.key", endpoint.keys);
  std::ofstream(file) << "key-file = 'alice.key'\nbroker = '" << endpoint.url << "'\nbroker-key = '"
                      << endpoint.broker_key << "'\n";
  EXPECT_EQ(BrokerClient(file).ask<Done>(Reload{}).note, "done");

  std::ofstream(file, std::ios::app) << "source = '4x4'\n";
  EXPECT_THAT(test::input_error_of([&] { read_client_settings(file); }), HasSubstr("a daemon's file"));
}

}  // namespace
}  // namespace tutti::client
