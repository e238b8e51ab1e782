#include <gmock/gmock.h>
#include <poll.h>

#include <array>
#include <future>

#include "core/stream/messages.hpp"
#include "core/stream/socket_owners.hpp"
#include "core/stream/stream_threads.hpp"
#include "core/stream/tls.hpp"

namespace tutti::stream {
namespace {

struct Ends {
  Stream client;
  Stream server;
};

Ends connect_plainly() {
  const Descriptor listener = listen_on("tcp://127.0.0.1:*");
  Stream client = dial(url_of(listener.get()), {});
  pollfd waiting{listener.get(), POLLIN, 0};
  ::poll(&waiting, 1, -1);
  return {std::move(client), Stream(accept_from(listener.get()), {})};
}

Ends connect_with_keys(const std::string& clients, const std::optional<std::string>& servers) {
  Ends ends = connect_plainly();
  auto served =
      std::async([&] { ends.server.secure(Tls::as_server([&](const std::string&) { return servers; })); });
  ends.client.secure(Tls::as_client({"someone", clients}));
  served.get();
  return ends;
}

Ends connect_securely() {
  const std::string key = random_key();
  return connect_with_keys(key, key);
}

std::string read_to_end(Stream& stream) {
  std::string all;
  std::array<char, 5000> block;
  while (const std::size_t count = stream.read_some(block)) all.append(block.data(), count);
  return all;
}

TEST(Stream, NeedsTheSameKeyOnBothSides) {
  EXPECT_THROW(connect_with_keys(random_key(), random_key()), KeyRefused);
  EXPECT_THROW(connect_with_keys(random_key(), std::nullopt), KeyRefused);
  EXPECT_THROW(connect_with_keys("", std::nullopt), KeyRefused);
}

TEST(Stream, JoinedStreamsCarryBothDirectionsAndEachEnd) {
  Ends near = connect_plainly();
  Ends far = connect_securely();
  const std::jthread relay([&] { join_streams(near.server, far.client); });
  std::string question;
  for (int number = 0; question.size() < 5'000'000; ++number) question += std::to_string(number);
  const std::jthread asker([&] {
    near.client.write(question);
    near.client.finish_writing();
  });
  EXPECT_TRUE(read_to_end(far.server) == question);
  far.server.write("the answer comes after the end of the question");
  far.server.finish_writing();
  EXPECT_EQ(read_to_end(near.client), "the answer comes after the end of the question");
}

TEST(Stream, ACutIsNeverTakenForAnEnd) {
  Ends near = connect_plainly();
  Ends far = connect_securely();
  const std::jthread relay([&] { join_streams(near.server, far.client); });
  far.server.abort();
  EXPECT_THROW(read_to_end(near.client), LinkError);
}

TEST(Stream, AStopEndsAWait) {
  const Descriptor listener = listen_on("ipc://@");
  std::stop_source source;
  Stream stream = dial(url_of(listener.get()), source.get_token());
  auto reading = std::async([&] { read_to_end(stream); });
  source.request_stop();
  EXPECT_THROW(reading.get(), LinkError);
}

TEST(Stream, RefusesAMessageThatIsTooLargeOrOfALaterVersion) {
  Ends ends = connect_securely();
  send(ends.client, Opening{.version = version + 1});
  EXPECT_THAT([&] { receive(ends.server); },
              testing::ThrowsMessage<Refused>(testing::HasSubstr("upgrade Tutti")));
  ends.client.write("\x7f\xff\xff\xff");
  EXPECT_THAT([&] { receive(ends.server); },
              testing::ThrowsMessage<Refused>(testing::HasSubstr("too large")));
}

TEST(SocketOwners, FindsThisAccountsListenerAndConnection) {
  const Descriptor listener = listen_on("tcp://127.0.0.1:*");
  const HostAndPort address = own_address(listener.get());
  EXPECT_EQ(own_listener_on(address.port).value().address, address);
  const Stream client = dial(address.url(), {});
  EXPECT_EQ(owner_of_connection(own_address(client.socket()), address), Owner::this_account);
  EXPECT_EQ(owner_of_connection({"192.0.2.1", 1}, address), Owner::not_on_this_host);
  EXPECT_FALSE(own_listener_on(own_address(client.socket()).port));
}

}  // namespace
}  // namespace tutti::stream
