#include "broker/scheduler/job_signature.hpp"

#include "core/protocol/codec.hpp"

namespace tutti::broker {

JobSignature signature_of(const Job& job) {
  const JobSpec& spec = *job.spec;
  codec::Packer out;
  const auto add = [&](const auto&... values) { (codec::pack(out, values), ...); };

  // Links name parts, and are rare enough that a job with links simply equals no other.
  add(job.user, job.smallest_nodes, spec.queue, spec.bank, spec.links.empty() ? JobId{} : job.id);
  for (const PartSpec& part : spec.parts) {
    add(part.clusters, part.request, part.offset, part.duration, part.split, part.launch.account,
        part.launch.qos, part.per_cluster.size());
    for (const auto& [cluster, overrides] : part.per_cluster)
      add(cluster, overrides.partition, overrides.launch.account, overrides.launch.qos);
  }
  return JobSignature{out.finish()};
}

}  // namespace tutti::broker
