// Parses durations, amounts and signals as people write them. Every parser throws
// InputError, with the remedy.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/model/job.hpp"

namespace tutti {

// Flux reads a number with no unit as seconds and Slurm as minutes, so each caller says which it means.
enum class BareNumber { refused, seconds, minutes };

// "90s", "1.5h", "1h30m", "2 days", or Slurm's "02:00:00" and "1-12"; rounded up. "inf" is `forever`.
Seconds parse_duration(std::string_view text, BareNumber bare = BareNumber::refused);

// For latencies and timers: "250us", "12ms", "1.5s".
std::chrono::microseconds parse_fine_duration(std::string_view text, BareNumber bare = BareNumber::refused);

// "64G", "64GB" or "64 GiB", in mebibytes as Slurm counts them. A bare number is mebibytes.
std::int64_t parse_memory_mb(std::string_view text);

// "10Gb/s", "100 Mbps" or "1GB/s", in bits a second.
std::int64_t parse_bandwidth(std::string_view text);
std::string bandwidth_text(std::int64_t bits_per_second);

// A share of the job's duration, such as "25%", or a duration.
IdleBudget parse_idle_budget(std::string_view text);

// "USR1", "SIGUSR1" or a number, as the name without "SIG".
std::string parse_signal(std::string_view text);

}  // namespace tutti
