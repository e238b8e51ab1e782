#include "core/formats/pbs_chunks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/formats/value_readers.hpp"
#include "core/model/task_request.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Calls `read` with the fields of each chunk of the list, and collects what it returns.
template <class Reader>
std::vector<PbsChunk> read_pbs_chunk_list(const Value& list, Reader read) {
  constexpr std::size_t most_kinds = 1024;
  std::vector<PbsChunk> chunks;
  for (const auto text : split(list.text.empty() ? "+" : std::string_view(list.text), '+')) {
    if (chunks.size() == most_kinds)
      list.fail(fmt::format("{}: at most {} chunks may be joined by '+'; give counts", list.key, most_kinds));
    std::vector<Value> fields;
    for (const auto field : split(text, ':')) fields.push_back(setting_in(list, field));
    if (fields.empty() || std::ranges::count(fields, "", &Value::key) > 0)
      list.fail(list.key + ": a chunk or one of its fields is empty; remove the stray ':' or '+'");
    chunks.push_back(read(std::span<const Value>(fields)));
  }
  return chunks;
}

// Removes the chunk's count from the front of its fields, if it has one.
std::optional<std::int64_t> take_pbs_chunk_count(const Value& list, std::span<const Value>& fields) {
  const Value& first = fields.front();
  if (!first.text.empty() || first.key.find_first_not_of("0123456789") != std::string::npos)
    return std::nullopt;
  fields = fields.subspan(1);
  return setting_in(list, list.key + "=" + first.key).as_integer(1, largest_task_count);
}

void read_pbs_chunk_resource(const Value& resource, PbsChunk& chunk, OptionNotes& notes) {
  static const std::map<std::string_view, std::int64_t PbsChunk::*> counts{
      {"ncpus", &PbsChunk::ncpus},          {"cpp", &PbsChunk::ncpus},   {"mpiprocs", &PbsChunk::mpiprocs},
      {"ppn", &PbsChunk::mpiprocs},         {"ngpus", &PbsChunk::ngpus}, {"gpus", &PbsChunk::ngpus},
      {"ompthreads", &PbsChunk::ompthreads}};
  const auto name = lower_case(resource.key);
  const auto value = lower_case(resource.text);
  if (const auto count = counts.find(name); count != counts.end()) {
    chunk.*count->second = resource.as_integer(0, largest_task_count);
  } else if (name == "mem") {
    chunk.memory_mb = as_pbs_megabytes(resource);
  } else if (name == "host" || name == "vnode") {
    chunk.host = resource.text;
  } else if (name == "gpu_type" || name == "gpu_model") {
    chunk.gpu_type = value;
  } else if (name == "walltime" || name == "place") {
    resource.fail(resource.key + " is for the whole job; put ',' before it, not ':'");
  } else if (value == "true" || value == "false") {
    chunk.properties.insert((value == "true" ? "" : "^") + resource.key);
  } else {
    note_unknown_pbs_resource(resource, notes);
  }
}

void read_torque_property(const Value& property, PbsChunk& chunk, OptionNotes& notes) {
  static constexpr auto gpu_modes =
      word_list("default", "shared", "exclusive", "exclusive_thread", "exclusive_process", "reseterr");
  if (chunk.ngpus > 0 && std::ranges::count(gpu_modes, property.key) > 0) {
    notes.add(property, "the mode of a GPU is left as the site has set it");
  } else {
    chunk.properties.insert(property.key);
  }
}

}  // namespace

std::vector<PbsChunk> read_pbs_select(const Value& select, OptionNotes& notes) {
  return read_pbs_chunk_list(select, [&](std::span<const Value> fields) {
    PbsChunk chunk{.count = take_pbs_chunk_count(select, fields).value_or(1)};
    for (const auto& field : fields) {
      if (field.text.empty())
        field.fail(fmt::format("{}: {} has no value; write NAME=VALUE", select.key, excerpt(field.key)));
      read_pbs_chunk_resource(field, chunk, notes);
    }
    return chunk;
  });
}

std::vector<PbsChunk> read_torque_nodes(const Value& nodes, OptionNotes& notes) {
  return read_pbs_chunk_list(nodes, [&](std::span<const Value> fields) {
    PbsChunk chunk;
    if (const auto count = take_pbs_chunk_count(nodes, fields)) {
      chunk.count = *count;
    } else if (fields.front().text.empty()) {
      chunk.host = fields.front().key;
      fields = fields.subspan(1);
    }
    for (const auto& field : fields)
      field.text.empty() ? read_torque_property(field, chunk, notes)
                         : read_pbs_chunk_resource(field, chunk, notes);
    // Here ncpus is for each process.
    chunk.ncpus = std::min(chunk.ncpus * chunk.mpiprocs, largest_task_count);
    return chunk;
  });
}

std::int64_t as_pbs_megabytes(const Value& size) {
  return parsed(size, [](const std::string& text) {
    constexpr std::int64_t bytes_in_word = 8;
    const bool in_words = text.ends_with('w') || text.ends_with('W');
    const auto amount = in_words ? text.substr(0, text.size() - 1) : text;
    const bool has_unit = amount.find_first_not_of("0123456789.") != std::string::npos;
    const auto megabytes = parse_memory_mb(has_unit ? amount : amount + "b") * (in_words ? bytes_in_word : 1);
    return std::min(megabytes, largest_memory_mb);
  });
}

void note_unknown_pbs_resource(const Value& resource, OptionNotes& notes) {
  notes.add(resource,
            "Tutti does not know this resource, so it is not booked, enforced or used to choose nodes");
}

}  // namespace tutti
