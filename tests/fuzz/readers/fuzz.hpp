// The entry point that all of the libFuzzer programs share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/model/error.hpp"

// Each fuzzer defines this. It may throw InputError, and nothing else.
void try_input(std::string_view text);

// NOLINTNEXTLINE(misc-definitions-in-headers): each fuzzer is one source file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    try_input({reinterpret_cast<const char*>(data), size});
  } catch (const tutti::InputError&) {
    return 0;
  }
  return 0;
}
