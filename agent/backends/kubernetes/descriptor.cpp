#include "agent/backends/kubernetes/descriptor.hpp"

#include "agent/backends/batch/batch_descriptor.hpp"
#include "agent/backends/kubernetes/kubernetes.hpp"
#include "agent/backends/kubernetes/settings.hpp"

namespace tutti::agent {

BackendDescriptor kubernetes_descriptor() {
  BackendDescriptor descriptor = batch_descriptor({.name = "kubernetes",
                                                   .source_prefix = "kubernetes:",
                                                   .overhead = kubernetes_overhead,
                                                   .poll_interval = kubernetes_poll_interval,
                                                   .read_source = &read_source_as_file,
                                                   .make = &make_kubernetes});
  descriptor.nodes_share_files = false;
  descriptor.read_settings = &read_kubernetes_settings;
  // Pods see no spool, so the back end has a trial job of its own.
  descriptor.check_site = [check = descriptor.check_site](const BackendConfig& config, DoctorContext context,
                                                          DoctorReport& report) {
    context.spool_probe.reset();
    check(config, context, report);
  };
  return descriptor;
}

}  // namespace tutti::agent
