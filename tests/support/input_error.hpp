#pragma once

#include <string>

#include "core/model/error.hpp"

namespace tutti::test {

// The text of the InputError that it throws.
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
