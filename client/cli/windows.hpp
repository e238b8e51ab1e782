// The part of `tutti windows` that `tutti demo` also uses.
#pragma once

#include "core/protocol/client.hpp"

namespace tutti::cli {

// Prints each part's earliest and longest window, and the windows that all parts have in common.
void print_windows(const client::Windows& found);

}  // namespace tutti::cli
