#include "client/cli/commands.hpp"

int main(int argc, char** argv) { return tutti::run_program(tutti::cli::program(), argc, argv); }
