#include "core/formats/job_size.hpp"

#include <string>
#include <tuple>
#include <type_traits>

namespace tutti {
namespace {

// Adds up the strings in a value that lists its fields. Each item of a list counts for one byte more.
template <class T>
std::size_t text_bytes_in(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return value.size();
  } else if constexpr (requires { value.fields(); }) {
    return std::apply([](const auto&... field) { return (text_bytes_in(field) + ...); }, value.fields());
  } else if constexpr (requires { value.second; }) {
    return text_bytes_in(value.first) + text_bytes_in(value.second);
  } else if constexpr (requires { value.begin(); }) {
    std::size_t bytes = 0;
    for (const auto& item : value) bytes += 1 + text_bytes_in(item);
    return bytes;
  } else {
    return 0;
  }
}

}  // namespace

void JobSizeLimit::add(const PartSpec& part, const Value& place) {
  add_bytes(text_bytes_in(part.clusters) + text_bytes_in(part.request) + text_bytes_in(part.launch), place);
}

void JobSizeLimit::add(const ClusterOverrides& overrides, const Value& place) {
  add_bytes(text_bytes_in(overrides), place);
}

void JobSizeLimit::add_bytes(std::size_t bytes, const Value& place) {
  bytes_ += bytes;
  if (bytes_ > max_job_bytes)
    place.fail("the job is over the limit of 4 MiB; keep large data out of the job's file and its scripts");
}

}  // namespace tutti
