// Parses the counts, job ids, durations and times that several commands take. Every parser throws InputError.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/command/command.hpp"
#include "core/formats/timestamps.hpp"
#include "core/model/ids.hpp"
#include "core/model/time.hpp"

namespace tutti {

std::int64_t parse_count(std::string_view text);
JobId parse_job_id(std::string_view text);

// Returns an empty string if that operand was not given.
std::string optional_operand(const Arguments& arguments, std::size_t index);

// A bare number is minutes, as it is for sbatch and flux. Over HTTP it is refused, since JSON has seconds.
std::optional<Seconds> duration_option(const Arguments& arguments, std::string_view name);
std::optional<Time> time_option(const Arguments& arguments, std::string_view name, WhichDay which = {});

// A command that is given as one word with spaces in it runs under sh.
std::vector<std::string> command_of(std::vector<std::string> words);

// Throws InputError if the option `output` names one of these files, by whatever path or link.
void refuse_overwriting(const Arguments& arguments, std::string_view output,
                        std::span<const std::string> inputs);

}  // namespace tutti
