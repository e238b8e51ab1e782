#pragma once

#include "broker/commit/settings.hpp"
