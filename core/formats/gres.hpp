// Parses Slurm's lists of generic resources (GRES) and of licences, as scripts, slurm.conf and Slurm's own
// commands write them. Names come back in lower case.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/model/request.hpp"

namespace tutti {

struct Gres {
  std::string name;
  std::string type;
  std::int64_t count = 1;

  [[nodiscard]] std::string name_and_type() const { return type.empty() ? name : name + ':' + type; }
};

// Reads a list such as "gpu:a100:4(S:0-1),nvme:2K" or "gres/gpu=1". It takes any text, since a site's own
// listing must never be refused.
std::vector<Gres> parse_gres(std::string_view text);

// Reads a list such as "qpu,matlab@flexlm:2" in the same way.
Amounts parse_licenses(std::string_view text);

// Gives a node the GPUs and the other resources of its Gres setting.
void set_gres(NodeSpec& node, std::string_view text);

// The rest read what a user asks for, and throw InputError.

// Returns the amounts as TaskRequest::gres names them, and notes any type of GPU in the request.
Amounts read_requested_gres(std::string_view text, ResourceRequest& request);
// These two take a line as sbatch does, a list, or a map such as {nvme: 200}.
Amounts as_gres(const Value& value, ResourceRequest& request);
Amounts as_licenses(const Value& value);
// All of a part's GPUs are of one type, whichever options name it. An empty type changes nothing.
void require_gpu_type(ResourceRequest& request, const std::string& type);

}  // namespace tutti
