tutti_library(tutti_cli
  PUBLIC tutti_command tutti_report tutti_session
  PRIVATE tutti_formats tutti_members tutti_process tutti_query tutti_replay Boost::headers)
tutti_program(tutti tutti_cli)
tutti_define_source_forms(tutti_cli)
