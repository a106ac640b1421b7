#include "shm/os/library.hpp"

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {

void* load_symbol(const std::string& path, const char* symbol) {
  const std::filesystem::path file = std::filesystem::absolute(widen(path)).make_preferred();
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // or else it would show a dialog, and wait
  // With this flag the DLLs that it needs may lie beside it.
  HMODULE library = LoadLibraryExW(file.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (library != nullptr) return reinterpret_cast<void*>(GetProcAddress(library, symbol));
  const char* hint = error == ERROR_MOD_NOT_FOUND    ? "; put the DLLs that it needs beside it"
                     : error == ERROR_BAD_EXE_FORMAT ? "; it must be a 64-bit DLL"
                                                     : "";
  throw Refused(path + ": " + describe_error(error) + hint);
}

std::filesystem::path own_binary() {
  static const wchar_t kInThisBinary = 0;
  HMODULE self = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      &kInThisBinary, &self);
  std::wstring path(32768, 0);
  path.resize(GetModuleFileNameW(self, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

}  // namespace ringstep::os
