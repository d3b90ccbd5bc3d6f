// Vectors of many megabytes, whose first use costs more in page faults than in work.
#pragma once

#include <cstdint>
#include <span>

#include "platform/pages.h"
#include "runtime/parallel.h"

namespace mipgrad {

/// Reserves room in huge pages, where the system has them, and returns the whole ones. Works for
/// strings too.
template <class Vector>
std::span<char> reserve_large(Vector& vector, std::size_t count) {
  vector.reserve(count);
  return platform::prefer_huge_pages(vector.data(), count * sizeof(*vector.data()));
}

template <class Vector>
void assign_large(Vector& vector, std::size_t count,
                  const typename Vector::value_type& value = {}) {
  vector.clear();
  reserve_large(vector, count);
  vector.resize(count, value);
}

/// The same, with the system clearing the pages on all threads.
template <class Vector>
void assign_large(const Context& context, Vector& vector, std::size_t count,
                  const typename Vector::value_type& value = {}) {
  using platform::kHugePageBytes;
  vector.clear();
  const std::span<char> pages = reserve_large(vector, count);
  parallel_ranges(context, pages.size() / kHugePageBytes, 4, [&](auto begin, auto end) {
    platform::populate(pages.subspan(begin * kHugePageBytes, (end - begin) * kHugePageBytes));
  });
  vector.resize(count, value);
}

}  // namespace mipgrad
