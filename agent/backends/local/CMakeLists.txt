tutti_backend(PUBLIC tutti_backends PRIVATE tutti_spool)
