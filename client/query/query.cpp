#include "client/query/query.hpp"

#include <istream>
#include <limits>
#include <ostream>
#include <utility>

#include "client/query/query_handler.hpp"
#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti {

void serve_queries(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy, std::istream& in,
                   std::ostream& out) {
  constexpr std::size_t longest_line = 4 * mebibyte;
  const auto buffer = std::make_unique_for_overwrite<char[]>(longest_line);
  QueryHandler handler(std::move(graph), policy);
  while (in.good() && out.good()) {
    if (in.rdbuf()->in_avail() <= 0) out.flush();
    in.getline(buffer.get(), longest_line);
    if (in.fail() && !in.eof() && !in.bad()) {
      in.clear();
      in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
      out << error_answer("a request may be 4 MiB long at most") << '\n';
      continue;
    }
    // The count includes the line feed, which is not stored.
    const auto length = static_cast<std::size_t>(in.gcount()) - (in.good() ? 1 : 0);
    const auto line = trimmed(without_byte_order_mark({buffer.get(), length}));
    if (!line.empty()) out << handler.answer(line) << '\n';
  }
  out.flush();
}

}  // namespace tutti
