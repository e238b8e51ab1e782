#include "agent/ledger/booking.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <string_view>

#include "core/model/hostlist.hpp"
#include "core/model/invariant.hpp"

namespace tutti::agent {

void PartRecord::advance_to(peer::PartPhase phase) {
  using Phase = peer::PartPhase;
  const Phase from = status.phase;
  switch (phase) {
    case Phase::booked:
      invariant(false, "a part's phase only moves forward");
      break;
    case Phase::ready:
      invariant(from == Phase::booked && waiting_since,
                "a part is ready only once its shepherd waits, and before go");
      break;
    case Phase::go_stored:
      invariant(from == Phase::ready && start_signal, "only a part that is ready takes a start signal");
      break;
    case Phase::running:
      invariant(from == Phase::go_stored, "a part runs only after its go is stored");
      break;
    case Phase::ended:
      invariant(from != Phase::ended && status.outcome, "a part ends once, and with an outcome");
      invariant(start_signal || status.outcome->ending == Ending::unstarted,
                "a part that had no go ends as unstarted");
      break;
  }
  status.phase = phase;
}

void PartRecord::note_restored() {
  if (status.phase == peer::PartPhase::ready) status.phase = peer::PartPhase::booked;
  go_restored = start_signal.has_value();
}

std::optional<std::size_t> Booking::index_of(const std::string& name) const {
  const auto found = std::ranges::find(spec->parts, name, &BookedPart::name);
  if (found == spec->parts.end()) return std::nullopt;
  return found - spec->parts.begin();
}

bool Booking::has_begun() const {
  return std::ranges::any_of(parts, [](const PartRecord& part) { return part.start_signal.has_value(); });
}

bool Booking::is_over() const { return std::ranges::all_of(parts, &PartRecord::ended); }

Time Booking::go_deadline(std::size_t part) const {
  const auto [start, end] = spec->parts[part].interval;
  return std::min(start + go_timeout, end);
}

std::string scratch_of(const LedgerSettings& settings, const std::string& account) {
  return boost::replace_all_copy(settings.scratch, "{account}", account);
}

std::string address_of(const LedgerSettings& settings, const std::string& hosts) {
  constexpr std::string_view host = "{host}";
  std::string address = settings.address;
  const auto at = address.find(host);
  if (at != std::string::npos && !hosts.empty()) address.replace(at, host.size(), first_host(hosts));
  return address;
}

}  // namespace tutti::agent
