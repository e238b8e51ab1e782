#include "core/formats/campaign_keys.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <fmt/format.h>
#include <map>

#include "core/formats/value_readers.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Calls `read` with each word of a list, or of a text with commas between its words.
void read_each_word(const Value& value, const auto& read) {
  const auto items = value.as_one_or_more();
  if (items.empty()) value.fail(value.key + " is empty");
  for (const Value& item : items) {
    parsed(item, [&](std::string_view text) {
      if (trimmed(text).empty()) throw InputError("it is empty");
      for (const auto word : split(text, ',')) read(trimmed(word));
    });
  }
}

ArraySpec read_array(Value value) {
  if (value.is_list()) {
    for (const std::string& piece : value.as_texts()) value.text += (value.text.empty() ? "" : ",") + piece;
    value.kind = Value::Kind::scalar;
  }
  return parsed(value, parse_array);
}

void read_labels(const Value& value, Labels& labels) {
  if (value.is_map()) {
    for (const Value& label : value.items) labels[label.key] = label.is_null() ? "" : label.as_text();
    return;
  }
  for (const Value& item : value.as_one_or_more()) {
    auto [key, text] = parsed(item, parse_label);
    labels[key] = std::move(text);
  }
}

void read_restart_causes(const Value& when, Restarts& restarts) {
  restarts = {.max = restarts.max};
  read_each_word(when, [&](std::string_view word) {
    if (const auto code = parse_digits(word); code && *code >= 1 && *code <= highest_exit_code) {
      restarts.on_exit_codes.insert(static_cast<int>(*code));
    } else if (lower_case(word) == "timeout") {
      restarts.on_timeout = true;
    } else if (lower_case(word) == "failed") {
      restarts.on_failure = true;
    } else {
      throw InputError(
          fmt::format("{} is no cause of a restart; give timeout, failed, or an exit code from 1 to {}",
                      excerpt(word), highest_exit_code));
    }
  });
}

void read_restarts(const Value& value, std::optional<Restarts>& restarts) {
  if (!restarts) restarts = Restarts{.on_timeout = true};
  if (value.is_map()) allow_keys(value, {"when", "max"});
  if (const Value* max = value.is_map() ? value.find("max") : &value)
    restarts->max = max->as_integer(0, most_restarts);
  if (const Value* when = value.is_map() ? value.find("when") : nullptr)
    read_restart_causes(*when, *restarts);
  if (restarts->max == 0) restarts.reset();
}

void read_notify(const Value& value, std::optional<Notify>& notify) {
  if (!notify) notify = Notify{.when = {Notify::When::ended}};
  if (value.is_map()) {
    allow_keys(value, {"when", "to", "each-member"});
    if (const Value* to = value.find("to"))
      notify->to = trimmed(to->is_list() ? fmt::to_string(fmt::join(to->as_texts(), ",")) : to->as_text());
    if (const Value* each = value.find("each-member")) notify->each_member = each->as_bool();
  }
  const Value* when = value.is_map() ? value.find("when") : &value;
  if (when == nullptr) return;
  notify->when.clear();
  read_each_word(*when, [&](std::string_view word) {
    if (lower_case(word) != "never") notify->when.insert(parse_word<Notify::When>(word));
  });
  if (notify->when.empty()) notify.reset();
}

}  // namespace

void read_campaign_keys(const Value& document, JobSpec& job) {
  if (const Value* value = document.find("array")) job.array = read_array(*value);
  if (const Value* value = document.find("labels")) read_labels(*value, job.labels);
  if (const Value* value = document.find("late-start")) job.late_start = as_duration(*value);
  if (const Value* value = document.find("restarts")) read_restarts(*value, job.restarts);
  if (const Value* value = document.find("same-clusters")) job.same_clusters = value->as_bool();
  if (const Value* value = document.find("notify")) read_notify(*value, job.notify);
}

std::pair<std::string, std::string> parse_label(std::string_view text) {
  const auto equals = text.find('=');
  if (equals == std::string_view::npos || trimmed(text.substr(0, equals)).empty())
    throw InputError(fmt::format("write the label {} as KEY=VALUE", excerpt(text)));
  return {std::string(trimmed(text.substr(0, equals))), std::string(trimmed(text.substr(equals + 1)))};
}

// Like sbatch, this passes over the words that it does not know.
std::optional<Notify> parse_mail_types(std::string_view list) {
  using enum Notify::When;
  static const std::map<std::string, std::set<Notify::When>> types{
      {"begin", {running}},    {"end", {ended}},          {"fail", {failed}},
      {"requeue", {requeued}}, {"time_limit", {timeout}}, {"all", {running, ended, requeued}}};
  Notify notify;
  for (const auto word : split(list, ',')) {
    const std::string type = lower_case(trimmed(word));
    if (const auto found = types.find(type); found != types.end())
      notify.when.insert(found->second.begin(), found->second.end());
    notify.each_member |= type == "array_tasks";
  }
  return notify.when.empty() ? std::nullopt : std::optional{notify};
}

}  // namespace tutti
