tutti_library(tutti_api
  PUBLIC tutti_auth tutti_broker_streams tutti_requests
  PRIVATE tutti_formats LibArchive::LibArchive)
tutti_embed(tutti_api openapi.yaml ${PROJECT_SOURCE_DIR}/config/job.schema.json)
