// How the testbed, the auditor and the simulation report that Tutti has misbehaved.
#pragma once

#include <stdexcept>

namespace tutti::testbed {

// A check made from outside the product has failed: the promise in docs/protocol.md, or another property that
// must always hold, is broken. The product's own assertions throw BrokenInvariant instead.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tutti::testbed
