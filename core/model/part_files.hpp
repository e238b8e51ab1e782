// The files that a part needs and leaves. Every path is relative to the part's working directory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/ids.hpp"

namespace tutti {

inline constexpr std::size_t most_file_entries = 256;  // in each of a part's lists

struct Input {
  enum class Source {
    upload,  // from the submitter's host, through the broker
    url,     // fetched by the site
    job,     // the outputs of an earlier job's part
  };

  Source source = Source::upload;
  std::string
      path;  // where it goes: for an upload perhaps a pattern or ".", for a job's outputs perhaps nothing
  std::string from;    // the URL, the earlier job's part, or an upload's place if that is not `path`
  std::string digest;  // SHA-256: of an upload's tree once that is stored, or what a URL must give
  JobId job{};
  std::int64_t bytes = 0;  // where they are known
  std::int64_t files = 0;
  bool whole_array =
      false;  // the outputs of every member of that job's array, each in a folder named by its index

  [[nodiscard]] std::string label() const;  // for a sentence
  bool operator==(const Input&) const = default;
  TUTTI_FIELDS(source, path, from, digest, job, bytes, files, whole_array)
};
constexpr auto words(Input::Source) { return word_list("upload", "url", "job"); }

struct PartFiles {
  std::vector<Input> inputs;
  std::vector<std::string> outputs;  // patterns
  std::vector<std::string> keep;     // patterns of what the next attempt gets

  [[nodiscard]] bool empty() const { return inputs.empty() && outputs.empty() && keep.empty(); }
  [[nodiscard]] std::size_t estimated_bytes() const;  // of memory
  bool operator==(const PartFiles&) const = default;
  TUTTI_FIELDS(inputs, outputs, keep)
};

// One run of one part. Its folder at a site and its key for streams are made from this.
struct PartRun {
  JobId job{};
  int run = 1;
  std::string part;  // as planned, so "ocean.0" for a share
  std::string user;

  [[nodiscard]] std::string label() const;     // "41.1.ocean"
  [[nodiscard]] std::string identity() const;  // "41.1.ocean@alice"
  static std::optional<PartRun> from_identity(std::string_view identity);

  auto operator<=>(const PartRun&) const = default;
  TUTTI_FIELDS(job, run, part, user)
};

// "./params/" is "params".
std::string normal_path(const std::string& path);

// Whether the path is relative and has no empty, "." or ".." piece, and so stays below its folder.
bool is_path_below(std::string_view path);
bool is_digest(std::string_view text);
bool is_url(std::string_view text);

// The first thing that is wrong, as the job file's key and a sentence.
std::optional<std::pair<std::string, std::string>> find_files_error(const PartFiles& files);

// "512 B", "1.5 MiB".
std::string bytes_text(std::int64_t bytes);

}  // namespace tutti
