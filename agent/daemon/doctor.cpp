#include "agent/daemon/doctor.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/timex.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "agent/backends/batch/site_command.hpp"
#include "agent/backends/spool/shepherd_copy.hpp"
#include "agent/backends/stream/stream_channel.hpp"
#include "agent/ledger/booking.hpp"
#include "agent/shepherd/disk_space.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "agent/shepherd/retry.hpp"
#include "agent/streams/stager.hpp"
#include "core/model/text.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/net/broker_stream.hpp"
#include "core/process/child_process.hpp"
#include "core/store/disk.hpp"
#include "core/stream/sockets.hpp"

namespace tutti::agent {
namespace {

using Status = Diagnosis::Status;

constexpr Seconds handshake_timeout{3};
constexpr std::int64_t bytes_for_a_part = 64 << 10;
constexpr std::int64_t files_for_a_part = 16;
constexpr std::int64_t few_files = 1024;

enum class Fullness { roomy, nearly_full, full };

// A twentieth of a large file system is still plenty.
Fullness fullness_of(const DiskSpace& disk) {
  if (disk.available < bytes_for_a_part || disk.available_files < files_for_a_part) return Fullness::full;
  const std::int64_t little = std::max(disk.reserve(), std::min(disk.capacity / 20, std::int64_t{4} << 30));
  return disk.available < little || disk.available_files < few_files ? Fullness::nearly_full
                                                                     : Fullness::roomy;
}

// Runs the checks that apply to every agent, and then its back end's own.
class Doctor {
 public:
  explicit Doctor(AgentConfig config) : config_(std::move(config)) {}

  std::vector<Diagnosis> examine() {
    for (const std::string& url : config_.broker.urls()) check_broker(config_.broker.at(url));
    check_users();
    check_clock();
    const bool spool = check_spool();
    check_state();
    check_shepherd(spool);
    const Descriptor node_port = check_streams();
    check_scratch();
    if (spool) context_.spool_probe = spool_probe_;
    config_.backend->check_site(config_, context_, report_);
    if (spool) std::filesystem::remove(spool_probe_);
    return std::move(report_.diagnoses);
  }

 private:
  void check_broker(const net::BrokerEndpoint& broker) {
    const auto [error, proxy_failure] = net::try_handshake(broker, handshake_timeout);
    if (proxy_failure) {
      report_.add("proxy", Status::failed, proxy_failure->detail, proxy_failure->remedy);
    } else if (!error) {
      admitted_at_.push_back(broker.url);
      report_.add("keys", Status::ok, fmt::format("the broker at {} admits this agent", broker.address()));
    } else if (*error == net::ReceiveResult::Kind::key_refused) {
      report_.add("keys", Status::failed, "the broker does not know this agent's key",
                  fmt::format("as an administrator, run: tutti enroll cluster {} {}", config_.ledger.cluster,
                              broker.keys.public_key));
    } else if (*error == net::ReceiveResult::Kind::disconnected) {
      report_.add(
          "keys", Status::failed, broker.address() + " broke off the handshake",
          fmt::format("see that broker-key is that broker's public key{}",
                      broker.proxy ? ", and that the proxy lets other protocols than TLS through" : ""));
    } else {
      report_.add(
          "keys", Status::warning,
          fmt::format("no broker answered at {}, so the keys are unchecked", broker.address()),
          fmt::format("start the broker, and let this host look its name up and reach its port{}",
                      broker.proxy ? "" : "; if the site has a proxy, as in $https_proxy, set proxy to it"));
    }
  }

  // Only the leader takes streams.
  void open_stream_to_any(std::span<const std::string> urls) const try {
    net::open_stream(config_.broker.at(urls.front()), {}, {}, handshake_timeout);
  } catch (const stream::LinkError&) {
    if (urls.size() == 1) throw;
    open_stream_to_any(urls.subspan(1));
  }

  void check_users() {
    const LedgerSettings& ledger = config_.ledger;
    for (const auto& [user, name] : ledger.accounts) {
      if (const auto problem = ledger.forbidden.find(user); problem != ledger.forbidden.end()) {
        report_.add("users", Status::failed, fmt::format("{} is refused: {}", user, problem->second),
                    !config_.backend->nodes_share_files ? "correct the user's line under [users]"
                    : ::geteuid() == 0
                        ? "map the user to an account of their own under [users]"
                        : "map the user to your own account under [users], and set allow-shared-account = "
                          "true; for other accounts, run the agent as root");
      } else if (!context_.test_account) {
        context_.test_account =
            config_.backend->nodes_share_files ? find_account(name) : own_account_named(name);
      }
    }
    if (ledger.accounts.empty())
      report_.add("users", Status::failed, "no user is mapped", "add USER = \"ACCOUNT\" under [users]");
    if (context_.test_account && ledger.forbidden.empty())
      report_.add("users", Status::ok,
                  fmt::format("{} mapped, such as {} to the account {}", ledger.accounts.size(),
                              ledger.accounts.begin()->first, ledger.accounts.begin()->second));
  }

  // Returns whether the probe's file was written.
  bool check_spool() {
    const char* free_room =
        "free some room on its file system, lower log-limit or log-retention, or set spool to a larger one";
    try {
      std::filesystem::create_directories(config_.spool.parent_path());
      make_folder(config_.spool, 0711);
      const DiskSpace disk = disk_space_at(config_.spool);
      const Fullness fullness = fullness_of(disk);
      const std::string room = fmt::format(
          "{} of {} MiB are free{}", disk.available >> 20, disk.capacity >> 20,
          disk.available_files < few_files ? fmt::format(", and {} inodes", disk.available_files) : "");
      if (fullness == Fullness::full) {
        report_.add("spool", Status::failed, fmt::format("{} is full: {}", config_.spool.string(), room),
                    free_room);
        return false;
      }
      replace_file(spool_probe_, "", 0644);
      if (fullness == Fullness::nearly_full) {
        report_.add("spool", Status::warning,
                    fmt::format("{} is nearly full: {}", config_.spool.string(), room), free_room);
      } else {
        report_.add("spool", Status::ok, config_.spool.string());
      }
      return true;
    } catch (const std::system_error& error) {
      report_.add("spool", Status::failed, error.what(),
                  is_lack_of_room(error.code())
                      ? free_room
                      : "make it writable for the agent's account, or set spool to a directory that is");
      return false;
    }
  }

