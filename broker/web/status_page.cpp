#include "broker/web/status_page.hpp"

#include <algorithm>
#include <array>

#include "broker/web/timeline_layout.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"
#include "core/protocol/wire.hpp"
#include "core/report/drains.hpp"
#include "core/report/timeline.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::web {
namespace {

constexpr std::int64_t jobs_per_page = 100;
constexpr std::int64_t most_jobs_drawn = 20'000;  // more would hold the broker up

std::int64_t number_in(const http::Request& request, std::string_view name, std::int64_t otherwise) {
  return std::min(parse_digits(request.parameter(name)).value_or(otherwise), longest_span.count());
}

// A value that makes no sense counts as absent.
client::ListJobs filter_in(const http::Request& request) {
  client::ListJobs filter{.all = !request.parameter("all").empty(),
                          .user = std::string(trimmed(request.parameter("user"))),
                          .cluster = std::string(request.parameter("cluster"))};
  if (const auto state = from_word<JobState>(request.parameter("state"))) filter.states = {*state};
  add_search(filter, request.parameter("search"));
  for (const std::string_view text : split(request.parameter("id"), ',')) {
    if (const auto id = parse_digits(text)) filter.selector.jobs.push_back({JobId{*id}});
  }
  return filter;
}

std::vector<ClusterView> clusters_of(client::Requester& broker) {
  return broker.ask<client::Clusters>(client::ListClusters{}).clusters;
}

std::optional<JobView> job_in(client::Requester& broker, const http::Request& request,
                              std::string_view name) {
  JobId id{number_in(request, name, 0)};
  if (auto members = members_named(request.parameter(name)); !members.empty()) {
    const client::ListJobs first{.all = true, .limit = 1, .selector = {std::move(members)}, .brief = true};
    for (const JobView& member : broker.ask<client::Jobs>(first).jobs) id = member.id;
  }
  if (id == JobId{}) return std::nullopt;
  client::ReplyBody reply = broker.exchange(client::Show{id});
  if (const auto* refusal = std::get_if<client::Refusal>(&reply);
      refusal && refusal->cause == client::RefusalCause::not_found)
    return std::nullopt;
  return std::move(client::expect<client::Jobs>(std::move(reply)).jobs.at(0));
}

report::JsonObject with_drained_nodes(const ClusterView& cluster, Time now) {
  const std::vector<LoadView> spans = report::drained_spans(cluster);
  const auto present = std::ranges::find_if(
      spans, [&](const LoadView& span) { return span.interval.overlaps({now, now + Seconds{1}}); });
  return report::to_json_object(cluster).add("drained_nodes", present == spans.end() ? 0 : present->nodes);
}

http::Response overview(client::Requester& broker, const http::Request& request) {
  client::ListJobs filter = filter_in(request);
  filter.after = JobId{number_in(request, "after", 0)};
  filter.newest_first = !request.parameter("newest-first").empty();
  std::vector<JobView> jobs = read_jobs(broker, filter, jobs_per_page).jobs;
  const bool more = std::ssize(jobs) > jobs_per_page;
  if (more) jobs.resize(jobs_per_page);

  const Instant now = net::wall_clock();
  std::vector<report::JsonObject> clusters;
  for (const ClusterView& cluster : clusters_of(broker))
    clusters.push_back(with_drained_nodes(cluster, this_second(now)));
  report::JsonObject census;
  for (const auto& [state, count] : broker.ask<client::JobCounts>(client::CountJobs{}).counts)
    census.add(to_word(state), count);
  return http::json_response(report::JsonObject()
                                 .add("now", now)
                                 .add("clusters", clusters)
                                 .add("census", census)
                                 .add("jobs", jobs)
                                 .add("more", more)
                                 .add("resume_after", std::optional<JobId>{}));
}

Interval span_in(const http::Request& request) {
  const Time start{
      Seconds{number_in(request, "start", this_second(net::wall_clock()).time_since_epoch().count())}};
  return {start, start + Seconds{std::max<std::int64_t>(1, number_in(request, "span", 86400))}};
}

// They come from the broker's own records, so that a picture never waits for an agent.
std::vector<JobView> jobs_during(client::Requester& broker, Interval span,
                                 client::ListJobs filter = {.all = true}) {
  filter.during = span;
  return read_jobs(broker, std::move(filter), most_jobs_drawn).jobs;
}

http::Response timeline_svg(client::Requester& broker, const http::Request& request,
                            const std::vector<LoadView>& load) {
  report::Timeline timeline{.span = span_in(request), .clusters = clusters_of(broker), .load = load};
  const std::vector<JobView> jobs = jobs_during(broker, timeline.span);
  for (const JobView& job : jobs) {
    for (const PartView& part : job.parts) {
      if (const auto time = time_on_cluster(part))
        timeline.bookings.push_back({.job = job.id,
                                     .part = part.name,
                                     .cluster = part.cluster,
                                     .interval = *time,
                                     .size = part.size});
    }
  }
  const std::string note =
      std::ssize(jobs) > most_jobs_drawn
          ? fmt::format("jobs after {} are left out; `tutti timeline` draws all", jobs.back().id)
          : "";
  return {.type = "image/svg+xml", .body = draw_svg(timeline, note)};
}

// The levels count every job, and the bars only those that the filter chooses. The job that is open comes
// first.
http::Response timeline_json(client::Requester& broker, const http::Request& request,
                             const std::vector<LoadView>& load) {
  const Interval span = span_in(request);
  const int columns = static_cast<int>(std::clamp<std::int64_t>(number_in(request, "columns", 200), 1, 1000));
  std::vector<JobView> jobs = jobs_during(broker, span);
  const bool is_partial = std::ssize(jobs) > most_jobs_drawn;
  TimelineLayout layout(span, columns, clusters_of(broker), load, jobs);

  const client::ListJobs filter = filter_in(request);
  if (!filter.all || !filter.states.empty() || !filter.selector.empty() ||
      !(filter.user + filter.cluster + filter.search).empty())
    jobs = jobs_during(broker, span, filter);
  // What runs or is booked matters most. Of the rest, a long job says more than many short ones.
  std::ranges::stable_sort(jobs, {}, [](const JobView& job) {
    return std::tuple(is_final(job.state), is_final(job.state) ? -job.elapsed_seconds.value_or(0) : 0,
                      job.start);
  });
  const std::optional<JobView> open = job_in(broker, request, "job");
  if (open) layout.draw(*open);
  for (const JobView& job : jobs) {
    if (!open || job.id != open->id) layout.draw(job);
  }
  return http::json_response(report::JsonObject()
                                 .add_fields(span)
                                 .add("lanes", layout.lanes())
                                 .add("jobs", layout.jobs())
                                 .add("partial", is_partial));
}

}  // namespace

