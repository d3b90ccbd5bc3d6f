#include "platform/process.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>

namespace mipgrad::platform {
namespace {

using Action = struct sigaction;

std::atomic<bool> asked_to_stop = false;

}  // namespace

struct StopSignals::Handlers : std::map<int, Action> {};

StopSignals::StopSignals() : before_(std::make_unique<Handlers>()) {
  asked_to_stop = false;
  Action note{};
  note.sa_handler = [](int) { asked_to_stop = true; };
  note.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    Action& before = (*before_)[signal];
    ::sigaction(signal, nullptr, &before);
    const bool is_under_nohup = signal == SIGHUP && before.sa_handler == SIG_IGN;
    if (!is_under_nohup) ::sigaction(signal, &note, nullptr);
  }
}

StopSignals::~StopSignals() {
  for (const auto& [signal, action] : *before_) ::sigaction(signal, &action, nullptr);
}

bool StopSignals::have_come() { return asked_to_stop; }

void prepare_output() {
  for (const int signal : {SIGXFSZ, SIGPIPE}) std::signal(signal, SIG_IGN);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || c == '/' || c == '.' || c == '-' || c == '_';
  };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

bool prints_to_terminal() { return ::isatty(STDOUT_FILENO) != 0; }

std::filesystem::path program_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace mipgrad::platform
