#pragma once

#include "core/protocol/client.hpp"

namespace tutti::cli {

// Each part's earliest and longest window, and the common ones.
void print_windows(const client::Windows& found);

}  // namespace tutti::cli
