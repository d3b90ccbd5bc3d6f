#pragma once

#include <stdexcept>

namespace mipgrad {

/// Everything mipgrad throws. The message is one line that names the argument or file at fault.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument of the wrong shape, type or value. Nothing has been written.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// The GPU has no room for an allocation.
class OutOfDeviceMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace mipgrad
