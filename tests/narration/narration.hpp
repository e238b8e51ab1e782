// Tells the demo's story. After an interrupt these throw, so that the clusters are cleared away.
#pragma once

#include <functional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

void catch_interrupts();

void show(const std::string& heading, const std::string& text);
void await(const TestFederation& federation, const std::string& what, const std::function<bool()>& condition);
void await_completion(TestFederation& federation, const std::string& job);

}  // namespace tutti::test
