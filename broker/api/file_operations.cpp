// The operations that upload a user's inputs, and show or prune what the user has stored.
#include <fcntl.h>

#include <array>

#include "broker/api/call.hpp"
#include "broker/api/tar.hpp"
#include "core/model/text.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/requests/job_outputs.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::api {
namespace {

// Keeps an upload on disk until it is whole, since files are stored by their digests. Its names are never
// used as paths on this host.
class Spool {
 public:
  Spool(const std::filesystem::path& parent, std::int64_t quota) : folder_(parent), quota_(quota) {}

  void require_room(std::int64_t more) const {
    if (more > quota_ - bytes_)
      throw http::Problem(
          413, fmt::format("the upload is larger than your quota on the broker, {}", bytes_text(quota_)));
    if (more > broker::room_on_disk(folder_.path()))
      throw http::Problem(507, "the broker's disk has no room for the upload; tell its administrator");
  }

  void add(files::Entry entry, const TarReader::Source& source) {
    entry.path = normal_path(entry.path);
    if (entry.path == "." && entry.kind == files::Entry::Kind::folder) return;
    if (!is_path_below(entry.path) || entry.path.find('\0') != std::string::npos)
      throw InputError(excerpt(entry.path) + " is not a path below the part's folder");
    names_bytes_ += entry.path.size() + entry.target.size();
    if (++entries_ > files::most_files_in_a_tree || names_bytes_ > most_names_bytes)
      throw http::Problem(413, fmt::format("an upload has at most {} files", files::most_files_in_a_tree));

    files::SelectedFile file{entry, folder_.path() / std::to_string(entries_)};
    if (entry.kind == files::Entry::Kind::link) {
      if (files::is_link_to_outside(entry))
        throw InputError(fmt::format(
            "the link {} leads out of the part's folder; `tar -h` sends what it names", excerpt(entry.path)));
    } else if (!entry.target.empty()) {
      file = earlier_file(entry);
    } else if (entry.kind == files::Entry::Kind::file) {
      require_room(entry.size);
      file.entry.size = write_file(file.source, source);
    }
    files_[entry.path] = std::move(file);
  }

  [[nodiscard]] const std::map<std::string, files::SelectedFile>& files() const { return files_; }

 private:
  static constexpr std::size_t most_names_bytes = 32 << 20;

  files::SelectedFile earlier_file(const files::Entry& link) {
    const auto found = files_.find(normal_path(link.target));
    if (found == files_.end() || found->second.entry.kind != files::Entry::Kind::file)
      throw InputError(excerpt(link.path) + " is a link to a file that is not before it");
    files::SelectedFile file = found->second;
    file.entry.path = link.path;
    require_room(file.entry.size);
    bytes_ += file.entry.size;
    return file;
  }

  std::int64_t write_file(const std::filesystem::path& path, const TarReader::Source& source) {
    const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    const std::int64_t before = bytes_;
    for (std::array<char, stream::block_size> block; const std::size_t count = source(block);) {
      require_room(static_cast<std::int64_t>(count));
      if (!write_all(file.get(), {block.data(), count})) throw_errno(path);
      bytes_ += static_cast<std::int64_t>(count);
    }
    return bytes_ - before;
  }

  ScratchFolder folder_;
  std::int64_t quota_;
  std::int64_t bytes_ = 0;
  std::size_t entries_ = 0;
  std::size_t names_bytes_ = 0;
  std::map<std::string, files::SelectedFile> files_;
};

void receive_upload(Call& call, Spool& spool) {
  const TarReader::Source body = [&](std::span<char> into) { return call.exchange.read_some(into); };
  if (call.arguments.has("to")) {
    return spool.add({.path = call.arguments.text("to"),
                      .mode = call.arguments.has("executable") ? 0755U : 0644U,
                      .size = call.exchange.body_length().value_or(0)},
                     body);
  }
  TarReader archive(body);
  while (auto entry = archive.next())
    spool.add(*std::move(entry), [&](std::span<char> into) { return archive.read_some(into); });
  // An archive ends with padding, which must be read for the connection to be used again.
  for (std::array<char, stream::block_size> padding; body(padding) > 0;) continue;
}

void upload_files(Call& call) {
  const files::OnProgress unobserved = [](std::int64_t, std::int64_t) {};
  const auto slot = call.begin_work(transfers);
  broker::StreamServer& streams = call.services.streams;
  Spool spool(streams.spool(), streams.limits_of(call.session.identity().user.name).quota);
  receive_upload(call, spool);

  files::Outgoing outgoing;
  const std::string digest = outgoing.add_tree(spool.files(), unobserved);
  stream::Stream store = call.open_stream(stream::Upload{});
  outgoing.send(store, unobserved);

  std::int64_t bytes = 0;
  std::int64_t count = 0;
  for (const auto& [path, file] : spool.files()) {
    bytes += file.entry.size;
    count += file.entry.kind == files::Entry::Kind::file ? 1 : 0;
  }
  const auto input = report::JsonObject()
                         .add("stored", digest)
                         .add("to", call.arguments.has("to") ? spool.files().begin()->first : ".")
                         .add("size", fmt::format("{}M", (bytes >> 20) + 1));
  call.respond(http::json_response(
      report::JsonObject().add("input", input).add("bytes", bytes).add("files", count), 201));
}

stream::FilesInUse files_in_use(Call& call, stream::ShowFiles request) {
  stream::Stream store = call.open_stream(std::move(request));
  return stream::receive_as<stream::FilesInUse>(store);
}

void remove_outputs(Call& call) {
  const std::vector<JobView> jobs = jobs_named(call.broker, call.arguments.operands[0]);
  stream::ShowFiles request{.remove = those_with_outputs(jobs, files_in_use(call, {}))};
  if (request.remove.empty())
    throw http::Problem(404, "you have no outputs of job " + excerpt(call.arguments.operands[0]));
  call.respond_with(files_in_use(call, std::move(request)));
}

}  // namespace

std::vector<Operation> file_operations() {
  return {{"uploadFiles", upload_files},
          {"showFiles", [](Call& call) { call.respond_with(files_in_use(call, {})); }},
          {"pruneFiles", [](Call& call) { call.respond_with(files_in_use(call, {.prune = true})); }},
          {"removeOutputs", remove_outputs}};
}

}  // namespace tutti::api
