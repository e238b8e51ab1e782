#include "broker/api/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <ctime>
#include <filesystem>

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/stream/stream.hpp"

namespace tutti::api {
namespace {

constexpr std::uint32_t permission_bits = 0777;

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

TarReader::TarReader(Source source)
    : source_(std::move(source)),
      block_(stream::block_size),
      archive_(archive_read_new(), &archive_read_free) {
  archive_read_support_format_tar(archive_.get());
  archive_read_support_filter_gzip(archive_.get());
  const auto read = [](archive*, void* data, const void** block) -> la_ssize_t {
    auto& self = *static_cast<TarReader*>(data);
    *block = self.block_.data();
    try {
      return static_cast<la_ssize_t>(self.source_(self.block_));
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  checked(archive_read_open(archive_.get(), this, nullptr, read, nullptr));
}

// A name that is not in this process's character set draws a warning, and is kept as its bytes.
std::int64_t TarReader::checked(std::int64_t result) {
  if (failure_) std::rethrow_exception(failure_);
  if (result >= 0 || result == ARCHIVE_WARN) return result;
  throw InputError(fmt::format("the body is not a whole tar archive ({}); for a single file, add ?to=NAME",
                               text_or_empty(archive_error_string(archive_.get()))));
}

std::optional<files::Entry> TarReader::next() {
  archive_entry* header = nullptr;
  if (checked(archive_read_next_header(archive_.get(), &header)) == ARCHIVE_EOF) return std::nullopt;
  const auto type = archive_entry_filetype(header);
  files::Entry entry{.path = text_or_empty(archive_entry_pathname(header)),
                     .kind = type == AE_IFDIR ? files::Entry::Kind::folder : files::Entry::Kind::file,
                     .mode = archive_entry_perm(header) & permission_bits,
                     .size = type == AE_IFDIR ? 0 : archive_entry_size(header),
                     .target = text_or_empty(archive_entry_hardlink(header))};
  if (type == AE_IFDIR || type == AE_IFREG || !entry.target.empty()) return entry;
  if (type != AE_IFLNK)
    throw InputError(excerpt(entry.path) + " is not a file, a folder or a link; leave it out");
  const std::filesystem::path folder = std::filesystem::path(entry.path).parent_path();
  return files::Entry{.path = entry.path,
                      .kind = files::Entry::Kind::link,
                      .target = normal_path(folder / text_or_empty(archive_entry_symlink(header)))};
}

std::size_t TarReader::read_some(std::span<char> into) {
  return std::max<std::int64_t>(checked(archive_read_data(archive_.get(), into.data(), into.size())), 0);
}

// GNU's format keeps a name of any length as its bytes.
TarWriter::TarWriter(Sink sink) : sink_(std::move(sink)), archive_(archive_write_new(), &archive_write_free) {
  archive_write_set_format_gnutar(archive_.get());
  archive_write_set_bytes_per_block(archive_.get(), stream::block_size);
  archive_write_set_bytes_in_last_block(archive_.get(), 1);
  const auto write = [](archive*, void* data, const void* bytes, std::size_t count) -> la_ssize_t {
    auto& self = *static_cast<TarWriter*>(data);
    try {
      self.sink_({static_cast<const char*>(bytes), count});
      return static_cast<la_ssize_t>(count);
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  check(archive_write_open(archive_.get(), this, nullptr, write, nullptr));
}

// Unless finish() was called, libarchive would now pad the archive, and make it look whole.
TarWriter::~TarWriter() { sink_ = nullptr; }

void TarWriter::check(std::int64_t result) {
  if (failure_) std::rethrow_exception(failure_);
  if (result < 0 && result != ARCHIVE_WARN)
    throw std::runtime_error("cannot write an archive: " +
                             text_or_empty(archive_error_string(archive_.get())));
}

void TarWriter::add(const files::Entry& entry) {
  using enum files::Entry::Kind;
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(),
                                                                             &archive_entry_free);
  archive_entry_set_pathname(header.get(), entry.path.c_str());
  archive_entry_set_filetype(header.get(), entry.kind == file     ? AE_IFREG
                                           : entry.kind == folder ? AE_IFDIR
                                                                  : AE_IFLNK);
  archive_entry_set_perm(header.get(), entry.mode & permission_bits);
  archive_entry_set_size(header.get(), entry.kind == file ? entry.size : 0);
  archive_entry_set_mtime(header.get(), std::time(nullptr), 0);
  if (entry.kind == link) {
    const auto target = std::filesystem::path(entry.target)
                            .lexically_relative(std::filesystem::path(entry.path).parent_path());
    archive_entry_set_symlink(header.get(), target.c_str());
  }
  check(archive_write_header(archive_.get(), header.get()));
}

void TarWriter::write(std::string_view bytes) {
  check(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
}

void TarWriter::finish() { check(archive_write_close(archive_.get())); }

}  // namespace tutti::api
