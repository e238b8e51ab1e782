// Reads and writes tar archives as their bytes pass, with libarchive.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/files/tree.hpp"

struct archive;

namespace tutti::api {

// The archive may be compressed with gzip. Calls throw InputError, or what the source throws.
class TarReader {
 public:
  using Source = std::function<std::size_t(std::span<char>)>;  // returns 0 at the end

  explicit TarReader(Source source);

  // The next file, folder or link. A hard link is a file whose target is an earlier one. Nothing at the end.
  std::optional<files::Entry> next();
  // Reads that file's bytes, and returns 0 at their end.
  std::size_t read_some(std::span<char> into);

 private:
  std::int64_t checked(std::int64_t result);

  Source source_;
  std::vector<char> block_;
  std::exception_ptr failure_;  // of the source, which must not pass through C
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// Calls throw what the sink throws.
class TarWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit TarWriter(Sink sink);
  ~TarWriter();

  // A file's bytes follow through write(). A link's target is a path from the archive's root.
  void add(const files::Entry& entry);
  void write(std::string_view bytes);
  void finish();

 private:
  void check(std::int64_t result);

  Sink sink_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace tutti::api
