// A PostgreSQL server that is private to one test. It runs on the host that the calling thread is on, and as
// the ordinary account if the test is root. Every failure throws.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

class Postgres {
 public:
  // Why no server can be started here. Nothing if one can.
  static std::optional<std::string> skip_reason();
  // The folder that has the server's programs, from PATH or else from where Debian keeps them.
  static std::filesystem::path programs();

  // Starts a server with the empty database `tutti`, which belongs to the role `tutti`.
  explicit Postgres(std::string host = "127.0.0.1");
  // Starts a replica. If it is synchronous, either server commits only while the other follows it.
  Postgres(const Postgres& primary, bool is_synchronous, std::string host = "127.0.0.1");
  ~Postgres() { kill(); }

  static constexpr const char* password = "swordfish";
  [[nodiscard]] std::string address() const;
  // With the password, and with the other server's address too if there is one.
  [[nodiscard]] std::string url(const Postgres* other = nullptr) const;

  // Runs it as the superuser, in the database `tutti`, and returns the rows as text.
  std::string sql(const std::string& statement) const;  // NOLINT(modernize-use-nodiscard)

  void start();
  void kill();
  // Signals the server and all of its sessions.
  void signal(int number) const;
  void promote() const;
  // Discards its data, and starts again as a replica.
  void follow(const Postgres& primary);

 private:
  void run(Words argv) const;
  [[nodiscard]] std::string data() const { return folder_.path() / "data"; }

  ScratchFolder folder_;
  std::string host_;
  int port_ = free_loopback_port();
  std::unique_ptr<BackgroundProcess> server_;
};

}  // namespace tutti::test