std::optional<http::Response> page_file(std::string_view path) {
  static const std::map<std::string_view, std::string_view> files{
#include "page_files.inc"
  };
  static const std::map<std::string_view, std::string_view> types{{".html", "text/html; charset=utf-8"},
                                                                  {".css", "text/css"},
                                                                  {".js", "text/javascript"},
                                                                  {".svg", "image/svg+xml"}};
  const auto found = files.find(path == "/" ? "/index.html" : path);
  if (found == files.end()) return std::nullopt;
  return http::Response{.type = types.at(found->first.substr(found->first.rfind('.'))),
                        .body = std::string(found->second)};
}

bool StatusPage::has_data_at(std::string_view path) {
  return path == "/overview.json" || path == "/job.json" || path == "/timeline.json" ||
         path == "/timeline.svg";
}

http::Response StatusPage::data_for(const http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  api::LocalRequester broker(post_, "", exchange.stop_token());
  return (request.path.starts_with("/timeline") ? timelines_ : lists_).run(exchange.stop_token(), [&] {
    if (request.path == "/overview.json") return overview(broker, request);
    if (request.path == "/job.json") return http::json_response(job_in(broker, request, "id"));
    return (request.path == "/timeline.svg" ? timeline_svg : timeline_json)(broker, request, *recent_load());
  });
}

// Returns the last known load, and asks for a newer one if that is stale. Agents are thus asked only while
// somebody has the page open.
StatusPage::Load StatusPage::recent_load() {
  constexpr Seconds refresh{5};
  const std::scoped_lock lock(mutex_);
  if (const Instant now = net::wall_clock(); now >= load_requested_at_ + refresh) {
    load_requested_at_ = now;
    const client::Request request{Ticket{1}, client::ListBookings{.with_load = true, .only_load = true}};
    post_("", wire::encode(request), [this](client::ReplyBody reply) {
      const std::scoped_lock arriving(mutex_);
      if (auto* listed = std::get_if<client::Bookings>(&reply))
        load_ = std::make_shared<const std::vector<LoadView>>(std::move(listed->load));
    });
  }
  return load_;
}

}  // namespace tutti::web
