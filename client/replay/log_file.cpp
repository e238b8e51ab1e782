#include "client/replay/log_file.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>
#include <variant>

#include "client/replay/sacct.hpp"
#include "client/replay/swf.hpp"
#include "core/formats/file.hpp"
#include "core/formats/pasted_text.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti::replay {
namespace {

constexpr int max_log_line = 1 << 16;

// Calls `take` with each line that is not blank, without its line ending. If that throws InputError, the
// place is put in front.
template <class Take>
void for_each_log_line(const std::filesystem::path& path, Take take) {
  const auto unreadable = [&] {
    const auto cause = std::generic_category().message(errno);
    return InputError(fmt::format("{}: cannot read it: {}", path.string(), cause));
  };
  // zlib passes a file that is not compressed through as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), &gzclose);
  if (!file) throw unreadable();

  std::vector<char> buffer(max_log_line);
  int status = Z_OK;
  for (std::int64_t number = 1; gzgets(file.get(), buffer.data(), max_log_line) != nullptr; ++number) {
    const std::string_view line(buffer.data());
    gzerror(file.get(), &status);
    if (!line.ends_with('\n') && status != Z_OK) break;
    try {
      if (!line.ends_with('\n') && gzeof(file.get()) == 0)
        throw InputError("this is not a line of UTF-8 text, or is over 64 KiB long");
      refuse_markdown_fence(line, "");
      const auto text = without_byte_order_mark(line);
      if (!trimmed(text).empty()) take(text.substr(0, text.find_last_not_of("\r\n") + 1));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path.string(), number, error.what()));
    }
  }
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw unreadable();
  if (status != Z_OK) throw InputError(path.string() + ": the compressed data is damaged or cut short");
}

}  // namespace

WorkloadLog read_log(const std::filesystem::path& path, std::optional<std::int64_t> nodes) {
  // Only SWF can start without a sign of its format.
  std::variant<SwfReader, SacctReader> reader;
  for_each_log_line(path, [&](std::string_view line) {
    const auto* swf = std::get_if<SwfReader>(&reader);
    if (swf && !swf->has_jobs() && starts_sacct_output(trimmed(line))) {
      reader = SacctReader(line);
    } else {
      std::visit([&](auto& format) { format.add_line(line); }, reader);
    }
  });
  auto log = at_place(path.string(), [&] {
    return std::visit([&](auto& format) { return std::move(format).finish(nodes); }, reader);
  });
  for (auto& note : log.notes) note.insert(0, path.string() + ": ");
  return log;
}

}  // namespace tutti::replay
