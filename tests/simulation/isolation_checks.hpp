// Checks, while a simulation runs, that one job's or one node's trouble stays its own, and that what the
// broker says of waiting jobs is true. Each throws Violation.
#pragma once

#include "tests/testbed/auditor.hpp"

namespace tutti::testbed {

// Every second from now on: no job's reason names a cluster as down that is up, a job that has ended, or a
// time that has passed, and the list of jobs gives the same reason as the view of one job.
void keep_checking_reasons(Testbed& testbed);

// Hangs one shepherd for good as it gets its go. Its peers must be stopped within the time that
// docs/protocol.md promises, so this is for a run with no other fault.
void hang_a_shepherd_and_watch_its_peers(Testbed& testbed, const Auditor& auditor);

// Sends two updates of one job at the same moment, and repeats the second while the broker is busy. If both
// succeed, the job must have both changes.
void update_twice_at_once(Testbed& testbed, const Auditor& auditor, JobId id);

}  // namespace tutti::testbed
