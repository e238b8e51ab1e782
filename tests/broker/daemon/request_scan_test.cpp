#include "broker/daemon/request_scan.hpp"

#include <gtest/gtest.h>

#include "core/formats/value.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {
namespace {

TEST(RequestScan, ReadsTheHeadFromTheFirstBytesAlone) {
  for (const Ticket ticket : {Ticket{1}, Ticket{70'000}, Ticket{~std::uint64_t{0}}}) {
    const auto bytes = wire::encode(client::Request{ticket, client::Cancel{JobId{5}}});
    EXPECT_EQ(peek_head(bytes).ticket, ticket);
    EXPECT_EQ(peek_head(bytes.substr(0, 20)).ticket, ticket);
    EXPECT_FALSE(peek_head(bytes).finds_leader);
    EXPECT_TRUE(
        peek_head(wire::encode(client::Request{ticket, client::Cancel{JobId{5}}, true})).finds_leader);
  }
  for (const char* garbage : {"", "\xc1", "\xdd\xff\xff\xff\xff", "plain text"})
    EXPECT_EQ(peek_head(garbage).ticket, Ticket{});
}

TEST(RequestScan, RefusesMoreVariablesThanAJobFileCanHave) {
  PartSpec part;
  while (part.launch.env.size() < max_document_values / 2)
    part.launch.env[std::to_string(part.launch.env.size())];
  JobSpec job{.parts = {part, part}};
  const auto check = [&] {
    check_map_entries(wire::encode(client::Request{Ticket{1}, client::Submit{job}}));
  };
  EXPECT_NO_THROW(check());
  job.parts.back().launch.env["one more"];
  EXPECT_THROW(check(), DecodeError);
}

}  // namespace
}  // namespace tutti::broker
