#pragma once

#include <cerrno>
#include <system_error>

namespace mipgrad::platform {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace mipgrad::platform
