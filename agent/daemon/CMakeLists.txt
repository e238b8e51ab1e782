tutti_library(tutti_agent
  PUBLIC tutti_agent_streams tutti_backend_table tutti_stream_channel tutti_store
  PRIVATE tutti_batch tutti_ledger)
tutti_program(tutti-agent tutti_agent)
add_dependencies(tutti-agent tutti-shepherd)
