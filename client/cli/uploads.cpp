#include "client/cli/uploads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "client/cli/progress_line.hpp"
#include "core/command/command.hpp"
#include "core/formats/job_file.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

namespace fs = std::filesystem;

files::Selection select_moved(const Input& input, const fs::path& folder) {
  const fs::path named = input.from.starts_with("~/") ? fs::path(environment("HOME")) / input.from.substr(2)
                                                      : folder / input.from;
  if (!fs::exists(named))
    throw InputError(
        fmt::format("there is no {}{}", named.string(),
                    input.from.find('*') == std::string::npos ? "" : "; `from` takes no pattern"));
  const fs::path source = fs::canonical(named);
  const bool is_folder = fs::is_directory(source);
  if (!is_folder && !fs::is_regular_file(source)) throw InputError("it is neither a file nor a folder");
  if (!is_folder && input.path == ".") throw InputError("`to` must be the file's name");
  files::Selection selection(is_folder ? source : source.parent_path());
  const std::string name = is_folder ? "." : source.filename().string();
  selection.add(name);
  selection.move(name, input.path);
  return selection;
}

files::Selection select_input(const Input& input, const fs::path& folder) {
  const bool is_here = input == current_folder_input();
  files::Selection selection =
      input.from.empty() || is_here ? files::Selection(is_here ? "." : folder) : select_moved(input, folder);
  if (is_here) selection.add_unless_ignored();
  const bool found = !input.from.empty() || selection.add(input.path);
  if (const auto& links = selection.stray_links(); !links.empty()) {
    throw InputError(
        fmt::format("the link {} leads out of the folder, or nowhere; {}", excerpt(links.front()),
                    is_here ? "name it in .tuttiignore" : "send what it names with {from: PATH, to: NAME}"));
  }
  if (!selection.unreadable().empty())
    throw InputError(fmt::format("you may not read {}", excerpt(selection.unreadable().front())));
  if (found && input.from.empty() && input.path != "." && selection.files().empty())
    throw InputError("it is neither a file nor a folder");
  if (!found)
    throw InputError(
        fmt::format("there is no such file in {}", fs::absolute(folder).lexically_normal().string()));
  return selection;
}

// A cluster may well share this host's files.
bool is_here_or_home(const fs::path& workdir) {
  std::error_code absent;
  const std::string normal = normal_path(workdir);
  return workdir.is_absolute() ? fs::equivalent(workdir, ".", absent) : normal == "." || normal == "~";
}

fs::path digest_cache() {
  if (const std::string cache = environment("XDG_CACHE_HOME"); !cache.empty())
    return fs::path(cache) / "tutti/digests";
  return environment("HOME").empty() ? fs::path() : fs::path(environment("HOME")) / ".cache/tutti/digests";
}

}  // namespace

void Uploads::add(JobSpec& job, const fs::path& file) {
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  for (PartSpec& part : job.parts) {
    needs_streams_ |=
        !part.files.empty() || part.uses_services || part.launch.is_allocation || part.launch.takes_input;
    for (Input& input : part.files.inputs) {
      if (input.source != Input::Source::upload || !input.digest.empty()) continue;
      if (input == current_folder_input() && is_here_or_home(part.launch.workdir))
        throw InputError(
            fmt::format("part {}: --here would write its copy over the files in {}; leave the workdir out",
                        part.name, excerpt(part.launch.workdir)));
      const std::string key = folder.string() + '\0' + input.from + '\0' + input.path;
      try {
        if (!uploads_.contains(key)) uploads_.emplace(key, Upload{select_input(input, folder)});
      } catch (const std::runtime_error& error) {
        throw InputError(fmt::format(
            "{}part {}: {}: {}", file.empty() ? "" : file.string() + ": ", part.name,
            input == current_folder_input() ? "--here" : "input " + excerpt(input.path), error.what()));
      }
      Upload& upload = uploads_.at(key);
      upload.inputs.push_back(&input);
      input.bytes = upload.selection.bytes();
      input.files = std::ssize(upload.selection.files());
    }
  }
}

// A broker that has no streams would ignore a job's files, so it is asked even if there is nothing to send.
void Uploads::send(const client::ClientSettings& settings) {
  if (!needs_streams_) return;
  const client::StreamClient broker(settings);
  const std::int64_t quota = broker.show_files({}).quota;
  for (const auto& [key, upload] : uploads_) {
    for (const auto& [path, file] : upload.selection.files()) {
      if (file.entry.size <= quota) continue;
      throw CommandError(ExitStatus::refused,
                         fmt::format("{} has {}, and your quota on the broker is {}; have it fetched by URL",
                                     excerpt(path), bytes_text(file.entry.size), bytes_text(quota)));
    }
  }
  files::Outgoing outgoing(digest_cache());
  for (const auto& [key, upload] : uploads_) {
    ProgressLine progress("reading " + upload.inputs.front()->label());
    const std::string digest = outgoing.add_tree(upload.selection, progress.hook());
    for (Input* input : upload.inputs) {
      input->digest = digest;
      input->from.clear();
    }
  }
  ProgressLine progress("sending");
  if (!uploads_.empty()) broker.upload(outgoing, progress.hook());
}

}  // namespace tutti::cli
