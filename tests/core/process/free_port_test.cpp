#include "core/process/free_port.hpp"

#include <gtest/gtest.h>

#include <set>

namespace tutti {
namespace {

// Without the reservation, this many ports would hold a repeat nearly every time.
TEST(FreePort, IsNotGivenOutAgainWhileItsDaemonStarts) {
  std::set<int> ports;
  for (int count = 0; count < 300; ++count) ASSERT_TRUE(ports.insert(free_loopback_port()).second);
}

}  // namespace
}  // namespace tutti