  void check_state() {
    const std::string state = config_.state.string();
    try {
      std::filesystem::create_directories(config_.state);
      if (::access(state.c_str(), W_OK | X_OK) != 0) throw_errno("cannot write to " + state);
      const Disk disk = disk_of(config_.state);
      if (disk == Disk::memory) {
        return report_.add("state", Status::warning,
                           state + " is in memory, so a restart of this host loses every booking",
                           "set state to a folder on a disk; a shared one will do");
      }
      report_.add("state", Status::ok,
                  state + (disk == Disk::shared ? " is shared, so one host at a time runs the agent" : ""));
    } catch (const std::system_error& error) {
      report_.add("state", Status::failed, error.what(),
                  "set state to a folder that the agent's account may write to");
    }
  }

  void check_shepherd(bool has_spool) {
    const bool runs = report_.attempt(
        "shepherd", "install tutti-shepherd beside tutti-agent, or set shepherd to its path", [&] {
          return std::string(trimmed(run_site_command({{config_.shepherd, "--version"}}, {Seconds{10}})));
        });
    try {
      if (runs && has_spool && config_.copies_shepherd)
        config_.shepherd = copy_shepherd_to(config_.spool, config_.shepherd);
    } catch (const std::system_error& error) {
      report_.add("shepherd", Status::warning, fmt::format("it cannot be put in the spool: {}", error.what()),
                  fmt::format("see that the compute nodes have {}, or set spool to another file system",
                              config_.shepherd.string()));
    }
  }

  // Returns the agent's port, if that is free, for the trial job to dial.
  Descriptor check_streams() {
    const peer::StreamRules& rules = config_.ledger.streams;
    if (!admitted_at_.empty() && (rules.scratch || rules.allows_services() || rules.interactive)) {
      report_.attempt(
          "streams",
          "see that the broker leads and is of version 0.6 or later, and that a proxy lets TLS through", [&] {
            open_stream_to_any(admitted_at_);
            return "the broker takes this agent's streams";
          });
    }
    if (config_.node_listen.empty()) return {};
    try {
      Descriptor listener = stream::listen_on(config_.node_listen);
      context_.node_url = stream::own_address(listener.get()).for_other_hosts().url();
      return listener;
    } catch (const std::system_error& error) {
      // The running agent has the port, and will answer there itself.
      if (error.code() == std::errc::address_in_use)
        context_.node_url = stream::parse_host_and_port(config_.node_listen).for_other_hosts().url();
      else
        report_.add("node-listen", Status::failed, error.what(),
                    "set node-listen to an address of this host");
      return {};
    }
  }

  void check_scratch() {
    if (!config_.ledger.streams.scratch || !context_.test_account) return;
    const Account& account = *context_.test_account;
    const std::string scratch = scratch_of(config_.ledger, account.name);
    const bool is_usable =
        report_.attempt("scratch", "set scratch to where each mapped account may make a folder", [&] {
          prepare_scratch(config_.ledger.scratch, account);
          const ActingAs user(account);
          if (std::filesystem::create_directories(scratch))
            std::filesystem::permissions(scratch, std::filesystem::perms::owner_all);
          replace_file(scratch + "/.tutti-doctor", "", 0600);
          return std::string(scratch);
        });
    if (is_usable) context_.scratch_probe = scratch + "/.tutti-doctor";
    if (config_.backend->nodes_share_files) check_owners_of_scratch();
    check_url_command(account);
  }

  void check_owners_of_scratch() {
    for (const auto& [user, name] : config_.ledger.accounts) {
      const std::optional<Account> account = find_account(name);
      const std::string scratch = scratch_of(config_.ledger, name);
      if (struct stat status{};
          account && ::stat(scratch.c_str(), &status) == 0 && status.st_uid != account->uid)
        report_.add("scratch", Status::failed, scratch + " belongs to another account", "give it to " + name);
    }
  }

  void check_url_command(const Account& account) {
    const std::string program = config_.url_command.empty() ? "rclone" : config_.url_command.front();
    ChildProcess lookup({.argv = {"/bin/sh", "-c", R"(command -v "$0")", program},
                         .env = login_environment(account),
                         .account = account});
    if (lookup.finish({}, {Seconds{10}}).exit_code != 0) {
      report_.add("url-command", Status::warning, program + " is not on PATH, so inputs by URL will fail",
                  "install it, or set url-command");
    }
  }

  void check_clock() {
    timex state{};
    if (::ntp_adjtime(&state) != TIME_ERROR)
      return report_.add("clock", Status::ok, "this host's clock is synchronised");
    report_.add("clock", Status::warning, "this host's clock is not known to be synchronised",
                "run NTP here; 'tutti clusters' shows how far it is from the broker's");
  }

  AgentConfig config_;
  std::filesystem::path spool_probe_ = config_.spool / fmt::format("doctor.{}", ::getpid());
  std::vector<std::string> admitted_at_;  // the brokers that know the agent's key
  DoctorContext context_;
  DoctorReport report_;
};

}  // namespace

std::vector<Diagnosis> examine_site(const AgentConfig& config) { return Doctor(config).examine(); }

}  // namespace tutti::agent
