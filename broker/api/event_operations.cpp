// The operation that sends changes to jobs as server-sent events.
#include <set>

#include "broker/api/call.hpp"
#include "broker/http/thread_priority.hpp"
#include "core/formats/value_readers.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::api {
namespace {

class EventStream {
 public:
  explicit EventStream(Call& call) : call_(call) {
    take_ids_as_operands(call.arguments);
    client::ListJobs filter = job_filter(call.arguments, call.arguments.operands);
    states_ = std::exchange(filter.states, {});
    selector_ = filter.selector;
    hub_can_choose_ = selector_.empty() || names_only_ids(filter);
    for (const client::JobReference& each : selector_.jobs) ids_.insert(each.job);
  }

  void respond() {
    const std::int64_t newest = call_.broker.newest_event();
    const client::Events first =
        call_.broker.ask<client::Events>(client::ReadEvents{first_cursor(newest), false, selector_});
    call_.exchange.close_afterwards();
    call_.exchange.begin_response({.type = "text/event-stream", .headers = {{"X-Accel-Buffering", "no"}}});
    call_.session.end_with_token();
    send(first);
    while (cursor_ < newest) send(ask_broker());
    if (call_.arguments.has("until-now")) return;

    call_.services.events.start(newest);
    // A job's start is an event, which wakes every stream just when the broker and the agents are in a hurry.
    http::lower_thread_priority(19);
    if (call_.arguments.has("from-now")) send_keep_alive();
    while (call_.exchange.is_client_waiting()) send_news();
  }

 private:
  [[nodiscard]] std::optional<std::int64_t> first_cursor(std::int64_t newest) const {
    if (const std::string_view last = call_.request().header("last-event-id"); !last.empty())
      return at_place("Last-Event-ID", [&] { return parse_count(last); });
    if (!call_.arguments.has("from-now")) return call_.arguments.parsed("after", parse_count);
    if (call_.arguments.has("after")) throw InputError("from-now and after exclude each other; keep one");
    return newest;
  }

  client::Events ask_broker() {
    return call_.broker.ask<client::Events>(client::ReadEvents{cursor_, false, selector_});
  }

  // Only the broker knows a job's labels, name and array, so such a stream asks it, at a slower pace.
  void send_news() {
    constexpr Seconds time_between_checks{2};
    constexpr Seconds time_between_keep_alives{15};
    constexpr Millis time_between_questions{500};
    const auto batches =
        call_.services.events.await(cursor_, time_between_checks, call_.exchange.stop_token());
    if (!batches) {
      send(ask_broker());
    } else if (hub_can_choose_) {
      for (const auto& batch : *batches) send(*batch, ids_);
    } else if (!batches->empty()) {
      while (cursor_ < batches->back()->cursor) send(ask_broker());
      stream::pause_for(time_between_questions, call_.exchange.stop_token());
    }
    if (std::chrono::steady_clock::now() > last_write_ + time_between_keep_alives) send_keep_alive();
  }

  void send(const client::Events& page) {
    if (page.missed)
      write("event: missed\ndata: {\"detail\":\"some events after that cursor are no longer kept\"}\n\n");
    send(EventBatch(page), {});
  }

  void send(const EventBatch& batch, const std::set<JobId>& only) {
    std::string text;
    for (const EventBatch::Entry& event : batch.entries) {
      if (event.cursor > cursor_ && (only.empty() || only.contains(event.job)) &&
          (states_.empty() || std::ranges::count(states_, event.state) > 0)) {
        text += event.text;
        last_id_ = event.cursor;
      }
    }
    cursor_ = batch.cursor;
    if (!text.empty()) write(text);
  }

  // An id without data moves the client's Last-Event-ID on, and is no event.
  void send_keep_alive() {
    write(std::exchange(last_id_, cursor_) == cursor_ ? ":\n\n" : fmt::format("id: {}\n\n", cursor_));
  }

  void write(std::string_view text) {
    call_.exchange.write(text);
    last_write_ = std::chrono::steady_clock::now();
  }

  Call& call_;
  client::JobSelector selector_;
  std::vector<JobState> states_;
  std::set<JobId> ids_;
  bool hub_can_choose_ = false;
  std::int64_t cursor_ = 0;
  std::optional<std::int64_t> last_id_;
  std::chrono::steady_clock::time_point last_write_ = std::chrono::steady_clock::now();
};

}  // namespace

std::vector<Operation> event_operations() {
  return {{"streamEvents", [](Call& call) { EventStream(call).respond(); }}};
}

}  // namespace tutti::api
