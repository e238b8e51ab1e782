// Works out what a part needs from the resources that a PBS script lists with -l.
#pragma once

#include <map>
#include <string>

#include "core/formats/directive_options.hpp"
#include "core/model/job.hpp"

namespace tutti {

using PbsResources = std::map<std::string, Value, std::less<>>;  // by lower-case name

// Removes from `resources` those that it has read. Throws InputError.
void read_pbs_request(PbsResources& resources, PartSpec& part, OptionNotes& notes);

}  // namespace tutti
