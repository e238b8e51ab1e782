// Writes a stored tree's files into a folder, and nowhere else, whatever the tree says: no link is followed
// on the way, and every link that is made leads to a place within the folder.
#pragma once

#include <filesystem>
#include <string>

#include "core/files/object_store.hpp"

namespace tutti::files {

// Whether a large file may share its storage with the object, which suits a store that is about to be
// removed.
enum class Objects { copy, link };

// Files that are there already are replaced. Returns the tree. Throws std::runtime_error, naming the file.
Tree unpack(const ObjectStore& store, const std::string& digest, const std::filesystem::path& root,
            Objects objects, const OnProgress& on_progress);

// Opens the folder in which `path` lies below `root`, and makes it if need be.
Descriptor open_parent(const std::filesystem::path& root, const std::string& path);

}  // namespace tutti::files
