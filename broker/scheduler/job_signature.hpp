// Jobs with equal signatures ask the same of the same clusters, and differ at most in how long they run. So
// when one of them does not fit, the scheduler need not probe for the others that are at least as long.
#pragma once

#include <boost/flyweight.hpp>
#include <string>

#include "broker/jobs/job.hpp"

namespace tutti::broker {

// The whole of what is asked, and not a hash of it, so that two different jobs can never be taken for each
// other. Equal signatures share one copy, and are compared by its address.
using JobSignature = boost::flyweight<std::string>;

JobSignature signature_of(const Job& job);

}  // namespace tutti::broker
