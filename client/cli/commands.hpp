// Declares every subcommand of `tutti`. For example, submit_command() describes `tutti submit`. A new command
// must also be listed in subcommands().
#pragma once

#include <vector>

#include "core/command/command.hpp"

namespace tutti::cli {

Command program();
std::vector<Command> subcommands();

Option config_option();
Option json_option();

Command submit_command();
Command resubmit_command();
Command run_command();
Command windows_command();
Command jobs_command();
Command show_command();
Command wait_command();
Command logs_command();
Command events_command();
Command cancel_command();
Command priority_command();
Command update_command();
Command token_command();

Command fetch_command();
Command files_command();
Command alloc_command();
Command exec_command();
Command forward_command();

Command clusters_command();
Command bookings_command();
Command timeline_command();
Command queues_command();
Command banks_command();
Command usage_command();

Command init_command();
Command join_command();
Command enroll_command();
Command revoke_command();
Command drain_command();
Command resume_command();
Command reload_command();
Command recover_command();
Command doctor_command();
Command autostart_command();

Command query_command();
Command replay_command();
Command demo_command();
Command completion_command();

}  // namespace tutti::cli
