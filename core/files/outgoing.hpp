// Objects that are to be sent, and where their bytes are. Nothing is copied before it is sent.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/files/selection.hpp"
#include "core/stream/stream.hpp"

namespace tutti::files {

// Called after each block, with the bytes that have been handled and all that are to be.
using OnProgress = std::function<void(std::int64_t done, std::int64_t total)>;

// A stored object no longer had its digest, and has been removed. Whoever asks again is told that it is gone.
class DamagedObject : public stream::LinkError {
 public:
  using LinkError::LinkError;
};

// Passes a stored object to `take`, block by block. If it is damaged, this holds its last block back and
// throws.
void read_verified(const std::filesystem::path& file, const Object& object,
                   const std::function<void(std::string_view)>& take);

class Outgoing {
 public:
  // Remembers the digests of large files in that folder, unless it is empty.
  explicit Outgoing(std::filesystem::path digest_cache = {}) : digest_cache_(std::move(digest_cache)) {}

  // Reads the files, and returns the digest of their tree.
  std::string add_tree(const Selection& selection, const OnProgress& on_progress) {
    return add_tree(selection.files(), on_progress);
  }
  std::string add_tree(const std::map<std::string, SelectedFile>& files, const OnProgress& on_progress);
  void add_stored(const Object& object, const std::filesystem::path& file);

  // Offers the objects, sends what the receiver lacks, and waits until that is safe. Throws LinkError,
  // Refused, or std::runtime_error for a file that cannot be read.
  void send(stream::Stream& stream, const OnProgress& on_progress) const;

 private:
  struct Piece {
    std::filesystem::path file;
    std::int64_t size = 0;
  };
  struct Source {
    std::vector<Piece> pieces;
    std::string bytes;  // instead of pieces
    bool is_stored = false;
  };

  Object add_pieces(std::vector<Piece> pieces, const std::function<void(std::size_t)>& on_read);
  Object add_bytes(std::string bytes);

  std::filesystem::path digest_cache_;
  std::map<Object, Source> sources_;
};

}  // namespace tutti::files
