#include "core/match/host_index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <string>
#include <utility>

#include "core/model/hostlist.hpp"

namespace tutti::match {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::pair<std::size_t, std::string_view> length_then_name(std::string_view name) {
  return {name.size(), name};
}

bool differ_only_in_final_number(std::string_view left, std::string_view right) {
  const auto stem = [](std::string_view name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1);
  };
  return left.size() == right.size() && stem(left) == stem(right);
}

}  // namespace

// Reads a pattern from left to right, and narrows the candidates to the names that agree with it so far. The
// candidates' names are always equally long, and the same in their first `at` letters.
class HostIndex::PatternSearch {
 public:
  using Nodes = std::span<const Index>;
  using Segments = std::span<const NameSegment>;

  PatternSearch(const HostIndex& index, SearchBudget& budget, Bits& found)
      : index_(index), budget_(budget), found_(found) {}

  void add(Segments pattern) {
    if (!pattern.front().ranges.empty()) {
      for (const Nodes nodes : index_.by_length_) match(nodes, 0, pattern);
      return;
    }
    spend_on_bisection(index_.sorted_);
    add_runs(index_.named(pattern.front().literal), pattern.front().literal.size());
  }

 private:
  void match(Nodes nodes, std::size_t at, Segments segments) {
    const auto& [literal, ranges] = segments.front();
    const std::size_t length = index_.name_of(nodes.front()).size();
    nodes = between(nodes, at, literal, literal);
    at += literal.size();
    if (nodes.empty()) return;
    if (ranges.empty() && at == length) add_runs(nodes, at);
    for (const PaddedRange& range : ranges) match_range(nodes, at, range, segments.subspan(1));
  }

  // A range such as 8-120 is taken as 8-9, 10-99 and 100-120.
  void match_range(Nodes nodes, std::size_t at, const PaddedRange& range, Segments rest) {
    budget_.spend(3 * steps_to_allocate);
    const std::size_t letters_left = index_.name_of(nodes.front()).size() - at;
    const std::string first = fmt::format("{:0{}}", range.first, range.width);
    const std::string last = fmt::format("{:0{}}", range.last, range.width);
    for (std::size_t digits = first.size(); digits <= std::min(last.size(), letters_left); ++digits) {
      if (rest.empty() != (digits == letters_left)) continue;
      const std::string low = digits == first.size() ? first : '1' + std::string(digits - 1, '0');
      const std::string high = digits == last.size() ? last : std::string(digits, '9');
      const Nodes within = between(nodes, at, low, high);
      rest.empty() ? add_runs(within, at) : match_after_number(within, at, digits, rest);
    }
  }

  void match_after_number(Nodes nodes, std::size_t at, std::size_t digits, Segments rest) {
    budget_.spend(std::ssize(nodes) * steps_to_look_up);
    const auto number_of = [&](Index node) { return index_.name_of(node).substr(at, digits); };
    while (!nodes.empty()) {
      const std::string_view number = number_of(nodes.front());
      const auto end = std::ranges::find_if(nodes, [&](Index node) { return number_of(node) != number; });
      if (std::ranges::all_of(number, is_digit)) match({nodes.begin(), end}, at + digits, rest);
      nodes = {end, nodes.end()};
    }
  }

  // Adds the nodes whose names have only digits from `at` on. "n1a" sorts between "n10" and "n20".
  void add_runs(Nodes nodes, std::size_t at) {
    while (!nodes.empty()) {
      const auto place = static_cast<std::size_t>(nodes.data() - index_.sorted_.data());
      const Index count = std::min(index_.run_lengths_[place], static_cast<Index>(nodes.size()));
      budget_.spend(steps_to_look_up + 2 * Steps{words_for(count)});
      if (std::ranges::all_of(index_.name_of(nodes.front()).substr(at), is_digit))
        found_.add_range(nodes.front(), nodes.front() + count);
      nodes = nodes.subspan(count);
    }
  }

  // The nodes whose names go on, from `at`, with text from `low` to `high`. Those two are equally long.
  Nodes between(Nodes nodes, std::size_t at, std::string_view low, std::string_view high) {
    spend_on_bisection(nodes);
    const auto text_of = [&](Index node) { return index_.name_of(node).substr(at, low.size()); };
    return {std::ranges::lower_bound(nodes, low, {}, text_of),
            std::ranges::upper_bound(nodes, high, {}, text_of)};
  }

  void spend_on_bisection(Nodes nodes) {
    budget_.spend(static_cast<Steps>(std::bit_width(nodes.size())) * steps_to_look_up);
  }

  const HostIndex& index_;
  SearchBudget& budget_;
  Bits& found_;
};

HostIndex::HostIndex(std::span<const TopologyNode> nodes)
    : nodes_(nodes), sorted_(nodes.size()), run_lengths_(nodes.size(), 1) {
  std::iota(sorted_.begin(), sorted_.end(), 0);
  std::ranges::stable_sort(sorted_, {}, [this](Index node) { return length_then_name(name_of(node)); });
  for (std::size_t next = sorted_.size(); next-- > 1;) {
    const Index node = sorted_[next - 1];
    if (sorted_[next] == node + 1 && differ_only_in_final_number(name_of(node), name_of(node + 1)))
      run_lengths_[next - 1] += run_lengths_[next];
  }
  const auto length_of = [this](Index node) { return name_of(node).size(); };
  for (std::span<const Index> rest = sorted_; !rest.empty(); rest = rest.subspan(by_length_.back().size()))
    by_length_.emplace_back(rest.begin(),
                            std::ranges::upper_bound(rest, length_of(rest.front()), {}, length_of));
}

std::span<const Index> HostIndex::named(std::string_view host) const {
  return std::ranges::equal_range(sorted_, length_then_name(host), {},
                                  [this](Index node) { return length_then_name(name_of(node)); });
}

Bits HostIndex::among(std::string_view hostlist, SearchBudget& budget) const {
  constexpr Steps steps_to_parse_a_byte = 8;
  budget.spend(std::ssize(hostlist) * steps_to_parse_a_byte);
  Bits found(nodes_.size());
  PatternSearch search(*this, budget, found);
  each_name_pattern(hostlist, [&](std::span<const NameSegment> pattern) { search.add(pattern); });
  return found;
}

}  // namespace tutti::match
