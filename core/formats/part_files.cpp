#include "core/formats/part_files.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "core/formats/dependencies.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::string as_part_path(const Value& value) {
  if (trimmed(value.as_text()).empty()) value.fail("a path is empty");
  return normal_path(value.text);
}

std::int64_t as_bytes(const Value& size) {
  return std::min(parsed(size, parse_memory_mb), std::int64_t{1} << 40) << 20;
}

Input read_job_input(const Value& entry) {
  allow_keys(entry, {"job", "part", "to"});
  const Value* to = entry.find("to");
  const Value* part = entry.find("part");
  const auto [job, whole_array] = parsed(entry.at("job"), parse_job_or_array);
  return {.source = Input::Source::job,
          .path = to != nullptr ? as_part_path(*to) : "",
          .from = part != nullptr ? part->as_text() : "",
          .job = job,
          .whole_array = whole_array};
}

// An upload that the broker has already, as `tutti show --spec` names it.
Input read_stored_input(const Value& entry) {
  allow_keys(entry, {"stored", "to", "size"});
  const Value* size = entry.find("size");
  return {.path = as_part_path(entry.at("to")),
          .digest = lower_case(trimmed(entry.at("stored").as_text())),
          .bytes = size != nullptr ? as_bytes(*size) : 0};
}

Input input_from(const Value& from, const Value* to) {
  const bool by_url = is_url(from.as_text());
  Input input{.source = by_url ? Input::Source::url : Input::Source::upload,
              .from = by_url ? from.text : as_part_path(from)};
  const std::string place = by_url ? from.text.substr(0, from.text.find_first_of("?#")) : input.from;
  input.path = to != nullptr ? as_part_path(*to) : std::filesystem::path(place).filename().string();
  // A host's name, which may come with a password, must not become the file's.
  const bool is_only_a_host = by_url && std::ranges::count(place, '/') == 2;
  if (input.path.empty() || (to == nullptr && is_only_a_host))
    from.fail("say where this goes, as in {from: URL, to: data/file}");
  return input;
}

Input read_input(const Value& entry) {
  if (!entry.is_map()) {
    if (is_url(entry.as_text())) return input_from(entry, nullptr);
    const std::string path = as_part_path(entry);
    if (path != "." && (!is_path_below(path) || path.starts_with("~/"))) {
      entry.fail(
          fmt::format("the input {} is not below the job file's folder; write {{from: PATH, to: NAME}}",
                      excerpt(entry.text)));
    }
    return {.path = path};
  }
  if (entry.find("job") != nullptr) return read_job_input(entry);
  if (entry.find("stored") != nullptr) return read_stored_input(entry);
  allow_keys(entry, {"from", "to", "size", "sha256"});
  Input input = input_from(entry.at("from"), entry.find("to"));
  for (const char* key : {"size", "sha256"}) {
    if (entry.find(key) != nullptr && input.source != Input::Source::url)
      entry.at(key).fail(fmt::format("{} is only for an input by URL; remove it", key));
  }
  if (const Value* size = entry.find("size")) input.bytes = as_bytes(*size);
  if (const Value* digest = entry.find("sha256")) input.digest = lower_case(trimmed(digest->as_text()));
  return input;
}

std::span<const Value> entries_of(const Value& map, std::string_view key) {
  const Value* value = map.find(key);
  return value != nullptr ? value->as_one_or_more() : std::span<const Value>{};
}

}  // namespace

void read_files_and_services(const Value& entry, PartSpec& part) {
  for (const Value& input : entries_of(entry, "inputs")) part.files.inputs.push_back(read_input(input));
  for (const Value& pattern : entries_of(entry, "outputs"))
    part.files.outputs.push_back(as_part_path(pattern));
  for (const Value& pattern : entries_of(entry, "keep")) part.files.keep.push_back(as_part_path(pattern));
  const Value* serves = entry.find("serves");
  if (serves == nullptr) return;
  if (!serves->is_map()) serves->fail("serves gives each port a name, as in {coupler: 5000}");
  for (const Value& service : serves->as_map())
    part.serves[service.key] = static_cast<int>(service.as_integer(1, 65535));
}

}  // namespace tutti
