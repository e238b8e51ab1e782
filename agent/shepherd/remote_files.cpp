#include "agent/shepherd/remote_files.hpp"

#include <sys/stat.h>

#include "core/files/unpack.hpp"
#include "core/model/text.hpp"
#include "core/stream/messages.hpp"

namespace tutti::agent {
namespace {

void ignore_progress(std::int64_t /*done*/, std::int64_t /*total*/) {}

// Reading or writing the files may take longer than a peer usually waits.
constexpr std::chrono::minutes time_for_files{30};

}  // namespace

void send_files(stream::Stream& stream, const std::map<std::string, files::SelectedFile>& files) {
  stream.set_timeout(time_for_files);
  files::Outgoing outgoing;
  stream::send(stream, stream::Trees{{{.digest = outgoing.add_tree(files, ignore_progress)}}});
  outgoing.send(stream, ignore_progress);
}

void receive_files(stream::Stream& stream, const std::filesystem::path& folder,
                   const std::filesystem::path& temporary, const std::function<void(std::int64_t)>& admit) {
  stream.set_timeout(time_for_files);
  const auto trees = stream::receive_as<stream::Trees>(stream);
  const files::ObjectStore objects(temporary);
  objects.receive(stream, admit, ignore_progress);
  for (const stream::NamedTree& tree : trees.trees) {
    admit(objects.read_whole_tree(tree.digest).bytes);
    files::unpack(objects, tree.digest, folder, files::Objects::link, ignore_progress);
  }
  std::filesystem::remove_all(temporary);
  stream::send(stream, stream::Ready{});
}

FolderBaseline::FolderBaseline(std::filesystem::path folder, std::vector<std::string> patterns)
    : folder_(std::move(folder)), patterns_(std::move(patterns)) {
  const files::Selection selection = select();
  for (const auto& [path, file] : selection.files()) {
    if (file.entry.kind != files::Entry::Kind::folder) versions_[path] = version_of(file);
  }
}

FolderBaseline::Changes FolderBaseline::changes() const {
  const files::Selection selection = select();
  if (!selection.unreadable().empty())
    throw std::runtime_error(excerpt(selection.unreadable().front()) + " cannot be read");
  Changes changes{selection.files()};
  for (const auto& [path, version] : versions_) {
    const auto now = changes.written.find(path);
    if (now == changes.written.end()) {
      changes.removed.push_back(path);
    } else if (version_of(now->second) == version) {
      changes.written.erase(now);
    }
  }
  return changes;
}

files::Selection FolderBaseline::select() const {
  files::Selection selection(folder_);
  for (const std::string& pattern : patterns_) selection.add(pattern);
  return selection;
}

FolderBaseline::Version FolderBaseline::version_of(const files::SelectedFile& file) {
  struct stat status{};
  ::stat(file.source.c_str(), &status);
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

}  // namespace tutti::agent
