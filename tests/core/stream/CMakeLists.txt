tutti_test(stream_test tutti_stream)
