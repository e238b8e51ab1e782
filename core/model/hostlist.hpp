// Ordered lists of host names as Flux RFC 29 and Slurm write them: "login,n[001-128,200]".
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

inline constexpr std::size_t most_hosts = 1'000'000;
inline constexpr std::size_t longest_host_name = 255;

// Lists every name, keeping order and repeats. Each range keeps the zero padding of its first number, and a
// name may hold several brackets, as in Slurm's "r[0-1]n[0-7]". Throws InputError for a list that is
// malformed or too large, before expanding any of it.
std::vector<std::string> expand_hostlist(std::string_view hostlist);

// Returns how many names expand_hostlist would give, and throws for the same input.
std::size_t count_hosts(std::string_view hostlist);

// The first name of a list, or the empty string. Reads no further than that name's pattern.
std::string first_host(std::string_view hostlist);

// Calls `visit` with each name that expand_hostlist would give, without keeping them all.
void each_host(std::string_view hostlist, const std::function<void(const std::string&)>& visit);

// Numbers that are written with at least `width` digits. Both ends are included.
struct PaddedRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::size_t width = 0;
};

// Literal text, then the bracket that follows it. Only a pattern's last segment may have no bracket.
struct NameSegment {
  std::string_view literal;
  std::vector<PaddedRange> ranges;
};

// Calls `visit` with each pattern of a list, unexpanded: "login,r[0-1]n[0-7]" has two. Throws InputError on
// reaching the place where the list is malformed or too large.
void each_name_pattern(std::string_view hostlist,
                       const std::function<void(std::span<const NameSegment>)>& visit);

// Compresses names into a host list. Keeps order and repeats, and writes at most one bracket in a name.
std::string to_hostlist(std::span<const std::string> hosts);

// A host name split before its final number: "n007" has the prefix "n" and the digits "007". The members are
// views of the name, which must outlive them.
struct NumberedHost {
  explicit NumberedHost(std::string_view name);

  // Does this name come next after `previous`, in a range that began with `first`?
  [[nodiscard]] bool continues(const NumberedHost& first, const NumberedHost& previous) const;

  std::string_view prefix;
  std::string_view digits;  // empty if the name does not end in a number
  std::int64_t number = 0;
};

// Orders names so that "n2" comes before "n10", which makes their host list short.
bool precedes_by_number(std::string_view left, std::string_view right);

// Writes a host list range by range, for callers that know their ranges already. The names
// must outlive the writer.
class HostlistWriter {
 public:
  void add(const NumberedHost& first, const NumberedHost& last);
  [[nodiscard]] std::string finish();

 private:
  void close_bracket();

  std::string text_;
  std::string_view prefix_;
  std::string ranges_;  // of the bracket that is open
};

}  // namespace tutti
