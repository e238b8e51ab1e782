tutti_library(tutti_broker_daemon
  PUBLIC tutti_broker_streams tutti_command tutti_engine tutti_members tutti_net tutti_protocol tutti_store tutti_web
  PRIVATE tutti_formats tutti_process tutti_report msgpack-cxx)
tutti_program(tutti-broker tutti_broker_daemon)
