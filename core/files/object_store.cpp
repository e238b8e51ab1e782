#include "core/files/object_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "core/files/digest.hpp"
#include "core/model/arithmetic.hpp"
#include "core/model/text.hpp"
#include "core/protocol/codec.hpp"
#include "core/stream/messages.hpp"

namespace tutti::files {
namespace {

using stream::Refused;

constexpr const char* gone = "the broker no longer has all of its files; they have expired, or were damaged";

std::int64_t room_for(std::int64_t size) {
  constexpr std::int64_t disk_block = 4096;
  return divide_up(size, disk_block) * disk_block;
}

// -1 if there is no such file.
std::int64_t size_of_file(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_size : -1;
}

std::vector<Object> receive_offer(stream::Stream& stream) {
  constexpr std::int64_t beyond_any_disk = std::int64_t{1} << 52;
  std::vector<Object> objects = stream::receive_as<stream::Offer>(stream).objects;
  std::int64_t total = 0;
  for (std::string_view last; const auto& [digest, size] : objects) {
    if (!is_digest(digest) || std::exchange(last, digest) >= digest || size < 1 ||
        size > beyond_any_disk - total)
      throw Refused("the offer of files is malformed", client::RefusalKind::invalid);
    total += size;
  }
  return objects;
}

template <class T>
T decode_object(const std::filesystem::path& path) try {
  constexpr std::int64_t largest = 64 << 20;
  const std::int64_t size = size_of_file(path);
  if (size < 0) throw Refused(gone);
  if (size > largest) throw DecodeError("it is too large");
  const std::string bytes = read_up_to(open_file(path, O_RDONLY).get(), size);
  if (digest_of(bytes) == path.filename()) return decode<T>(bytes);
  std::filesystem::remove(path);  // so that it can be sent again
  throw Refused(gone);
} catch (const DecodeError& error) {
  throw Refused(fmt::format("its list of files cannot be read: {}", error.what()));
}

// Another host wrote the listing, and nothing in it may lead out of the folder, or out of an object.
bool is_proper(const Entry& entry, const Tree& tree) {
  if (!is_path_below(entry.path) || is_link_to_outside(entry)) return false;
  return entry.size == 0 || (entry.object < tree.objects.size() && entry.size > 0 && entry.offset >= 0 &&
                             entry.size <= tree.objects[entry.object].size &&
                             entry.offset <= tree.objects[entry.object].size - entry.size);
}

}  // namespace

ObjectStore::ObjectStore(std::filesystem::path folder) : folder_(std::move(folder)) {
  if (std::filesystem::create_directories(folder_))
    std::filesystem::permissions(folder_, std::filesystem::perms::owner_all);
}

std::filesystem::path ObjectStore::path_of(const std::string& digest) const {
  if (!is_digest(digest)) throw Refused("a file's digest is malformed", client::RefusalKind::invalid);
  return folder_ / digest;
}

std::filesystem::path ObjectStore::partial_path_of(const Object& object) const {
  return path_of(object.digest) += ".part";
}

Tree ObjectStore::read_tree(const std::string& digest) const {
  Tree tree = decode_object<Tree>(path_of(digest));
  if (tree.version > tree_version) throw Refused("its files were stored by a later version of Tutti");
  return tree;
}

Listing ObjectStore::read_listing(const Tree& tree) const {
  auto listing = decode_object<Listing>(path_of(tree.listing.digest));
  for (const Entry& entry : listing) {
    if (!is_proper(entry, tree))
      throw Refused(fmt::format("its list of files is malformed at {}", excerpt(entry.path)));
  }
  return listing;
}

Tree ObjectStore::read_whole_tree(const std::string& digest) const {
  Tree tree = read_tree(digest);
  const auto is_here = [this](const Object& object) {
    return size_of_file(path_of(object.digest)) == object.size;
  };
  if (!is_here(tree.listing) || !std::ranges::all_of(tree.objects, is_here)) throw Refused(gone);
  return tree;
}

void ObjectStore::add_tree_to(Outgoing& outgoing, const std::string& digest) const {
  Tree tree = read_whole_tree(digest);
  tree.objects.insert(tree.objects.end(), {tree.listing, {digest, size_of_file(path_of(digest))}});
  for (const Object& object : tree.objects) outgoing.add_stored(object, path_of(object.digest));
}

// Returns whether the object is here, and marks it as used if so.
bool ObjectStore::renew(const Object& object) const {
  const std::filesystem::path path = path_of(object.digest);
  return size_of_file(path) == object.size && ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0;
}

// Keeps others from receiving these objects, so that two jobs which need the same file wait for one transfer.
// Each byte of the lock file stands for the digests that begin alike. Without locks, files only travel twice.
Descriptor ObjectStore::lock(const std::vector<Object>& objects) const {
  constexpr std::size_t digits = 3;
  const auto until = std::chrono::steady_clock::now() + stream::usual_timeout / 2;
  Descriptor file = open_file(folder_ / "lock", O_RDWR | O_CREAT);
  for (const Object& object : objects) {
    if (renew(object)) continue;
    const struct flock range{
        .l_type = F_WRLCK, .l_start = std::stol(object.digest.substr(0, digits), nullptr, 16), .l_len = 1};
    while (::fcntl(file.get(), F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES)) {
      if (std::chrono::steady_clock::now() > until)
        throw Refused("another transfer of the same files is under way", client::RefusalKind::busy);
      std::this_thread::sleep_for(Millis{20});
    }
  }
  return file;
}

void ObjectStore::receive(stream::Stream& stream, const std::function<void(std::int64_t)>& admit,
                          const OnProgress& on_progress) const {
  const std::vector<Object> objects = receive_offer(stream);
  const Descriptor locked = lock(objects);
  stream::Wanted wanted;
  std::vector<std::size_t> lacking;
  std::int64_t total = 0;
  std::int64_t room = 0;
  for (const Object& object : objects) {
    std::int64_t& have = wanted.have.emplace_back(object.size);
    if (renew(object)) continue;
    have = std::clamp<std::int64_t>(size_of_file(partial_path_of(object)), 0, object.size);
    lacking.push_back(wanted.have.size() - 1);
    total += object.size - have;
    room += room_for(object.size) - room_for(have);
  }
  admit(room);
  if (const auto free = std::filesystem::space(folder_);
      free.capacity > 0 && std::cmp_greater(room, free.available))
    throw Refused(fmt::format("{} more do not fit in {}", bytes_text(room), folder_.string()));
  stream::send(stream, wanted);

  std::int64_t done = 0;
  const auto on_block = [&](std::size_t count) {
    on_progress(done += static_cast<std::int64_t>(count), total);
  };
  for (const std::size_t index : lacking)
    receive_object(stream, objects[index], wanted.have[index], on_block);
  // Syncing in a second pass lets the objects share the file system's commits.
  for (const std::size_t index : lacking) {
    const std::filesystem::path partial = partial_path_of(objects[index]);
    if (renew(objects[index])) continue;
    if (::fdatasync(open_file(partial, O_RDONLY).get()) != 0) throw_errno("cannot write " + partial.string());
    std::filesystem::rename(partial, path_of(objects[index].digest));
  }
  if (!lacking.empty() && ::fsync(open_file(folder_, O_RDONLY | O_DIRECTORY).get()) != 0)
    throw_errno("cannot write " + folder_.string());
}

void ObjectStore::receive_object(stream::Stream& stream, const Object& object, std::int64_t have,
                                 const std::function<void(std::size_t)>& on_block) const {
  // Unwritten bytes would otherwise pile up in memory, and hold up the sync of a daemon's own store.
  constexpr std::int64_t write_out_after = 8 << 20;
  const std::filesystem::path partial = partial_path_of(object);
  const bool was_resumed =
      have > 0;  // so the fault may be in what a crash left, and another try is worth making
  Digest digest;
  read_blocks(partial, 0, have, [&](std::string_view block) { digest.add(block); });
  const Descriptor file = open_file(partial, O_WRONLY | O_CREAT);
  ::lseek(file.get(), have, SEEK_SET);
  std::array<char, stream::block_size> block;
  for (std::int64_t written_out = have; have < object.size;) {
    const std::size_t count =
        stream.read_some(std::span(block).first(std::min<std::size_t>(block.size(), object.size - have)));
    if (count == 0) throw stream::LinkError("the connection was closed");
    digest.add({block.data(), count});
    if (!write_all(file.get(), {block.data(), count})) throw_errno("cannot write to " + folder_.string());
    have += static_cast<std::int64_t>(count);
    if (have - written_out >= write_out_after || have == object.size)
      ::sync_file_range(file.get(), std::exchange(written_out, have), 0, SYNC_FILE_RANGE_WRITE);
    on_block(count);
  }
  if (digest.finish() == object.digest && size_of_file(partial) == object.size) return;
  std::filesystem::remove(partial);
  throw Refused("a file arrived with other contents than its digest says; it may have changed meanwhile",
                was_resumed ? client::RefusalKind::busy : client::RefusalKind::refused);
}

std::int64_t ObjectStore::bytes() const {
  std::int64_t sum = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    sum += room_for(std::max<std::int64_t>(size_of_file(entry), 0));
  return sum;
}

void ObjectStore::remove_unused(std::filesystem::file_time_type since,
                                const std::function<bool(const std::string&)>& is_needed) const {
  std::error_code removed;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (is_digest(entry.path().stem().string()) && entry.last_write_time(removed) < since &&
        !is_needed(entry.path().filename()))
      std::filesystem::remove(entry, removed);
  }
}

}  // namespace tutti::files
