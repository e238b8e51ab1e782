// Lets a test check the message that bad input is refused with.
#pragma once

#include <string>

#include "core/model/error.hpp"

namespace tutti::test {

// Returns the message of the InputError that `action` throws, or "(accepted)" if it throws none.
template <class Action>
std::string input_error_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace tutti::test
