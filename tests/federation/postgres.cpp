#include "tests/federation/postgres.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti::test {
namespace {

Words as_database_account(Words argv) {
  argv.front() = Postgres::programs() / argv.front();
  return ::geteuid() == 0 ? as_ordinary_account(std::move(argv)) : argv;
}

void give_to_database_account(const std::filesystem::path& folder) {
  if (::geteuid() == 0) execute({"chown", ordinary_account, folder});
}

}  // namespace

std::filesystem::path Postgres::programs() {
  static const std::filesystem::path initdb = trimmed(
      execute({"sh", "-c", "command -v initdb || ls -v /usr/lib/postgresql/*/bin/initdb | tail -1"}).output);
  return std::filesystem::weakly_canonical(initdb).parent_path();
}

std::optional<std::string> Postgres::skip_reason() {
  return programs().empty() ? std::optional{"PostgreSQL's server is not installed"} : std::nullopt;
}

Postgres::Postgres(std::string host) : host_(std::move(host)) {
  give_to_database_account(folder_.path());
  run({"initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--username=postgres", data()});
  std::ofstream(data() + "/pg_hba.conf")
      << "local all postgres trust\nhost all,replication tutti samenet scram-sha-256\n";
  std::ofstream(data() + "/postgresql.conf", std::ios::app)
      << "shared_buffers = 32MB\ndynamic_shared_memory_type = mmap\nwal_keep_size = 256MB\n"
         "wal_retrieve_retry_interval = 200ms\nwal_receiver_timeout = 5s\nwal_sender_timeout = 5s\n";
  start();
  run({"psql", "-h", folder_.path(), "-p", std::to_string(port_), "-U", "postgres", "-c",
       fmt::format("CREATE ROLE tutti LOGIN REPLICATION PASSWORD '{}'", password), "-c",
       "CREATE DATABASE tutti OWNER tutti"});
}

Postgres::Postgres(const Postgres& primary, bool is_synchronous, std::string host) : host_(std::move(host)) {
  give_to_database_account(folder_.path());
  if (is_synchronous) {
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = 'replica'");
    primary.sql("SELECT pg_reload_conf()");
  }
  follow(primary);
}

std::string Postgres::address() const { return fmt::format("{}:{}", host_, port_); }

std::string Postgres::url(const Postgres* other) const {
  return fmt::format("postgresql://tutti:{}@{}{}/tutti", password, address(),
                     other != nullptr ? "," + other->address() : "");
}

void Postgres::run(Words argv) const {
  const ProcessResult result = execute(as_database_account(argv));
  if (result.exit_code != 0)
    throw std::runtime_error(fmt::format("{} failed: {}", argv.front(), result.errors));
}

std::string Postgres::sql(const std::string& statement) const {
  const ProcessResult result =
      execute({programs() / "psql", "-XAtq", "-h", folder_.path(), "-p", std::to_string(port_), "-U",
               "postgres", "-d", "tutti", "-c", statement});
  if (result.exit_code != 0) throw std::runtime_error(fmt::format("{} failed: {}", statement, result.errors));
  return std::string(trimmed(result.output));
}

void Postgres::start() {
  const auto log = folder_.path() / "log";
  server_ =
      std::make_unique<BackgroundProcess>(as_database_account({"postgres", "-D", data(), "-h", host_, "-p",
                                                               std::to_string(port_), "-k", folder_.path()}),
                                          test_environment(), log);
  const Words ping{programs() / "pg_isready", "-h", folder_.path(), "-p",
                   std::to_string(port_),     "-U", "postgres"};
  for (int tries = 0; execute(ping).exit_code != 0; ++tries) {
    if (tries == 3000 || server_->wait(Millis{20}))
      throw std::runtime_error("PostgreSQL did not start: " + read_file(log, 64 * mebibyte));
  }
}

// The sessions die without a word. The first process is only told to quit, so that it frees its shared
// memory.
void Postgres::kill() {
  if (!server_) return;
  server_->signal(SIGSTOP);
  execute({"pkill", "-KILL", "--parent", std::to_string(server_->pid())});
  server_->signal(SIGQUIT);
  server_->signal(SIGCONT);
  server_->wait(Seconds{30});
  server_.reset();
}

void Postgres::signal(int number) const {
  server_->signal(number);
  execute({"pkill", fmt::format("-{}", number), "--parent", std::to_string(server_->pid())});
}

void Postgres::promote() const { run({"pg_ctl", "promote", "--wait", "-D", data()}); }

void Postgres::follow(const Postgres& primary) {
  kill();
  std::filesystem::remove_all(data());
  run({"pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "-D", data(), "-d",
       primary.url() + "?application_name=replica"});
  start();
}

}  // namespace tutti::test
