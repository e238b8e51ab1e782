#include "agent/shepherd/retry.hpp"

#include <cerrno>

namespace tutti::agent {

bool is_transient_error(std::error_code error) {
  switch (error.value()) {
    case ENOENT:
    case EACCES:
    case EPERM:
    case EROFS:
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENXIO:
    case EPIPE:
    case EAGAIN:
      return false;
    default:
      return true;
  }
}

bool is_lack_of_room(std::error_code error) { return error.value() == ENOSPC || error.value() == EDQUOT; }

// Even an error that looks permanent, such as EACCES, can come once from a file server that is restarting.
Seconds retry_period_for(std::error_code error) {
  if (error == std::errc::no_such_file_or_directory) return Seconds{0};
  return Seconds{is_transient_error(error) ? 600 : 1};
}

}  // namespace tutti::agent
