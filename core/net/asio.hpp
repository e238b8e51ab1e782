// Include Asio through this: in C++20, Boost 1.74 uses std::exchange without including it.
#pragma once

#include <utility>
// The order matters.
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
