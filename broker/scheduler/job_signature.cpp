#include "broker/scheduler/job_signature.hpp"

#include "broker/placement/search_request.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::broker {

JobSignature signature_of(const Job& job) {
  const JobSpec& spec = *job.spec;
  codec::Packer out;
  const auto add = [&](const auto&... values) { (codec::pack(out, values), ...); };

  const auto add_launch = [&](const Launch& launch) {
    const Launch placed = what_placement_needs(launch);
    add(placed.script, placed.account, placed.qos, placed.tasks, placed.tasks_per_node, placed.cores_per_task,
        placed.sbatch_options, placed.extra_options, placed.arguments, placed.is_allocation,
        placed.takes_input, placed.image);
  };
  // Links name parts, and inputs decide how soon a job can start, so a job with either equals no other.
  add(job.user, job.smallest_nodes, job.forgoes_commands, spec.queue, spec.bank,
      spec.links.empty() && !has_inputs(spec) ? JobId{} : job.id);
  for (const PartSpec& part : spec.parts) {
    add(part.clusters, part.request, part.offset, part.duration, part.split, part.features,
        part.per_cluster.size(), part.files.empty(), part.uses_services);
    add_launch(part.launch);
    for (const auto& [cluster, overrides] : part.per_cluster) {
      add(cluster, overrides.partition, overrides.reservation);
      add_launch(overrides.launch);
    }
  }
  return JobSignature{out.finish()};
}

}  // namespace tutti::broker
