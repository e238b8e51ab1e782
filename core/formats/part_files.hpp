// Reads a part's `inputs`, `outputs`, `keep` and `serves`.
#pragma once

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

// It looks at no file: an upload's `digest` is left for the submitter to fill in.
void read_files_and_services(const Value& entry, PartSpec& part);

}  // namespace tutti
