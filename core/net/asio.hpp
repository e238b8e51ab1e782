// Include Asio through this header. In C++20, Boost 1.74 uses std::exchange without including <utility>.
#pragma once

#include <utility>
// These must come after <utility>.
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
