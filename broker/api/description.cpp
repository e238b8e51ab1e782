#include "broker/api/description.hpp"

#include <set>

#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"
#include "core/protocol/wire.hpp"
#include "core/requests/job_flags.hpp"

namespace tutti::api {
namespace {

constexpr std::string_view bundle_type = "application/vnd.tutti.bundle+json";

// An input that its description takes from the submitter's host.
struct LocalInput {
  std::string to;
  std::string from;  // empty if it is `to`, below the description's folder

  auto operator<=>(const LocalInput&) const = default;
  TUTTI_FIELDS(to, from)
};

// A description, and what it needs from the submitter's host.
struct Bundle {
  std::string text;
  std::map<std::string, std::string> files;
  std::map<LocalInput, Input> uploads;
};

std::string text_within_limit(const Value& text) {
  if (text.as_text().size() > max_job_file_bytes)
    text.fail(excerpt(text.key) + " is larger than the limit of 1 MiB");
  return std::string(without_byte_order_mark(text.text));
}

Bundle read_bundle(Call& call) {
  if (call.request().media_type() != bundle_type)
    return {std::string(without_byte_order_mark(call.read_body(max_job_file_bytes)))};
  const Value body = load_json(call.read_body(wire::largest_request), "the bundle");
  allow_keys(body, {"text", "files", "uploads"});
  Bundle bundle{text_within_limit(body.at("text"))};
  if (const Value* files = body.find("files")) {
    for (const Value& file : files->as_map()) bundle.files[file.key] = text_within_limit(file);
  }
  const Value* uploads = body.find("uploads");
  for (const Value& upload : uploads != nullptr ? uploads->as_list() : std::span<const Value>{}) {
    allow_keys(upload, {"to", "from", "stored", "bytes", "files"});
    const auto count = [&](std::string_view key) {
      return upload.find(key) ? upload.at(key).as_integer(0, std::int64_t{1} << 52) : 0;
    };
    bundle.uploads[{upload.at("to").as_text(), upload.find("from") ? upload.at("from").as_text() : ""}] = {
        .path = upload.at("to").text,
        .digest = upload.at("stored").as_text(),
        .bytes = count("bytes"),
        .files = count("files")};
  }
  return bundle;
}

// Typed into a URL as it is, the %20 of 1-200%20 would be a space, and %32 would be the digit 2.
void refuse_unencoded_throttle(const http::Request& request) {
  for (const std::string_view pair : split(request.encoded_query, '&')) {
    const std::string_view last = pair.substr(pair.rfind('%') + 1);
    if (pair.starts_with("array=") && last.size() >= 2 && parse_digits(last) && !last.starts_with("25"))
      throw InputError("array: in a URL, write the % before the throttle as %25, as in 1-200%2520");
  }
}

void put_uploads_in(JobSpec& job, const Bundle& bundle, Inputs inputs) {
  std::set<LocalInput> missing;
  for (PartSpec& part : job.parts) {
    for (Input& input : part.files.inputs) {
      if (input.source != Input::Source::upload || !input.digest.empty()) continue;
      const LocalInput local{input.path, input.from};
      const auto sent = bundle.uploads.find(local);
      sent != bundle.uploads.end() ? void(input = sent->second) : void(missing.insert(local));
    }
  }
  if (missing.empty() || inputs == Inputs::ignored) return;
  const auto& [to, from] = *missing.begin();
  throw http::Problem(422,
                      fmt::format("the broker cannot read your input {}; send it to POST /v1/files, and put "
                                  "the answer's `input` in its place",
                                  excerpt(from.empty() ? to : from)))
      .with("missing_inputs", missing);
}

}  // namespace

JobSpec read_description(Call& call, Inputs inputs) try {
  const Arguments& arguments = call.arguments;
  Bundle bundle = read_bundle(call);
  refuse_unencoded_throttle(call.request());
  JobContext context = job_context(arguments);
  context.submitter.files = std::move(bundle.files);
  context.parts = part_overrides(arguments);
  context.parts.allocates = arguments.has("alloc");

  const std::filesystem::path name = std::filesystem::path(printable(arguments.text("filename"))).filename();
  JobFile file = read_job(bundle.text, name.empty() ? "job" : name.string(), context);
  if (file.job.name.empty()) file.job.name = name.stem();
  if (arguments.has("stdin")) file.job.parts.front().launch.takes_input = true;
  put_uploads_in(file.job, bundle, inputs);
  for (const std::string& note : file.notes) call.broker.notify(note);
  return resolve_queue_and_bank(std::move(file), call.broker);
} catch (const FileNotSent& error) {
  throw http::Problem(422, error.what()).with("missing_file", error.name());
}

}  // namespace tutti::api
