tutti_test(replay_test tutti_replay tutti_process ZLIB::ZLIB)
