// The settings of Tutti's programs and tests in a build with sanitizers. They are compiled in, because a
// shepherd does not inherit the test's environment.

extern "C" {

const char* __asan_default_options() {
  return "log_path=" TUTTI_REPORTS "/report:log_exe_name=1:handle_abort=1";
}

const char* __ubsan_default_options() {
  return "log_path=" TUTTI_REPORTS "/report:log_exe_name=1:print_stacktrace=1";
}

// By default TSan sleeps for a second before a program exits, which would make every command and every part
// late.
const char* __tsan_default_options() {
  return "log_path=" TUTTI_REPORTS "/report:log_exe_name=1:atexit_sleep_ms=0";
}

// Debian's libzmq is not instrumented, so TSan cannot see the lock-free queues by which it passes messages
// between threads. The first two lines ignore what it and its cipher library do themselves. The next two
// name the only places where Tutti touches memory that only those queues order: a string that libzmq made on
// its own thread, and a sent message that libzmq gives back on that thread. The last is for the connect()
// that resets a socket while another thread uses it, which TSan takes for the making of a new socket.
const char* __tsan_default_suppressions() {
  return "called_from_lib:libzmq.so\n"
         "called_from_lib:libsodium.so\n"
         "race:copy_zap_user_id\n"
         "race:release_sent_message\n"
         "race:Stream::State::abort\n";
}
}
