#include "tests/bench/extreme/job_file_writer.hpp"

#include <nlohmann/json.hpp>

namespace tutti {
namespace {

using Json = nlohmann::json;

Json json_of(const std::vector<Resource>& resources) {
  Json list = Json::array();
  for (const Resource& resource : resources) {
    list.push_back({{"type", resource.type},
                    {"count", {{"min", resource.count.min}, {"max", resource.count.max}}},
                    {"exclusive", resource.exclusive}});
    if (!resource.with.empty()) list.back()["with"] = json_of(resource.with);
  }
  return list;
}

Json json_of(const Constraint& constraint) {
  Json operands = constraint.values;
  for (const Constraint& term : constraint.terms) operands.push_back(json_of(term));
  return {{to_word(constraint.op), operands}};
}

Json json_of(const PartSpec& part) {
  Json entry{{"name", part.name},
             {"jobspec", {{"resources", json_of(part.request.resources)}}},
             {"offset", to_text(part.offset)},
             {"split", part.split.has_value()},
             {"command", part.launch.command},
             {"env", part.launch.env},
             {"output", part.launch.output}};
  if (!part.clusters.empty()) entry["cluster"] = part.clusters;
  if (part.duration) entry["duration"] = to_text(*part.duration);
  for (const auto& [cluster, overrides] : part.per_cluster)
    entry["per-cluster"][cluster]["command"] = overrides.launch.command;
  for (const Constraint& term : part.request.constraint.terms) {
    if (term.op == Constraint::Op::properties) {
      entry["requires"] = term.values;
    } else {
      entry["jobspec"]["attributes"]["system"]["constraints"] = json_of(term);
    }
  }
  return entry;
}

}  // namespace

std::string as_job_file(const JobSpec& job) {
  Json file{{"duration", to_text(*job.duration)}};
  for (const PartSpec& part : job.parts) file["parts"].push_back(json_of(part));
  for (const LinkSpec& link : job.links)
    file["links"].push_back({{"between", Json::array({link.from, link.to})}});
  for (const Dependency& dependency : job.dependencies)
    file["dependency"].push_back("afterany:" + std::to_string(static_cast<std::int64_t>(dependency.job)));
  return file.dump();
}

}  // namespace tutti
