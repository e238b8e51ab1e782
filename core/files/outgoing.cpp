#include "core/files/outgoing.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <boost/crc.hpp>
#include <fstream>

#include "core/files/digest.hpp"
#include "core/protocol/codec.hpp"
#include "core/stream/messages.hpp"

namespace tutti::files {
namespace {

constexpr std::int64_t largest_bundled_file = 64 << 10;
constexpr std::int64_t smallest_remembered_file = 1 << 20;

// The names alone decide where bundles end, so a file that is changed or added alters only its own bundle.
bool ends_a_bundle(const std::string& path) {
  constexpr unsigned usual_files = 128;
  boost::crc_32_type checksum;
  checksum.process_bytes(path.data(), path.size());
  return checksum.checksum() % usual_files == 0;
}

// The digest that was last computed for a file, which holds as long as the file's times are the same.
class RememberedDigest {
 public:
  RememberedDigest(const std::filesystem::path& cache, const std::filesystem::path& file) {
    constexpr Seconds coarsest_clock{1};
    struct stat status{};
    if (cache.empty() || ::stat(file.c_str(), &status) != 0 || status.st_size < smallest_remembered_file)
      return;
    // A file that has just changed could change again within the same tick.
    if (std::chrono::system_clock::now() <= Time{Seconds{status.st_ctim.tv_sec}} + coarsest_clock) return;
    record_ = cache / digest_of(file.string());
    version_ = fmt::format("{}-{}-{}.{}-{}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }

  [[nodiscard]] std::optional<std::string> read() const {
    std::string version;
    std::string digest;
    std::ifstream(record_) >> version >> digest;
    return version == version_ && is_digest(digest) ? std::optional{digest} : std::nullopt;
  }

  void write(const std::string& digest) const {
    std::error_code unwritable;
    std::filesystem::create_directories(record_.parent_path(), unwritable);
    std::ofstream(record_) << version_ << ' ' << digest << '\n';
  }

 private:
  std::filesystem::path record_;
  std::string version_;
};

}  // namespace

void read_verified(const std::filesystem::path& file, const Object& object,
                   const std::function<void(std::string_view)>& take) {
  Digest digest;
  std::int64_t left = object.size;
  read_blocks(file, 0, object.size, [&](std::string_view block) {
    digest.add(block);
    left -= std::ssize(block);
    if (left > 0 || digest.finish() == object.digest) return take(block);
    std::filesystem::remove(file);
    throw DamagedObject(file.string() + " was damaged, and has been removed");
  });
}

std::string Outgoing::add_tree(const std::map<std::string, SelectedFile>& files,
                               const OnProgress& on_progress) {
  Tree tree;
  for (const auto& [path, file] : files) tree.bytes += file.entry.size;
  Listing listing;
  std::int64_t read = 0;
  const auto on_read = [&](std::size_t count) {
    on_progress(read += static_cast<std::int64_t>(count), tree.bytes);
  };

  std::vector<Piece> bundle;
  std::vector<std::size_t> bundled;  // indexes into the listing
  const auto finish_bundle = [&] {
    std::int64_t offset = 0;
    for (const std::size_t index : bundled) {
      listing[index].object = tree.objects.size();
      listing[index].offset = std::exchange(offset, offset + listing[index].size);
    }
    if (!std::exchange(bundled, {}).empty())
      tree.objects.push_back(add_pieces(std::exchange(bundle, {}), on_read));
  };

  for (const auto& [path, file] : files) {
    Entry& entry = listing.emplace_back(file.entry);
    tree.files += entry.kind == Entry::Kind::file ? 1 : 0;
    if (entry.size > largest_bundled_file) {
      entry.object = tree.objects.size();
      tree.objects.push_back(add_pieces({{file.source, entry.size}}, on_read));
    } else if (entry.size > 0) {
      bundle.push_back({file.source, entry.size});
      bundled.push_back(listing.size() - 1);
      if (ends_a_bundle(path)) finish_bundle();
    }
  }
  finish_bundle();
  tree.listing = add_bytes(encode(listing));
  return add_bytes(encode(tree)).digest;
}

Object Outgoing::add_pieces(std::vector<Piece> pieces, const std::function<void(std::size_t)>& on_read) {
  Object object;
  for (const Piece& piece : pieces) object.size += piece.size;
  const RememberedDigest remembered(pieces.size() == 1 ? digest_cache_ : "", pieces.front().file);
  if (const auto known = remembered.read()) {
    object.digest = *known;
    on_read(object.size);
  } else {
    Digest digest;
    for (const auto& [file, size] : pieces) {
      read_blocks(file, 0, size, [&](std::string_view block) {
        digest.add(block);
        on_read(block.size());
      });
    }
    remembered.write(object.digest = digest.finish());
  }
  sources_.try_emplace(object, Source{.pieces = std::move(pieces)});
  return object;
}

Object Outgoing::add_bytes(std::string bytes) {
  Object object{digest_of(bytes), std::ssize(bytes)};
  sources_.try_emplace(object, Source{.bytes = std::move(bytes)});
  return object;
}

void Outgoing::add_stored(const Object& object, const std::filesystem::path& file) {
  sources_.try_emplace(object, Source{.pieces = {{file, object.size}}, .is_stored = true});
}

void Outgoing::send(stream::Stream& stream, const OnProgress& on_progress) const {
  // The receiver reads what it has of an object before the rest, and syncs its disk at the end.
  constexpr Seconds time_for_the_disk = std::chrono::minutes{10};
  stream::Offer offer;
  for (const auto& [object, source] : sources_) offer.objects.push_back(object);
  stream::send(stream, offer);
  stream.set_timeout(time_for_the_disk);
  const auto have = stream::receive_as<stream::Wanted>(stream).have;
  if (have.size() != sources_.size()) throw stream::Refused("the answer does not fit the offer");

  std::int64_t total = 0;
  for (std::size_t index = 0; index < have.size(); ++index)
    total += offer.objects[index].size - std::clamp<std::int64_t>(have[index], 0, offer.objects[index].size);
  std::int64_t done = 0;
  std::string unsent;
  const auto flush = [&] {
    if (stream.is_readable()) stream::receive(stream);  // throws the receiver's refusal
    stream.write(unsent);
    on_progress(done += std::ssize(unsent), total);
    unsent.clear();
  };
  const auto take = [&](std::string_view block) {
    unsent += block;
    if (unsent.size() >= stream::block_size) flush();
  };
  for (auto skipped = have.begin(); const auto& [object, source] : sources_) {
    std::int64_t skip = std::max<std::int64_t>(*skipped++, 0);
    if (source.is_stored && skip == 0) {
      read_verified(source.pieces.front().file, object, take);
      continue;
    }
    if (skip < std::ssize(source.bytes)) take(std::string_view(source.bytes).substr(skip));
    for (const auto& [file, size] : source.pieces) {
      read_blocks(file, skip, size, take);
      skip = std::max<std::int64_t>(skip - size, 0);
    }
  }
  if (!unsent.empty()) flush();
  stream::receive_as<stream::Ready>(stream);
}

}  // namespace tutti::files
