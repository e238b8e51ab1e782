// Reads the keys of a job file that are for campaigns: array, labels, late-start, restarts, same-clusters and
// notify. Scripts' directives for mail are read here too.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

// What the document gives replaces what the job has, key by key and label by label. These throw InputError.
void read_campaign_keys(const Value& document, JobSpec& job);

// "study=storm".
std::pair<std::string, std::string> parse_label(std::string_view text);

// Reads the list of `sbatch --mail-type`. Returns nothing if it asks for no mail that Tutti can send.
std::optional<Notify> parse_mail_types(std::string_view list);

}  // namespace tutti
