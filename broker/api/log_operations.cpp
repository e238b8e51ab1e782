// The operation that reads a part's output: whole, in part, or as it comes.
#include "broker/api/call.hpp"
#include "broker/http/byte_range.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"
#include "core/requests/part_log_reader.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::api {
namespace {

using Sink = PartLogReader::Sink;

class LogRequest {
 public:
  explicit LogRequest(Call& call)
      : call_(call),
        job_(call.broker.show(one_job_named(call.broker, call.arguments.operands[0]))),
        attempt_(call.arguments.parsed("attempt", parse_attempt)),
        tail_(call.arguments.parsed("tail", parse_count)),
        follows_(call.arguments.has("follow")) {
    if (attempt_ > job_.attempt)
      throw http::Problem(
          404, fmt::format("job {} has no attempt {}; its latest is {}", job_.id, *attempt_, job_.attempt));
  }

  void respond() {
    if (follows_ || tail_ || call_.request().header("range").empty()) return stream_all();
    const std::int64_t size = present_size();
    const auto range = http::requested_range(call_.request(), size);
    const http::ByteRange wanted = range.value_or(http::ByteRange{0, size});
    call_.exchange.begin_response(http::bytes_response(range, size), wanted.length());
    read(wanted, [&](std::string_view bytes) { call_.exchange.write(bytes); });
  }

 private:
  // A part that could have been split, and was not, is the share NAME.0.
  [[nodiscard]] const PartView& part() const {
    const std::string& wanted = call_.arguments.operands[1];
    const auto is_share = [&](const PartView& each) { return each.name.starts_with(wanted + '.'); };
    const bool has_one_share = std::ranges::count_if(job_.parts, is_share) == 1;
    std::vector<std::string_view> names;
    for (const PartView& each : job_.parts) {
      if (each.name == wanted || (has_one_share && is_share(each))) return each;
      if (is_share(each)) refuse_split_part(wanted, each.name);
      names.push_back(each.name);
    }
    throw http::Problem(
        404, fmt::format("job {} has no part {}; {}", job_.id, excerpt(wanted), suggestion(wanted, names)));
  }

  // The response begins only once the broker has allowed it, or with the first bytes.
  void stream_all() {
    constexpr Millis poll_interval{250};
    const Sink sink = [&](std::string_view bytes) {
      if (!call_.exchange.has_responded()) call_.exchange.begin_response(http::bytes_response({}, 0));
      call_.exchange.write(bytes);
    };
    if (follows_) call_.session.end_with_token();
    std::optional<PartLogReader> log;
    for (std::string name;; job_ = call_.broker.show(job_.id)) {
      if (std::exchange(name, part().name) != part().name) {
        log.emplace(job_.id, name, attempt_);
        if (tail_) pass_on_tail(*log, sink);
      }
      log->catch_up(call_.broker, part().cluster, sink);
      const bool is_last_poll = !follows_ || is_final(job_.state) || log->finished();
      if (log->denied() || (log->failed() && is_last_poll)) throw client::RequestRefused(*log->refusal());
      sink("");
      if (is_last_poll || !call_.exchange.is_client_waiting()) return;
      stream::pause_for(poll_interval, call_.exchange.stop_token());
    }
  }

  // The lines are gathered in memory, and may be the whole log.
  void pass_on_tail(PartLogReader& log, const Sink& sink) {
    const auto slot = call_.begin_work(large_bodies);
    log.pass_on_tail(call_.broker, *tail_, job_.attempt,
                     [&](std::string_view bytes) { bytes.empty() ? void() : sink(bytes); });
  }

  // The output of a job with one attempt can be read from any byte. That of several is in several places, and
  // has to be read from its start.
  void read(http::ByteRange wanted, const Sink& sink) {
    std::int64_t offset = job_.attempt == 1 ? wanted.from : 0;
    const Sink clip = [&](std::string_view bytes) {
      const auto within = [&](std::int64_t at) {
        return std::clamp<std::int64_t>(at - offset, 0, std::ssize(bytes));
      };
      sink(bytes.substr(within(wanted.from), within(wanted.to) - within(wanted.from)));
      offset += std::ssize(bytes);
    };
    if (job_.attempt > 1) {
      PartLogReader log(job_.id, part().name, attempt_);
      log.catch_up(call_.broker, part().cluster, clip);
      if (log.failed()) throw client::RequestRefused(*log.refusal());
      return;
    }
    for (bool more = true; more && offset < wanted.to;) {
      const auto log = call_.broker.ask<client::Log>(client::ReadLog{job_.id, part().name, offset});
      clip(log.bytes);
      more = std::ssize(log.bytes) >= client::largest_log_read;
    }
  }

  // The agent tells how much was printed, which is the size unless it has left some out.
  std::int64_t present_size() {
    const auto size_from = [&](std::int64_t from) {
      std::int64_t size = from;
      read({from, past_any_end}, [&](std::string_view bytes) { size += std::ssize(bytes); });
      return size;
    };
    if (job_.attempt > 1) return size_from(0);
    const auto printed =
        call_.broker.ask<client::Log>(client::ReadLog{job_.id, part().name, past_any_end, 1}).end;
    const std::int64_t last = std::max<std::int64_t>(printed.value_or(0) - 1, 0);
    const std::int64_t size = size_from(last);
    return size > last ? size : size_from(0);
  }

  Call& call_;
  JobView job_;
  std::optional<int> attempt_;
  std::optional<std::int64_t> tail_;
  bool follows_;
};

}  // namespace

std::vector<Operation> log_operations() {
  return {{"readLog", [](Call& call) { LogRequest(call).respond(); }}};
}

}  // namespace tutti::api
