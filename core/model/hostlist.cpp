#include "core/model/hostlist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::size_t most_host_digits = 18;
constexpr std::size_t most_hostlist_bytes = std::size_t{32} << 20;

using NamePattern = std::vector<NameSegment>;

// Reads a list one pattern at a time, and counts what the patterns stand for.
class HostlistParser {
 public:
  explicit HostlistParser(std::string_view text) : whole_(text), rest_(text) {}

  // Returns the next pattern, or an empty one at the end of the list. It is valid until the next call.
  const NamePattern& next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(separators), rest_.size()));
    pattern_.clear();
    std::size_t names = 1;
    std::size_t length = 0;
    while (!rest_.empty() && separators.find(rest_.front()) == std::string_view::npos) {
      pattern_.push_back({read_literal(), read_bracket()});
      names *= choices(pattern_.back());
      length += longest_text(pattern_.back());
      if (hosts_ + names > most_hosts) fail(fmt::format("it names more than {} hosts", most_hosts));
      if (length > longest_host_name) fail(fmt::format("a name is over {} bytes long", longest_host_name));
    }
    if (!pattern_.empty()) hosts_ += names;
    bytes_ += names * length;
    if (bytes_ > most_hostlist_bytes) fail("its names come to more than 32 MiB");
    return pattern_;
  }

  [[nodiscard]] std::size_t hosts() const { return hosts_; }

 private:
  static constexpr std::string_view separators = ", \t\r\n";

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("bad host list {}: {}", excerpt(whole_), cause));
  }

  std::string_view read_literal() {
    const auto literal = rest_.substr(0, rest_.find_first_of("[, \t\r\n"));
    if (literal.find(']') != std::string_view::npos) fail("a ] has no [ before it");
    if (std::ranges::any_of(literal, [](char letter) { return letter < '!' || letter > '~'; })) {
      fail("names must be printable ASCII");
    }
    rest_.remove_prefix(literal.size());
    return literal;
  }

  std::vector<PaddedRange> read_bracket() {
    if (!rest_.starts_with('[')) return {};
    const auto close = rest_.find(']');
    if (close == std::string_view::npos) fail("a [ is never closed");
    const auto body = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    if (body.empty()) fail("a bracket is empty");
    if (std::cmp_greater_equal(std::ranges::count(body, ','), most_hosts)) fail("it has too many ranges");
    std::vector<PaddedRange> ranges;
    for (const auto range : split(body, ',')) ranges.push_back(read_range(range));
    return ranges;
  }

  [[nodiscard]] PaddedRange read_range(std::string_view range) const {
    const auto dash = range.find('-');
    const auto low = trimmed(range.substr(0, dash));
    const auto high = dash == std::string_view::npos ? low : trimmed(range.substr(dash + 1));
    const auto first = parse_digits(low);
    const auto last = parse_digits(high);
    if (!first || !last || *first > *last || std::max(low.size(), high.size()) > most_host_digits) {
      fail(fmt::format("{} is not a number or a rising range, such as 1-8", excerpt(range)));
    }
    return {*first, *last, low.size()};
  }

  // Returns how many texts the segment stands for, but stops counting just past `most_hosts`.
  static std::size_t choices(const NameSegment& segment) {
    std::size_t count = segment.ranges.empty() ? 1 : 0;
    for (const auto& range : segment.ranges) {
      count = std::min(count + static_cast<std::size_t>(range.last - range.first) + 1, most_hosts + 1);
    }
    return count;
  }

  static std::size_t longest_text(const NameSegment& segment) {
    std::size_t digits = 0;
    for (const auto& range : segment.ranges) {
      digits = std::max({digits, range.width, std::to_string(range.last).size()});
    }
    return segment.literal.size() + digits;
  }

  std::string_view whole_;
  std::string_view rest_;
  NamePattern pattern_;
  std::size_t hosts_ = 0;
  std::size_t bytes_ = 0;
};

