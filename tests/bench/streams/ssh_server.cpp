#include "tests/bench/streams/ssh_server.hpp"

#include <fmt/core.h>

#include <fstream>
#include <thread>

#include "tests/federation/host.hpp"

namespace tutti::test {

std::optional<std::string> SshServer::skip_reason() {
  if (!std::filesystem::exists("/usr/sbin/sshd")) return "openssh-server is not installed";
  return Host::skip_reason();
}

SshServer::SshServer(const std::filesystem::path& folder, const std::string& name,
                     const std::string& address) {
  const std::string key = folder / "ssh_key";
  if (!std::filesystem::exists(key)) execute({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key});
  const int port = free_loopback_port();
  std::ofstream(folder / "ssh_config", std::ios::app) << fmt::format(
      "Host {}\nHostName {}\nPort {}\nIdentityFile {}\nStrictHostKeyChecking no\nUserKnownHostsFile "
      "/dev/null\nLogLevel error\n",
      name, address, port, key);
  // sshd wants this folder, which only its service would make.
  daemon_.emplace(
      Words{"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs run /run && mkdir /run/sshd && exec "$@")",
            "sshd", "/usr/sbin/sshd", "-De", "-f", "/dev/null", "-h", key, "-oStrictModes=no",
            "-oPidFile=none", fmt::format("-oListenAddress={}:{}", address, port),
            fmt::format("-oAuthorizedKeysFile={}.pub", key)},
      test_environment(), folder / "sshd.log");
  std::this_thread::sleep_for(Millis{500});
}

}  // namespace tutti::test
