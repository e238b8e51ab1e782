// One cluster's slurmdbd on loopback, with a MariaDB of its own that listens only on a socket.
#pragma once

#include "tests/sites/slurm_folder.hpp"

namespace tutti::test {

// The database has the Slurm account `physics`, whose one user is the tests' ordinary account.
class SlurmDbd {
 public:
  static std::optional<std::string> skip_reason();

  explicit SlurmDbd(const SlurmFolder& folder) : folder_(folder) {}

  // The settings for slurm.conf, which must have been written before start().
  [[nodiscard]] std::map<std::string, std::string> settings() const;
  void start(const std::string& cluster);

 private:
  void start_database();
  void start_slurmdbd();

  const SlurmFolder& folder_;
  int port_ = free_loopback_port();
  std::unique_ptr<BackgroundProcess> database_;
  std::unique_ptr<BackgroundProcess> slurmdbd_;
};

}  // namespace tutti::test
