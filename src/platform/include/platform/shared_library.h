#pragma once

namespace mipgrad::platform {

/// The address of a function in a shared library, which stays loaded. Throws Error if there is
/// none.
void* library_function(const char* library, const char* name);

}  // namespace mipgrad::platform
