#include "agent/daemon/doctor.hpp"

#include <fmt/core.h>
#include <sys/timex.h>
#include <unistd.h>

#include <algorithm>

#include "agent/daemon/site.hpp"
#include "core/model/text.hpp"
#include "core/net/blocking_connection.hpp"

namespace tutti::agent {
namespace {

using Status = Diagnosis::Status;

constexpr Seconds handshake_timeout{3};

// Prints the node's clock, and then whatever the node can reach.
constexpr const char* node_probe =
    R"(date +%s; test -e "$1" && echo spool; "$2" --version >/dev/null 2>&1 && echo shepherd; true)";

class Doctor {
 public:
  explicit Doctor(const Config& config) : config_(config) {}

  std::vector<Diagnosis> examine() {
    check_broker();
    check_users();
    check_clock();
    const bool spool = attempt(
        "spool", "make it writable for the agent's account, or set spool to a directory that is", [&] {
          std::filesystem::create_directories(config_.spool.parent_path());
          make_folder(config_.spool, 0711);
          replace_file(token_, "", 0644);
          return config_.spool.string();
        });
    attempt("shepherd", "install tutti-shepherd beside tutti-agent, or set shepherd to its path", [&] {
      return std::string(trimmed(run_site_command({{config_.shepherd, "--version"}}, {Seconds{10}})));
    });
    if (!config_.graph) check_scheduler(spool);
    if (spool) std::filesystem::remove(token_);
    return std::move(found_);
  }

 private:
  void note(std::string check, Status status, std::string detail, std::string remedy = "") {
    found_.push_back({std::move(check), status, std::move(detail), std::move(remedy)});
  }

  bool attempt(const std::string& check, const std::string& remedy,
               const std::function<std::string()>& action) {
    try {
      note(check, Status::ok, action());
    } catch (const std::runtime_error& error) {
      note(check, Status::failed, error.what(), remedy);
    }
    return found_.back().status == Status::ok;
  }

  void check_broker() {
    const net::BrokerEndpoint& broker = config_.broker;
    const auto flaw = net::find_handshake_error(broker, handshake_timeout);
    if (!flaw) {
      note("keys", Status::ok, fmt::format("the broker at {} admits this agent", broker.url));
    } else if (*flaw == net::ReceiveResult::Kind::key_refused) {
      note("keys", Status::failed, "the broker does not know this agent's key",
           fmt::format("as an administrator, run: tutti enroll cluster {} {}", config_.ledger.cluster,
                       broker.keys.public_key));
    } else if (*flaw == net::ReceiveResult::Kind::disconnected) {
      note("keys", Status::failed, broker.url + " broke off the handshake",
           "see that broker-key is that broker's public key");
    } else {
      note("keys", Status::warning,
           fmt::format("no broker answered at {}, so the keys are unchecked", broker.url),
           "start the broker, and let this host reach its port");
    }
  }

  void check_users() {
    const LedgerSettings& ledger = config_.ledger;
    for (const auto& [user, name] : ledger.accounts) {
      if (const auto objection = ledger.forbidden.find(user); objection != ledger.forbidden.end()) {
        note("users", Status::failed, fmt::format("{} is refused: {}", user, objection->second),
             "map the user to an account of their own under [users], and run the agent as root");
      } else if (!account_) {
        account_ = find_account(name);
      }
    }
    if (ledger.accounts.empty())
      note("users", Status::failed, "no user is mapped", "add USER = \"ACCOUNT\" under [users]");
    if (account_ && ledger.forbidden.empty())
      note("users", Status::ok, fmt::format("{} mapped", ledger.accounts.size()));
  }

  void check_clock() {
    timex state{};
    if (::ntp_adjtime(&state) != TIME_ERROR)
      return note("clock", Status::ok, "this host's clock is synchronised");
    note("clock", Status::warning, "this host's clock is not known to be synchronised",
         "run NTP here; 'tutti clusters' shows how far it is from the broker's");
  }

  void check_scheduler(bool have_spool) {
    const std::unique_ptr<BatchSystem> scheduler = make_scheduler(config_, "doctor");
    if (!attempt("scheduler",
                 "see that it is running, that source names it, and that its commands are on PATH", [&] {
                   const std::size_t nodes = scheduler->survey({}, {.everything = true}).cluster.nodes.size();
                   return fmt::format("{}, with {} nodes", scheduler->version(), nodes);
                 })) {
      return;
    }
    for (Diagnosis& diagnosis : scheduler->diagnose()) found_.push_back(std::move(diagnosis));
    if (config_.ledger.guarantee == Guarantee::reserved) {
      attempt("privilege", "holds = \"placeholder\" needs none", [&] {
        scheduler->check_right_to_reserve();
        return "this account can reserve nodes";
      });
    }
    if (!have_spool || !account_) return;
    check_a_node(*scheduler);
    check_access_to_spool();
  }

  // The trial job is one account's only.
  void check_access_to_spool() {
    for (const auto& [user, name] : config_.ledger.accounts) {
      const std::optional<Account> account = find_account(name);
      if (!account || account->uid == account_->uid || can_enter(*account, config_.spool)) continue;
      note("shared spool", Status::failed, name + " cannot reach the spool",
           "let every mapped account pass through its parents");
    }
  }

  void check_a_node(BatchSystem& scheduler) {
    const Instant asked = net::wall_clock();
    std::string answer;
    try {
      answer = scheduler.run_on_a_node({"/bin/sh", "-c", node_probe, "tutti", token_, config_.shepherd},
                                       *account_);
    } catch (const SiteError& error) {
      return note("node", Status::warning,
                  fmt::format("a trial job as {} did not run: {}", account_->name, error.what()),
                  "see that the account may run jobs, and check again when a node is free");
    }
    const std::vector<std::string_view> lines = split(answer, '\n');
    const auto judge = [&](const char* check, bool sound, const std::string& claim, const char* remedy) {
      note(check, sound ? Status::ok : Status::failed,
           fmt::format("on a compute node, {}: {}", claim, sound ? "yes" : "no"), sound ? "" : remedy);
    };
    judge("shared spool", std::ranges::count(lines, "spool") > 0, account_->name + " reaches the spool",
          "set spool to a directory that the nodes mount at the same path, and let every mapped account pass "
          "through its parents");
    judge(
        "shared shepherd", std::ranges::count(lines, "shepherd") > 0,
        account_->name + " can run the shepherd",
        "install tutti-shepherd and its libraries where the nodes have them, and set shepherd to that path");
    const Time told{Seconds{parse_digits(answer.substr(0, answer.find('\n'))).value_or(0)}};
    judge("node clock", told > asked - Seconds{2} && told < net::wall_clock() + Seconds{1},
          "the clock agrees with this host's", "run NTP on the nodes and on this host");
  }

  const Config& config_;
  std::filesystem::path token_ = config_.spool / fmt::format("doctor.{}", ::getpid());
  std::optional<Account> account_;
  std::vector<Diagnosis> found_;
};

}  // namespace

std::vector<Diagnosis> examine_site(const Config& config) { return Doctor(config).examine(); }

}  // namespace tutti::agent
