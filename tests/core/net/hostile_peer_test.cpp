// What an enrolled peer can do to a server if it uses ZeroMQ as no Tutti program does.
#include <gmock/gmock.h>

#include <zmq.hpp>

#include "core/net/server.hpp"
#include "tests/core/net/run_until.hpp"

namespace tutti::net {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class HostilePeer : public testing::Test {
 protected:
  static constexpr std::size_t max_unread_bytes = 100'000;

  zmq::socket_t dial(const KeyPair& keys, const std::string& routing_id = "") {
    zmq::socket_t socket(context, zmq::socket_type::dealer);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::reconnect_ivl, -1);
    socket.set(zmq::sockopt::curve_serverkey, key_bytes(broker.public_key));
    socket.set(zmq::sockopt::curve_publickey, key_bytes(keys.public_key));
    socket.set(zmq::sockopt::curve_secretkey, key_bytes(keys.secret_key));
    if (!routing_id.empty()) socket.set(zmq::sockopt::routing_id, routing_id);
    socket.connect(server.url());
    return socket;
  }

  // Returns the route on which the message arrived.
  std::string say(zmq::socket_t& socket, const std::string& text) {
    const auto before = routes.size();
    socket.send(zmq::buffer(text));
    until([&] { return routes.size() > before; });
    return routes.back();
  }

  void until(const std::function<bool()>& condition, Millis interval = Millis{1}) {
    run_until(loop, condition, interval);
  }

  EventLoop loop;
  const KeyPair broker = generate_keys();
  const KeyPair alice = generate_keys();
  const KeyPair eve = generate_keys();
  std::vector<std::string> routes;
  std::vector<std::string> cut_keys;
  Server server{loop,
                "tcp://127.0.0.1:*",
                broker,
                {.admits = [](std::string_view) { return true; },
                 .on_message = [this](const IncomingMessage& message) { routes.emplace_back(message.route); },
                 .after_batch = [] {},
                 .max_unread_bytes = [](std::string_view) { return max_unread_bytes; },
                 .on_cut = [this](std::string_view key) { cut_keys.emplace_back(key); }}};
  zmq::context_t context;
};

TEST_F(HostilePeer, GetsNoRepliesByTakingTheRoutingIdOfAPeerThatHasGone) {
  auto victim = dial(alice, "guessed");
  const auto victims_route = say(victim, "show my log");
  EXPECT_EQ(key_of_route(victims_route), alice.public_key);
  victim.close();
  until([&] { return !server.is_connected(victims_route); });

  // ZeroMQ ignores the claim until it has freed the id.
  zmq::socket_t thief;
  until(
      [&] {
        if (server.is_connected(routes.back())) return true;
        thief = dial(eve, "guessed");
        thief.send(zmq::str_buffer("hello"));
        return false;
      },
      Millis{300});
  EXPECT_FALSE(server.send(victims_route, "secret"));
  ASSERT_TRUE(server.send(routes.back(), "public"));
  zmq::message_t first;
  until([&] { return thief.recv(first, zmq::recv_flags::dontwait).has_value(); });
  EXPECT_EQ(first.to_string(), "public");
}

TEST_F(HostilePeer, IsCutForAMessageOfSeveralFrames) {
  auto peer = dial(eve);
  const auto route = say(peer, "hello");
  for (int frame = 0; frame < 1000; ++frame) peer.send(zmq::str_buffer("x"), zmq::send_flags::sndmore);
  peer.send(zmq::str_buffer("x"));
  until([&] { return !server.is_connected(route); });
  EXPECT_THAT(cut_keys, ElementsAre(eve.public_key));
  EXPECT_THAT(routes, ElementsAre(route));
}

// The frames share one buffer here, but the whole message would take 2 GiB in the server.
TEST_F(HostilePeer, IsCutOnceTooMuchOfItsMessagesIsUnreadWhileOthersGoOn) {
  auto bystander = dial(alice);
  const auto bystanders_route = say(bystander, "hello");
  auto peer = dial(eve);
  const auto route = say(peer, "hello");
  zmq::message_t frame(std::string(1 << 20, 'x'));
  for (int frames = 0; frames < 2000; ++frames) {
    zmq::message_t shared;
    shared.copy(frame);
    peer.send(shared, zmq::send_flags::sndmore);
  }
  peer.send(frame, zmq::send_flags::none);
  until([&] { return !server.is_connected(route); });
  EXPECT_THAT(cut_keys, ElementsAre(eve.public_key));
  EXPECT_EQ(say(bystander, "still here"), bystanders_route);
}

TEST_F(HostilePeer, IsNotTakenForOneThatSendsFarMoreThanTheLimitInTheCourseOfTime) {
  auto peer = dial(alice);
  for (std::size_t sent = 0; sent < 60'000;) {
    for (std::size_t size = 0; size < 400; size += 2, ++sent) peer.send(zmq::buffer(std::string(size, 'x')));
    until([&] { return routes.size() == sent || !cut_keys.empty(); });
    ASSERT_THAT(cut_keys, IsEmpty());
  }
}

}  // namespace
}  // namespace tutti::net
