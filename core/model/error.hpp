// The exception for mistakes in a user's input, as opposed to faults in Tutti or at a site.
#pragma once

#include <stdexcept>

namespace tutti {

// Something that a user wrote is wrong. The text gives the place, the cause and the remedy; a reader that
// knows the file and line puts "FILE:LINE: " in front. Programs exit with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tutti
