// Completes openapi.yaml with what is written down elsewhere: the schema of a job file, and the options that
// override one.
#pragma once

#include "core/formats/value.hpp"

namespace tutti::api {

Value openapi_document();

// The object that a `$ref` in the document leads to, or the object itself if it has none.
Value resolved(const Value& document, const Value& object);

}  // namespace tutti::api
