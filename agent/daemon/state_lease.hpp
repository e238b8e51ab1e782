// Keeps a second agent off a state folder that several hosts share, such as a home on NFS or Lustre.
//
// Such a file system may have no locks, locks that only one host sees, or locks that outlive a dead host. But
// on all of them a rename is atomic. So the lease is one empty file, whose name says who has it. The holder
// renames it every few seconds, and another process that sees one name for much longer renames it to its
// own. A rename fails if somebody else's came first. No two hosts' clocks are ever compared.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::agent {

struct LeaseTiming {
  Millis renewal{5000};
  Millis expiry{30'000};
};

class StateLease {
 public:
  // Takes the lease, which needs up to `expiry` if its holder is on another host. Throws StoreInUse if the
  // holder lives. A holder that is silent may only be frozen, so each of the files in `guarded` is then
  // replaced by a copy, which that holder has neither open nor locked.
  StateLease(const std::filesystem::path& state, const std::vector<std::filesystem::path>& guarded,
             LeaseTiming timing = {});
  StateLease(const StateLease&) = delete;
  ~StateLease();

  // Call this before each write to the folder, and again by the time that it returns. Throws StoreError if
  // another process has taken the lease.
  Instant renew_if_due(Instant now);

 private:
  [[nodiscard]] std::string read_name() const;
  void await_expiry(const std::string& name) const;
  bool rename_from(const std::string& name);

  std::filesystem::path folder_;
  LeaseTiming timing_;
  std::string name_;
  std::uint64_t renewals_ = 0;
  Instant renewed_at_{};
};

}  // namespace tutti::agent
