#include "core/files/unpack.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tutti::files {
namespace {

class Unpacker {
 public:
  Unpacker(const ObjectStore& store, const Tree& tree, std::filesystem::path root, Objects objects,
           const OnProgress& on_progress)
      : store_(store), tree_(tree), root_(std::move(root)), objects_(objects), on_progress_(on_progress) {}

  void write(const Entry& entry) {
    const std::filesystem::path path = entry.path;
    if (!parent_ || path.parent_path() != parent_path_) parent_ = open_parent(root_, entry.path);
    parent_path_ = path.parent_path();
    name_ = path.filename();

    const bool done = entry.kind == Entry::Kind::folder ? make_folder(entry)
                      : entry.kind == Entry::Kind::link ? make_link(entry)
                                                        : make_file(entry);
    if (!done) throw_errno("cannot write " + (root_ / path).string());
  }

 private:
  // Removing what is in the way leaves a program that runs from it alone, and never writes through a link.
  template <class Make>
  bool replacing(Make make) const {
    return make() || (errno == EEXIST && ::unlinkat(parent_.get(), name_.c_str(), 0) == 0 && make());
  }

  [[nodiscard]] bool make_folder(const Entry& entry) const {
    const mode_t mode = (entry.mode & ACCESSPERMS) | S_IRWXU;
    if (::mkdirat(parent_.get(), name_.c_str(), mode) != 0) return errno == EEXIST;
    return ::fchmodat(parent_.get(), name_.c_str(), mode, 0) == 0;
  }

  [[nodiscard]] bool make_link(const Entry& entry) const {
    const auto target =
        ("/" / std::filesystem::path(entry.target)).lexically_normal().lexically_relative("/" / parent_path_);
    return replacing([&] { return ::symlinkat(target.c_str(), parent_.get(), name_.c_str()) == 0; });
  }

  bool make_file(const Entry& entry) {
    const mode_t mode = entry.mode & ACCESSPERMS;
    if (entry.size > 0 && open_object_ != entry.object) {
      object_ = open_file(store_.path_of(tree_.objects[entry.object].digest), O_RDONLY);
      open_object_ = entry.object;
    }
    const bool is_whole = entry.size > 0 && entry.size == tree_.objects[entry.object].size;
    if (is_whole && objects_ == Objects::link && link_object(mode)) return advance(entry.size);

    Descriptor file;
    const auto create = [&] {
      file = Descriptor(
          ::openat(parent_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
      return static_cast<bool>(file);
    };
    if (!replacing(create) || ::fchmod(file.get(), mode) != 0) return false;
    if (is_whole && ::ioctl(file.get(), FICLONE, object_.get()) == 0) return advance(entry.size);
    for (off_t at = entry.offset, left = entry.size; left > 0;) {
      constexpr off_t at_once = 16 << 20;
      errno = ENODATA;
      const ssize_t count = ::sendfile(file.get(), object_.get(), &at, std::min(left, at_once));
      if (count <= 0) return false;
      left -= count;
      advance(count);
    }
    return true;
  }

  // Two files that are alike must not become one.
  [[nodiscard]] bool link_object(mode_t mode) const {
    struct stat status{};
    return (mode & S_IRUSR) != 0 && ::fstat(object_.get(), &status) == 0 && status.st_nlink == 1 &&
           replacing([&] {
             return ::linkat(AT_FDCWD, object_.path().c_str(), parent_.get(), name_.c_str(),
                             AT_SYMLINK_FOLLOW) == 0;
           }) &&
           ::fchmod(object_.get(), mode) == 0;
  }

  bool advance(std::int64_t bytes) {
    on_progress_(done_ += bytes, tree_.bytes);
    return true;
  }

  const ObjectStore& store_;
  const Tree& tree_;
  std::filesystem::path root_;
  Objects objects_;
  const OnProgress& on_progress_;
  std::filesystem::path parent_path_;
  Descriptor parent_;
  std::string name_;
  std::optional<std::size_t> open_object_;
  Descriptor object_;
  std::int64_t done_ = 0;
};

}  // namespace

Descriptor open_parent(const std::filesystem::path& root, const std::string& path) {
  Descriptor folder = open_file(root, O_PATH | O_DIRECTORY);
  std::filesystem::path reached = root;
  for (const std::filesystem::path& name : std::filesystem::path(path).parent_path()) {
    reached /= name;
    const auto open = [&] {
      return Descriptor(::openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    };
    Descriptor next = open();
    if (!next && errno == ENOENT &&
        (::mkdirat(folder.get(), name.c_str(), ACCESSPERMS) == 0 || errno == EEXIST))
      next = open();
    if (!next && errno == ENOTDIR)
      throw std::runtime_error(
          fmt::format("cannot write {}: {} is a link or a file, and not a folder", path, reached.string()));
    if (!next) throw_errno("cannot make " + reached.string());
    folder = std::move(next);
  }
  return folder;
}

Tree unpack(const ObjectStore& store, const std::string& digest, const std::filesystem::path& root,
            Objects objects, const OnProgress& on_progress) {
  Tree tree = store.read_tree(digest);
  Unpacker unpacker(store, tree, root, objects, on_progress);
  for (const Entry& entry : store.read_listing(tree)) unpacker.write(entry);
  return tree;
}

}  // namespace tutti::files
