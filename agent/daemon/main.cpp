#include "agent/daemon/command.hpp"

int main(int argc, char** argv) { return tutti::run_program(tutti::agent::agent_command(), argc, argv); }
