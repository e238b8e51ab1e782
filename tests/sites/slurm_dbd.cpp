#include "tests/sites/slurm_dbd.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "tests/sites/slurm_conf.hpp"

namespace tutti::test {

std::optional<std::string> SlurmDbd::skip_reason() {
  if (::geteuid() != 0) return "accounting needs root";
  return find_missing({"slurmdbd", "mariadbd", "mariadb-install-db"});
}

// AccountingStoragePass is the socket of the munged that slurmdbd trusts.
std::map<std::string, std::string> SlurmDbd::settings() const {
  return {{"AccountingStorageType", "accounting_storage/slurmdbd"},
          {"AccountingStorageHost", own_address()},
          {"AccountingStoragePort", std::to_string(port_)},
          {"AccountingStoragePass", folder_.file("munge")},
          {"AccountingStorageEnforce", "associations,limits,qos"}};
}

void SlurmDbd::start(const std::string& cluster) {
  start_database();
  start_slurmdbd();
  folder_.run({"sacctmgr", "-i", "add", "cluster", cluster});
  folder_.run({"sacctmgr", "-i", "add", "account", "physics"});
  folder_.run({"sacctmgr", "-i", "add", "user", ordinary_account, "Account=physics"});
}

// The database is not synced, since nothing in it has to outlast a crash. Only root may use its socket.
void SlurmDbd::start_database() {
  const std::string data = folder_.file("database");
  const auto command = [&](const char* program, Words own) {
    own.insert(own.begin(),
               {program, "--no-defaults", "--user=root", "--datadir=" + data, "--tmpdir=" + data,
                "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"});
    return own;
  };
  std::filesystem::create_directory(data);
  folder_.run(command("mariadb-install-db", {"--skip-test-db", "--skip-name-resolve"}));
  database_ = folder_.start(command("mariadbd", {"--skip-networking", "--socket=" + data + "/socket"}));
  folder_.await("MariaDB", [&] { return exists(folder_.path() / "database/socket"); });
  // If slurmdbd created the database, it would have to connect twice, and Debian 13's
  // client library then fails.
  folder_.run(
      {"mariadb", "--no-defaults", "--socket=" + data + "/socket", "-e", "CREATE DATABASE slurm_acct_db"});
}

void SlurmDbd::start_slurmdbd() {
  const std::string socket = folder_.file("database/socket");
  // Older releases learn of the socket only from the client library's variable.
  const bool names_socket = slurm_release(folder_.file("slurm.conf")) >= 26;
  create_file(folder_.file("slurmdbd.conf"),
              fmt::format(R"(DbdHost=localhost
DbdAddr={address}
DbdPort={port}
CommunicationParameters=NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost={database}
StorageUser=root
)",
                          fmt::arg("address", own_address()), fmt::arg("port", port_),
                          fmt::arg("folder", folder_.path().string()),
                          fmt::arg("database", names_socket ? "unix:" + socket : "localhost")),
              0600);
  slurmdbd_ = folder_.start({"slurmdbd", "-D"}, {{"MYSQL_UNIX_PORT", socket}, {"MARIADB_UNIX_PORT", socket}});
  folder_.await("slurmdbd", [&] { return folder_.attempt({"sacctmgr", "list", "qos"}).exit_code == 0; });
}

}  // namespace tutti::test
