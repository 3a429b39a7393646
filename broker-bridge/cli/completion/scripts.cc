#include <memory>

#include "broker-bridge/cli/command.h"

// Each script hands the line to `kubectl-edgejobs __complete`, and the answer to its shell.
namespace edgejobs::cli {
namespace {

constexpr std::string_view kBash = R"script(# bash completion for kubectl-edgejobs
_kubectl_edgejobs() {
  local line=${COMP_LINE:0:COMP_POINT} words answer candidate
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  # Bash replaces only what follows the last "=" or ":".
  local value=${words[${#words[@]} - 1]}
  [[ $value == --*=* ]] && value=${value#*=}
  local kept=${value%"$2"}
  answer=$("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    case $candidate in
      :0) compopt -o default ;;
      :16) compopt -o dirnames ;;
      :* | "") ;;
      *) COMPREPLY+=("${candidate#"$kept"}") ;;
    esac
  done <<<"$answer"
}
complete -F _kubectl_edgejobs kubectl-edgejobs
)script";

constexpr std::string_view kZsh = R"script(#compdef kubectl-edgejobs
_kubectl-edgejobs() {
  local -a answer candidates
  answer=("${(@f)$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  compset -P 1 '--[^=]#='
  case $answer[-1] in
    :0) _files ;;
    :16) _files -/ ;;
    *)
      candidates=("${(@)answer[1,-2]//:/\\:}")
      candidates=("${(@)candidates/$'\t'/:}")
      _describe kubectl-edgejobs candidates
      ;;
  esac
}
if [[ $funcstack[1] == _kubectl-edgejobs ]]; then
  _kubectl-edgejobs
else
  compdef _kubectl-edgejobs kubectl-edgejobs
fi
)script";

constexpr std::string_view kFish = R"script(# fish completion for kubectl-edgejobs
function __kubectl_edgejobs
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    set -l program $words[1]
    set -e words[1]
    set -l answer ($program __complete $words "$partial" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$partial")
    set -l value (string replace -r -- '^--[^=]*=' '' "$partial")
    switch "$answer[-1]"
        case :0
            set answer (__fish_complete_path "$value")
        case :16
            set answer (__fish_complete_directories "$value")
        case ':*'
            set -e answer[-1]
    end
    string join -- \n "$flag"$answer
end
complete -c kubectl-edgejobs -f -a '(__kubectl_edgejobs)'
)script";

}  // namespace

Command DeclareCompletion(CommandLine& program) {
  const auto shell = std::make_shared<std::string>();
  CommandLine& line =
      program.Subcommand("completion", "Print a shell completion script for kubectl-edgejobs");
  line.Details(
      "You need this script only if you type `kubectl-edgejobs`. If you type `kubectl edgejobs`, kubectl's "
      "own completion is enough. It needs kubectl_complete-edgejobs, a link to this program, in your PATH.");
  line.Example("Load completion in every new bash session", "bash >> ~/.bashrc");
  line.Add("shell", "The shell", *shell).Positional().Required().Choices({"bash", "zsh", "fish"});
  const auto print = [shell](const SharedOptions&) -> Result<> {
    const StringMap scripts = {
        {"bash", std::string(kBash)}, {"zsh", std::string(kZsh)}, {"fish", std::string(kFish)}};
    fmt::print("{}", scripts.at(*shell));
    return {};
  };
  return {line, print};
}

}  // namespace edgejobs::cli
