// A private sshd, on the host on which it is made, for the comparisons with ssh and rsync.
#pragma once

#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

class SshServer {
 public:
  // The Makefile does not install openssh-server, since that would open a port at the host's next boot.
  static std::optional<std::string> skip_reason();

  // Servers that share a folder share their keys. ssh then knows this one as `name`, given ssh_command().
  SshServer(const std::filesystem::path& folder, const std::string& name, const std::string& address);

  static Words ssh_command(const std::filesystem::path& folder) {
    return {"ssh", "-F", folder / "ssh_config"};
  }

 private:
  std::optional<BackgroundProcess> daemon_;
};

}  // namespace tutti::test
