// What POSIX leaves to each kernel. The sources in os/linux/ do these well, and those of the same
// names here do what they can with POSIX alone. See also process_table.hpp.
#pragma once

#include <fcntl.h>

#include <string>

#include "shm/os/handle.hpp"

namespace ringstep::os {

/// Opens a file or a directory only to hold it.
#ifdef O_PATH
inline constexpr int kOpenToHold = O_PATH;
#else
inline constexpr int kOpenToHold = O_RDONLY | O_NONBLOCK;
#endif

// ---- memory_backing.cpp ----

bool is_sealed(RawHandle file);

// ---- memory_file.cpp, for every kernel ----

/// The kernel answers a write past `ulimit -f` with SIGXFSZ, which would kill this process.
void require_size_allowed(size_t bytes);

// ---- self.cpp ----

/// Gives the calling thread a table of descriptors of its own, with only this one in it, which no
/// other thread can close. It does nothing where that cannot be done.
void keep_to_this_thread(RawHandle raw);

/// A link to an open file, which this process and its children can follow. Empty if there is none.
std::string link_to(const Handle& file);

/// The file behind a name that dladdr gave, which for the program itself may be only argv[0].
const char* file_of_loaded(const char* name);

}  // namespace ringstep::os
