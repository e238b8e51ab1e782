#include "agent/backends/pbs/listings.hpp"

#include <fmt/chrono.h>

#include <ctime>

#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

std::optional<std::int64_t> read_pbs_duration(std::string_view text) {
  std::int64_t seconds = 0;
  for (const std::string_view field : split(text, ':')) {
    const auto number = parse_digits(field);
    if (!number || *number > longest_span.count() || seconds > longest_span.count()) return std::nullopt;
    seconds = seconds * 60 + *number;
  }
  return std::min(seconds, longest_span.count());
}

std::optional<std::int64_t> read_pbs_size(std::string_view text) {
  constexpr std::string_view prefixes = "kmgtp";
  constexpr double largest = 1e15;
  const std::size_t digits = text.find_first_not_of("0123456789");
  const auto number = parse_digits(text.substr(0, digits));
  std::string unit = lower_case(text.substr(digits));
  if (!number || unit.size() > 2 || (unit.back() != 'b' && unit.back() != 'w')) return std::nullopt;
  double megabytes = static_cast<double>(*number) * (unit.back() == 'w' ? 8 : 1) / (1 << 20);
  if (unit.size() == 2) {
    const std::size_t power = prefixes.find(unit.front());
    if (power == std::string_view::npos) return std::nullopt;
    megabytes *= static_cast<double>(std::int64_t{1} << (10 * (power + 1)));
  }
  return static_cast<std::int64_t>(std::min(megabytes, largest));
}

}  // namespace

std::string PbsObject::text(std::string_view attribute) const {
  const auto found = attributes.lower_bound(attribute);
  return found != attributes.end() && found->first == attribute ? found->second : "";
}

std::vector<std::string> PbsObject::list(std::string_view attribute) const {
  const std::string whole = text(attribute);
  std::vector<std::string> items;
  for (const std::string_view item : split(whole, ',')) items.emplace_back(trimmed(item));
  return items;
}

std::optional<bool> PbsObject::flag(std::string_view attribute) const {
  const std::string word = lower_case(text(attribute));
  return word == "true" || word == "false" ? std::optional{word == "true"} : std::nullopt;
}

std::optional<std::int64_t> PbsObject::count(std::string_view attribute) const {
  return read_pbs_amount(text(attribute));
}

std::optional<Time> PbsObject::time(std::string_view attribute) const {
  std::tm fields{};
  if (::strptime(text(attribute).c_str(), "%a %b %d %H:%M:%S %Y", &fields) == nullptr) return std::nullopt;
  return Time{Seconds{::timegm(&fields)}};
}

std::map<std::string, std::string> PbsObject::resources(std::string_view attribute) const {
  const std::string prefix = std::string(attribute) + '.';
  std::map<std::string, std::string> found;
  for (auto next = attributes.lower_bound(prefix);
       next != attributes.end() && next->first.starts_with(prefix); ++next)
    found.emplace(next->first.substr(prefix.size()), next->second);
  return found;
}

std::vector<PbsObject> read_pbs_objects(std::string_view listing, std::string_view heading) {
  std::vector<PbsObject> objects;
  std::string* last_value = nullptr;
  bool follows_a_gap = true;
  for (const std::string_view line : split(listing, '\n')) {
    const std::size_t equals = line.find(" = ");
    if (line.starts_with('\t')) {  // qstat folds long values
      if (last_value != nullptr) *last_value += line.substr(1);
    } else if (equals != std::string_view::npos && !objects.empty()) {
      last_value = &objects.back()
                        .attributes.emplace(trimmed(line.substr(0, equals)), line.substr(equals + 3))
                        ->second;
    } else if (follows_a_gap && !trimmed(line).empty() && line.starts_with(heading)) {
      objects.push_back({std::string(trimmed(line.substr(heading.size())))});
      last_value = nullptr;
    }
    follows_a_gap = trimmed(line).empty();
  }
  return objects;
}

std::optional<std::int64_t> read_pbs_amount(std::string_view text) {
  if (text.find(':') != std::string_view::npos) return read_pbs_duration(text);
  return text.find_first_not_of("0123456789") == std::string_view::npos ? parse_digits(text)
                                                                        : read_pbs_size(text);
}

std::vector<std::string> read_pbs_vnodes(std::string_view exec_vnode) {
  std::vector<std::string> vnodes;
  for (std::string_view share : split(exec_vnode, '+')) {
    if (share.starts_with('(')) share.remove_prefix(1);
    vnodes.emplace_back(share.substr(0, share.find_first_of(":)")));
  }
  return vnodes;
}

std::string account_in(std::string_view owner) { return std::string(owner.substr(0, owner.find('@'))); }

std::string pbs_time(Time time) {
  return fmt::format("{:%Y%m%d%H%M.%S}", fmt::gmtime(time.time_since_epoch().count()));
}

}  // namespace tutti::agent
