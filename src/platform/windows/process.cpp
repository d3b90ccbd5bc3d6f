#include "platform/process.h"

#include <windows.h>

#include <atomic>
#include <regex>

namespace mipgrad::platform {
namespace {

std::atomic<bool> asked_to_stop = false;

/// An event that is not handled ends the process. So does a closed console, once this returns or a
/// few seconds have passed.
BOOL WINAPI note_stop(DWORD event) {
  const bool is_first = !asked_to_stop.exchange(true);
  if (event == CTRL_CLOSE_EVENT) ::Sleep(INFINITE);
  return is_first;
}

}  // namespace

struct StopSignals::Handlers {};

StopSignals::StopSignals() {
  asked_to_stop = false;
  ::SetConsoleCtrlHandler(note_stop, TRUE);
}

StopSignals::~StopSignals() { ::SetConsoleCtrlHandler(note_stop, FALSE); }

bool StopSignals::have_come() { return asked_to_stop; }

void prepare_output() {
  ::SetConsoleOutputCP(CP_UTF8);
  const HANDLE output = ::GetStdHandle(STD_OUTPUT_HANDLE);
  if (DWORD mode = 0; ::GetConsoleMode(output, &mode))
    ::SetConsoleMode(output, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

std::string shell_word(std::string_view text) {
  std::string word(text);
  if (std::regex_match(word, std::regex(R"([\w./\\:-]+)"))) return word;
  // PowerShell takes curly quotes for straight ones, and either twice for itself.
  return std::string("'")
      .append(std::regex_replace(word, std::regex("'|‘|’|‚|‛"), "$&$&"))
      .append("'");
}

bool prints_to_terminal() {
  DWORD mode = 0;
  return ::GetConsoleMode(::GetStdHandle(STD_OUTPUT_HANDLE), &mode) != 0;
}

std::filesystem::path program_path() {
  constexpr DWORD kLongestPath = 32768;
  std::wstring name(kLongestPath, L'\0');
  name.resize(::GetModuleFileNameW(nullptr, name.data(), kLongestPath));
  return name;
}

}  // namespace mipgrad::platform
