tutti_test(net_test tutti_net tutti_process cppzmq)
