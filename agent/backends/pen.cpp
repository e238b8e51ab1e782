#include "agent/backends/pen.hpp"

#include <fcntl.h>

#include "core/model/text.hpp"

namespace tutti::agent {

Visit::Visit(const PartHandle& pen)
    : door_(open_file(pen.folder.path(), O_PATH)), folder_(door_.path()), user_(*pen.account) {}

std::string Visit::complaint() const {
  const Descriptor file(::open(folder_.complaints().c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  return std::string(trimmed(read_up_to(file.get(), 400)));
}

}  // namespace tutti::agent
