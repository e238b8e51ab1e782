// The error that decoding throws, in a header of its own so that it can be caught without the codec.
#pragma once

#include <stdexcept>

namespace tutti {

// Bytes that are not the encoding of the value that was expected, or that pass a limit.
class DecodeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tutti
