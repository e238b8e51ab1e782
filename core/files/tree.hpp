// How files are stored and sent: as objects, each named by its digest, so that none is stored or sent twice.
//
// A large file is one object. Small files are joined into bundles, because an object each would cost more
// than their bytes. A Listing says where each file's bytes are, and a Tree names the listing and all that it
// needs. Both are objects too, so one digest stands for the whole.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/part_files.hpp"
#include "core/protocol/streams.hpp"

namespace tutti::files {

using stream::Object;

inline constexpr int tree_version = 1;
inline constexpr std::size_t most_files_in_a_tree = 200'000;

struct Entry {
  enum class Kind { file, folder, link };

  std::string path;
  Kind kind = Kind::file;
  std::uint32_t mode = 0;
  std::int64_t size = 0;
  std::size_t object = 0;  // an index into the tree's objects
  std::int64_t offset = 0;
  std::string target;  // of a link: a folder, as a path from the tree's root

  TUTTI_FIELDS(path, kind, mode, size, object, offset, target)
};
constexpr auto words(Entry::Kind) { return word_list("file", "folder", "link"); }

inline bool is_link_to_outside(const Entry& entry) {
  return entry.kind == Entry::Kind::link && entry.target != "." && !is_path_below(entry.target);
}

using Listing = std::vector<Entry>;

struct Tree {
  int version = tree_version;
  Object listing;
  std::vector<Object> objects;
  std::int64_t bytes = 0;
  std::int64_t files = 0;

  TUTTI_FIELDS(version, listing, objects, bytes, files)
};

}  // namespace tutti::files
