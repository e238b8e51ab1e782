// Finds the #PBS lines of a script as qsub does, and splits them into words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

bool is_pbs_directive(std::string_view line);

// Returns the words of each directive before the first command. A later one adds a sentence to `notes`.
// Throws InputError.
std::vector<std::vector<Value>> read_pbs_directives(std::string_view script, std::string_view origin,
                                                    std::vector<std::string>& notes);

// Splits a list such as "a=1,b='x,y'" at its commas, and removes the quotes.
std::vector<std::string> split_pbs_list(std::string_view list);

}  // namespace tutti
