#include "core/requests/federation_requests.hpp"

#include <algorithm>

#include "core/model/hostlist.hpp"
#include "core/net/loop.hpp"
#include "core/requests/argument_values.hpp"

namespace tutti {
namespace {

std::string hosts_operand(const Arguments& arguments) {
  auto hosts = optional_operand(arguments, 1);
  // An empty variable in a script must not drain a whole cluster.
  if (arguments.operands.size() > 1 && count_hosts(hosts) == 0)
    throw InputError("HOSTS is empty; leave it out to mean all");
  return hosts;
}

[[noreturn]] void refuse_end_before_start(const Arguments& arguments) {
  throw InputError(arguments.spelling("end") + " must be after " + arguments.spelling("start"));
}

}  // namespace

client::Drain drain_of(const Arguments& arguments) {
  const auto start = time_option(arguments, "start");
  client::Drain drain{.cluster = arguments.operands[0],
                      .hosts = hosts_operand(arguments),
                      .start = start,
                      .end = time_option(arguments, "end", WhichDay::after(start)),
                      .reason = arguments.text("reason"),
                      .dry_run = arguments.has("dry-run")};
  if (drain.end && drain.end <= drain.start) refuse_end_before_start(arguments);
  return drain;
}

client::Resume resume_of(const Arguments& arguments) {
  return {arguments.operands[0], hosts_operand(arguments)};
}

std::vector<UsageView> read_usage(client::Requester& broker, const Arguments& arguments) {
  const auto start = time_option(arguments, "start", WhichDay::past());
  const auto end = time_option(arguments, "end", start ? WhichDay::after(start) : WhichDay::past());
  const Interval period{start.value_or(Time{}), end.value_or(never)};
  if (period.end <= period.start) refuse_end_before_start(arguments);
  auto usage = broker.ask<client::Usage>(client::ShowUsage{period}).usage;
  for (const auto& [name, field] :
       {std::pair{"bank", &UsageView::bank}, {"user", &UsageView::user}, {"cluster", &UsageView::cluster}}) {
    if (arguments.has(name))
      std::erase_if(usage, [&](const UsageView& view) { return view.*field != arguments.text(name); });
  }
  return usage;
}

report::Timeline fetch_timeline(client::Requester& broker) {
  auto held = broker.ask<client::Bookings>(client::ListBookings{.with_load = true});
  for (const auto& cluster : held.unreachable) broker.notify("no answer from " + cluster);
  return {.clusters = broker.ask<client::Clusters>(client::ListClusters{}).clusters,
          .bookings = std::move(held.bookings),
          .load = std::move(held.load)};
}

report::Timeline read_timeline(client::Requester& broker, const Arguments& arguments,
                               std::optional<JobSpec> job) {
  const auto start = time_option(arguments, "start").value_or(this_second(net::wall_clock()));
  const auto end = time_option(arguments, "end", WhichDay::after(start));
  if (end && end <= start) refuse_end_before_start(arguments);

  report::Timeline timeline = fetch_timeline(broker);
  if (const auto names = arguments.texts("cluster"); !names.empty()) {
    std::erase_if(timeline.clusters,
                  [&](const ClusterView& cluster) { return std::ranges::count(names, cluster.name) == 0; });
    if (timeline.clusters.empty())
      throw client::RequestRefused(
          client::not_found("there is no such cluster; `tutti clusters` lists them"));
  }
  if (job) timeline.windows = broker.ask<client::Windows>(client::FindWindows{*std::move(job)}).windows;
  timeline.span = end ? Interval{start, *end} : natural_span(timeline, start);
  return timeline;
}

}  // namespace tutti
