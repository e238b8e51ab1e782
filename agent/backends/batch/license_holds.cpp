#include "agent/backends/batch/license_holds.hpp"

#include <algorithm>
#include <span>

namespace tutti::agent {

std::map<PartId, Amounts> license_holds(std::vector<LicenseNeed> needs, const Amounts& totals,
                                        const Amounts& in_use) {
  std::ranges::stable_sort(needs, {},
                           [](const LicenseNeed& need) { return std::pair(!need.due, need.interval.start); });
  std::map<PartId, Amounts> holds;
  for (auto need = needs.begin(); need != needs.end(); ++need) {
    const std::span earlier(needs.begin(), need);
    for (const auto& [name, count] : need->licenses) {
      const bool in_the_way = std::ranges::any_of(earlier, [&, &name = name](const LicenseNeed& other) {
        return other.due && other.licenses.contains(name) && other.interval.overlaps(need->interval);
      });
      std::int64_t left = amount_of(totals, name) - (in_the_way ? amount_of(in_use, name) : 0);
      for (const LicenseNeed& other : earlier) {
        if (in_the_way || other.interval.overlaps(need->interval))
          left -= amount_of(holds[other.reservation], name);
      }
      if (left > 0) holds[need->reservation][name] = std::min(count, left);
    }
  }
  return holds;
}

}  // namespace tutti::agent
