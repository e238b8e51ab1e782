// Opens a connection to the broker through a proxy, with libcurl. Only this folder includes this header.
#pragma once

#include <functional>
#include <variant>

#include "core/model/time.hpp"
#include "core/net/endpoint.hpp"
#include "core/process/files.hpp"

namespace tutti::net {

// Asks `goes_on` ten times a second, with a failure that says how things stand if the proxy is slow. Returns
// that failure if the answer is no.
std::variant<Descriptor, ProxyFailure> dial_through_proxy(
    const BrokerEndpoint& broker, const std::function<bool(Millis elapsed, const ProxyFailure&)>& goes_on);

}  // namespace tutti::net
