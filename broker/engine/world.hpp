// The state that the engine's pieces share.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/engine/job_table.hpp"
#include "broker/jobs/lifecycle.hpp"
#include "broker/placement/quotas.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

// Every request is opened once and answered once.
class Replies {
 public:
  std::int64_t open(const std::string& user) { return ++open_[user]; }

  void send(const ReplyTo& to, client::ReplyBody body) {
    --open_[to.user];
    ready_.emplace_back(to.route, client::Reply{to.ticket, std::move(body)});
  }

  void refuse(const ReplyTo& to, std::string text, client::RefusalKind kind = client::RefusalKind::refused) {
    send(to, client::Refusal{kind, std::move(text)});
  }

  std::vector<std::pair<std::string, client::Reply>> take() { return std::exchange(ready_, {}); }

 private:
  std::map<std::string, std::int64_t> open_;
  std::vector<std::pair<std::string, client::Reply>> ready_;
};

struct World {
  World(Settings initial, std::uint64_t seed)
      : settings(std::move(initial)), federation(settings.timing, lineage, journal, seed) {}

  [[nodiscard]] Instant now() const { return journal.now; }
  [[nodiscard]] const Policy& policy() const { return settings.policy; }
  [[nodiscard]] const AssociationLimits& budget_of(const Job& job) const {
    return quotas->limits_of(job.spec->bank, job.user);
  }

  // What a plan takes from the job's bank and from links.
  [[nodiscard]] std::vector<LimitUse> claims_of(const Job& job, const Plan& plan) const;

  [[nodiscard]] std::vector<UsageSpan> running_spells() const;

  // Tells the submitter of a provisional job, once and for all.
  void accept(Tracked& job);
  void turn_away(Tracked& job, std::string why);

  Settings settings;
  Journal journal;
  Lineage lineage;
  Federation federation;
  UsageHistory usage;
  Lifecycle lifecycle{settings, federation, journal, usage};
  JobTable jobs;
  std::shared_ptr<const Quotas> quotas = std::make_shared<Quotas>(settings.policy);
  Replies replies;
};

// One sentence from the first few, with the code of the first.
Reason reason_from(std::vector<Blocker> blockers);

}  // namespace tutti::broker
