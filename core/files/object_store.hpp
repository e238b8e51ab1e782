// A folder of objects, each in a file named by its digest. One that has not all arrived has ".part" after its
// name, so a transfer goes on where it was cut. Several processes may use one folder.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "core/files/outgoing.hpp"
#include "core/files/tree.hpp"

namespace tutti::files {

// Failures of the disk throw std::system_error.
class ObjectStore {
 public:
  // Makes the folder if need be.
  explicit ObjectStore(std::filesystem::path folder);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path path_of(const std::string& digest) const;

  // These throw Refused if what they read is absent or malformed. A whole tree has all of its objects too.
  [[nodiscard]] Tree read_tree(const std::string& digest) const;
  Tree read_whole_tree(const std::string& digest) const;
  [[nodiscard]] Listing read_listing(const Tree& tree) const;
  void add_tree_to(Outgoing& outgoing, const std::string& digest) const;

  // Takes what Outgoing::send() sends, and verifies it. Before any is sent, `admit` is told how much room
  // that will take, and may throw Refused. The caller then sends Ready.
  void receive(stream::Stream& stream, const std::function<void(std::int64_t)>& admit,
               const OnProgress& on_progress) const;

  // The room that the objects take.
  [[nodiscard]] std::int64_t bytes() const;

  // Removes the objects that have not been received or offered since that time, unless they are needed.
  void remove_unused(std::filesystem::file_time_type since,
                     const std::function<bool(const std::string& digest)>& is_needed) const;

 private:
  [[nodiscard]] std::filesystem::path partial_path_of(const Object& object) const;
  [[nodiscard]] bool renew(const Object& object) const;
  [[nodiscard]] Descriptor lock(const std::vector<Object>& objects) const;
  void receive_object(stream::Stream& stream, const Object& object, std::int64_t have,
                      const std::function<void(std::size_t)>& on_block) const;

  std::filesystem::path folder_;
};

}  // namespace tutti::files