void expand_pattern(std::span<const NameSegment> segments, std::string name,
                    const std::function<void(const std::string&)>& visit) {
  if (!segments.empty()) name += segments.front().literal;
  if (segments.empty() || segments.front().ranges.empty()) {
    visit(name);
    return;
  }
  for (const auto& [first, last, width] : segments.front().ranges) {
    for (auto number = first; number <= last; ++number) {
      expand_pattern(segments.subspan(1), fmt::format("{}{:0{}}", name, number, width), visit);
    }
  }
}

}  // namespace

std::size_t count_hosts(std::string_view hostlist) {
  HostlistParser parser(hostlist);
  while (!parser.next().empty()) {
  }
  return parser.hosts();
}

std::vector<std::string> expand_hostlist(std::string_view hostlist) {
  std::vector<std::string> hosts;
  hosts.reserve(count_hosts(hostlist));
  each_host(hostlist, [&](const std::string& host) { hosts.push_back(host); });
  return hosts;
}

std::string first_host(std::string_view hostlist) {
  HostlistParser parser(hostlist);
  std::string name;
  for (const auto& [literal, ranges] : parser.next()) {
    name += literal;
    if (!ranges.empty()) name += fmt::format("{:0{}}", ranges.front().first, ranges.front().width);
  }
  return name;
}

void each_host(std::string_view hostlist, const std::function<void(const std::string&)>& visit) {
  each_name_pattern(hostlist,
                    [&](std::span<const NameSegment> pattern) { expand_pattern(pattern, "", visit); });
}

void each_name_pattern(std::string_view hostlist,
                       const std::function<void(std::span<const NameSegment>)>& visit) {
  HostlistParser parser(hostlist);
  for (const NamePattern* pattern = &parser.next(); !pattern->empty(); pattern = &parser.next())
    visit(*pattern);
}

std::string to_hostlist(std::span<const std::string> hosts) {
  HostlistWriter writer;
  for (std::size_t index = 0; index < hosts.size();) {
    const NumberedHost first(hosts[index]);
    NumberedHost last = first;
    for (++index; index < hosts.size() && NumberedHost(hosts[index]).continues(first, last); ++index) {
      last = NumberedHost(hosts[index]);
    }
    writer.add(first, last);
  }
  return writer.finish();
}

NumberedHost::NumberedHost(std::string_view name) : prefix(name) {
  const auto cut = name.find_last_not_of("0123456789") + 1;
  if (cut == name.size() || name.size() - cut > most_host_digits) return;
  prefix = name.substr(0, cut);
  digits = name.substr(cut);
  number = *parse_digits(digits);
}

bool precedes_by_number(std::string_view left, std::string_view right) {
  const NumberedHost first(left);
  const NumberedHost second(right);
  return std::tie(first.prefix, first.number, left) < std::tie(second.prefix, second.number, right);
}

bool NumberedHost::continues(const NumberedHost& first, const NumberedHost& previous) const {
  if (digits.empty() || previous.digits.empty()) return false;
  const bool padded_alike =
      digits.size() == first.digits.size() || (digits.size() > first.digits.size() && digits.front() != '0');
  return number == previous.number + 1 && padded_alike && prefix == previous.prefix;
}

void HostlistWriter::add(const NumberedHost& first, const NumberedHost& last) {
  if (first.prefix != prefix_ || first.digits.empty()) close_bracket();
  if (first.digits.empty()) {
    text_.append(first.prefix) += ',';
    return;
  }
  prefix_ = first.prefix;
  if (!ranges_.empty()) ranges_ += ',';
  ranges_ += first.digits;
  if (last.number != first.number) ranges_.append("-").append(last.digits);
}

std::string HostlistWriter::finish() {
  close_bracket();
  if (!text_.empty()) text_.pop_back();
  return std::exchange(text_, {});
}

void HostlistWriter::close_bracket() {
  if (ranges_.empty()) return;
  const bool single = ranges_.find_first_of(",-") == std::string::npos;
  text_.append(prefix_).append(single ? "" : "[").append(ranges_).append(single ? "," : "],");
  ranges_.clear();
}

}  // namespace tutti
