#pragma once

#include <cstdint>

namespace mipgrad::platform {

/// The libraries that are loaded only when they are needed.
enum class Library : std::uint8_t { cuda_driver, heif };

/// The address of a function in a shared library, which stays loaded. Throws Error if there is
/// none.
void* library_function(Library library, const char* name);

}  // namespace mipgrad::platform
