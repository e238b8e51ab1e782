#include "broker/web/status_server.hpp"

#include "core/model/text.hpp"
#include "core/report/json.hpp"
#include "core/report/timeline.hpp"

namespace tutti::web {
namespace {

constexpr std::int64_t jobs_per_page = 100;
constexpr std::size_t max_bookings_drawn = 10'000;  // more would hold the broker up
constexpr Seconds load_refresh{5};

constexpr const char* page_html =
#include "index.html.inc"
    ;
constexpr const char* page_css =
#include "page.css.inc"
    ;
constexpr const char* page_js =
#include "page.js.inc"
    ;

std::string_view parameter(const RequestTarget& target, std::string_view name) {
  const auto found = target.query.find(name);
  return found == target.query.end() ? std::string_view{} : found->second;
}

std::int64_t number_in(const RequestTarget& target, std::string_view name, std::int64_t otherwise) {
  return std::min(parse_digits(parameter(target, name)).value_or(otherwise), longest_span.count());
}

template <class T>
Response as_json(const T& value) {
  return {.type = "application/json", .body = report::json_of(value)};
}

Response overview(const broker::Engine& engine, const RequestTarget& target) {
  client::ListJobs filter{.after = JobId{number_in(target, "after", 0)}, .limit = jobs_per_page};
  if (const auto state = from_word<JobState>(parameter(target, "state"))) filter.states = {*state};
  filter.all = !filter.states.empty() && is_final(filter.states.front());
  report::JsonObject jobs_by_state;
  for (const auto& [state, count] : engine.jobs_by_state()) jobs_by_state.add(to_word(state), count);
  const client::Jobs page = engine.jobs(filter);
  return as_json(report::JsonObject()
                     .add("now", net::wall_clock())
                     .add("clusters", engine.clusters())
                     .add("census", jobs_by_state)
                     .add("jobs", page.jobs)
                     .add("more", page.more)
                     .add("resume_after", page.resume_after));
}

void add_bookings(const JobView& job, std::vector<BookingView>& bookings) {
  for (const auto& part : job.parts) {
    if (!part.start || !part.end || is_final(part.state)) continue;
    bookings.push_back({.job = job.id,
                        .part = part.name,
                        .cluster = part.cluster,
                        .interval = {*part.start, *part.end},
                        .size = part.size});
  }
}

// The bookings come from the broker's own jobs, so that the picture never waits for an agent.
Response timeline_svg(const broker::Engine& engine, const std::vector<LoadView>& load,
                      const RequestTarget& target) {
  const Time start{Seconds{
      number_in(target, "start", std::chrono::floor<Seconds>(net::wall_clock()).time_since_epoch().count())}};
  report::Timeline timeline{
      .span = {start, start + Seconds{std::max<std::int64_t>(1, number_in(target, "span", 86400))}},
      .clusters = engine.clusters(),
      .load = load};
  client::ListJobs filter{.states = {JobState::reserved, JobState::starting, JobState::running},
                          .limit = jobs_per_page};
  bool more = true;
  while (more && timeline.bookings.size() < max_bookings_drawn) {
    const auto page = engine.jobs(filter);
    for (const auto& job : page.jobs) add_bookings(job, timeline.bookings);
    more = page.more && !page.jobs.empty();
    if (more) filter.after = page.jobs.back().id;
  }
  const auto note =
      more ? fmt::format("jobs after {} are left out; `tutti timeline` draws all", filter.after) : "";
  return {.type = "image/svg+xml", .body = draw_svg(timeline, note)};
}

}  // namespace

StatusServer::StatusServer(net::EventLoop& loop, std::string_view address, const broker::Engine& engine,
                           net::Callback request_site_load)
    : engine_(engine),
      request_site_load_(std::move(request_site_load)),
      server_(loop, address, [this](const RequestTarget& target) { return answer(target); }) {}

// Returns the last known load, and asks for a newer one if that is stale. Agents are thus asked only while
// somebody has the page open.
const std::vector<LoadView>& StatusServer::recent_load() {
  if (const Instant now = net::wall_clock(); now >= load_requested_at_ + load_refresh) {
    load_requested_at_ = now;
    request_site_load_();
  }
  return load_;
}

Response StatusServer::answer(const RequestTarget& target) {
  const auto& path = target.path;
  if (path == "/") return {.type = "text/html; charset=utf-8", .body = page_html};
  if (path == "/page.css") return {.type = "text/css", .body = page_css};
  if (path == "/page.js") return {.type = "text/javascript", .body = page_js};
  if (path == "/overview.json") return overview(engine_, target);
  if (path == "/timeline.svg") return timeline_svg(engine_, recent_load(), target);
  if (path == "/job.json") return as_json(engine_.job(JobId{number_in(target, "id", 0)}));
  if (path == "/metrics")
    return {.type = "text/plain; version=0.0.4",
            .body = metrics_.text(engine_.jobs_by_state(), engine_.clusters())};
  if (path == "/healthz") return {.body = "ok\n"};
  return {.status = 404, .body = "not found\n"};
}

}  // namespace tutti::web
