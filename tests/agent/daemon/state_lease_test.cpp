#include "agent/daemon/state_lease.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <thread>

#include "core/formats/file.hpp"
#include "core/net/loop.hpp"
#include "core/process/files.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/store/store.hpp"

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;

// Leases in one process have one pid, so each looks alive to the others until it is silent.
class Lease : public testing::Test {
 protected:
  std::unique_ptr<StateLease> take(Millis expiry) {
    return std::make_unique<StateLease>(folder.path(), std::vector{database}, LeaseTiming{10ms, expiry});
  }

  ScratchFolder folder;
  std::filesystem::path database = folder.path() / "agent.db";
};

TEST_F(Lease, IsRefusedWhileItsHolderRenewsItAndFreeOnceThatHasGone) {
  {
    const auto first = take(1h);
    const std::jthread renewer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(5ms)) first->renew_if_due(net::wall_clock());
    });
    EXPECT_THROW(take(1h), StoreInUse);
  }
  EXPECT_NO_THROW(take(1h));
}

TEST_F(Lease, ASilentHolderLosesItAndItsLateWritesGoNowhere) {
  const auto first = take(1h);
  first->renew_if_due(net::wall_clock() + 1s);
  const Descriptor stale = open_file(database, O_WRONLY | O_CREAT);
  write_all(stale.get(), "early");

  const auto second = take(50ms);
  write_all(stale.get(), " and late");
  EXPECT_EQ(read_file(database, 100), "early");
  EXPECT_THROW(first->renew_if_due(net::wall_clock()), StoreError);
  EXPECT_NO_THROW(second->renew_if_due(net::wall_clock() + 1s));
}

}  // namespace
}  // namespace tutti::agent
