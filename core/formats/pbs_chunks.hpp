// Parses PBS's `select` and Torque's `nodes` into chunks: sets of resources that each come from one node.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/formats/directive_options.hpp"

namespace tutti {

struct PbsChunk {
  std::int64_t count = 1;  // of chunks like this
  std::int64_t ncpus = 1;
  std::int64_t mpiprocs = 1;
  std::int64_t ompthreads = 0;  // 0 if not given, like the next two
  std::int64_t memory_mb = 0;
  std::int64_t ngpus = 0;
  std::string gpu_type;
  std::string host;
  std::set<std::string> properties;  // "^name" for one that the node must lack
};

// All throw InputError.

// Reads "4:ncpus=8:mem=16gb+1:ncpus=1".
std::vector<PbsChunk> read_pbs_select(const Value& select, OptionNotes& notes);
// Reads "2:ppn=8:gpus=1:fast+n7", without any "#suffix".
std::vector<PbsChunk> read_torque_nodes(const Value& nodes, OptionNotes& notes);

// Reads a size such as "16gb", where a bare number is bytes, and rounds it up.
std::int64_t as_pbs_megabytes(const Value& size);

void note_unknown_pbs_resource(const Value& resource, OptionNotes& notes);

}  // namespace tutti
