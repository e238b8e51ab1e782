// Every calendar that the broker keeps itself: the limits of banks and their users, and links.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/schedule/gauge.hpp"
#include "broker/schedule/network.hpp"
#include "broker/schedule/policy.hpp"

namespace tutti::broker {

// The gauges that one user's jobs in one bank are charged to.
struct Budget {
  struct Line {
    Gauge* gauge = nullptr;
    std::int64_t Size::* unit = nullptr;  // null for running jobs
  };

  std::vector<Line> lines;

  void claim_job(Interval interval, std::vector<Claim>& claims) const;
  void claim_part(const Size& size, Interval interval, std::vector<Claim>& claims) const;
  [[nodiscard]] Time next_fall(Time from) const;
};

// Made anew for each policy.
class Quotas {
 public:
  explicit Quotas(const Policy& policy);

  [[nodiscard]] const Budget& budget(const std::string& bank, const std::string& user) const;
  [[nodiscard]] const Network& network() const { return network_; }

 private:
  void add_lines(Budget& budget, const Limits& limits, const std::string& code, const std::string& whose);

  Network network_;
  std::vector<std::unique_ptr<Gauge>> gauges_;
  std::map<std::string, std::map<std::string, Budget>> budgets_;  // by bank and user; "" for one who has left
  Budget unlimited_;
};

}  // namespace tutti::broker
