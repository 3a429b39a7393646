#include "broker-bridge/cli/completion/completion.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker-bridge/kube/access.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/collections.h"
#include "common/async/subprocess.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/flags/command_line.h"

namespace edgejobs::cli {
namespace {

struct Suggestion {
  std::string text;
  std::string description;
};

// For all requests together. It is short, because someone is waiting at the prompt.
constexpr Duration kLookupTimeout = 2s;

class Lister {
 public:
  explicit Lister(kube::Access access) : client_(std::move(access)) {}

  // One request, from the API server's cache. The items hold only metadata.
  Json List(const kube::Collection& collection) {
    const Duration left = deadline_ - ReadClocks().instant;
    if (left <= 0s) return {};
    return client_.Send(kube::List(collection).With("resourceVersion", "0").MetadataOnly().Within(left))
        .value_or(Json());
  }

 private:
  kube::BlockingClient client_;
  Instant deadline_ = ReadClocks().instant + kLookupTimeout;
};

std::vector<Suggestion> NamesIn(const Json& list) {
  std::vector<Suggestion> names;
  for (const JsonView item : list["items"].Items()) names.push_back({item["metadata"]["name"].String()});
  return names;
}

// A name that two kinds share is offered as KIND/NAME.
std::vector<Suggestion> JobNames(Lister& lister) {
  std::multimap<std::string, protocol::KindInfo> kinds;
  for (const protocol::KindInfo& kind : protocol::AllKinds()) {
    for (const Suggestion& job : NamesIn(lister.List(kube::JobsOf(kind.kind)))) kinds.emplace(job.text, kind);
  }
  std::vector<Suggestion> names;
  for (const auto& [name, kind] : kinds) {
    names.push_back({kinds.count(name) == 1 ? name : fmt::format("{}/{}", kind.lower_case, name),
                     std::string(kind.name)});
  }
  return names;
}

std::vector<Suggestion> JobAndPlanNames(Lister& lister) {
  std::vector<Suggestion> names = JobNames(lister);
  for (const Suggestion& plan : NamesIn(lister.List(kube::NodePlans())))
    names.push_back({"nodeplan/" + plan.text, "NodePlan"});
  return names;
}

std::vector<Suggestion> LabelsIn(const Json& list) {
  std::set<std::string> seen;
  std::vector<Suggestion> labels;
  for (const JsonView item : list["items"].Items()) {
    for (const auto& [key, value] : item["metadata"]["labels"].StringMembers()) {
      const std::string label = value.empty() ? key : fmt::format("{}={}", key, value);
      if (seen.insert(label).second) labels.push_back({label});
    }
  }
  return labels;
}

std::vector<Suggestion> ContextNames(const std::string& kubeconfig) {
  const auto listed = RunCommand(
      {.arguments = {"kubectl", "config", "get-contexts", "--output=name", "--kubeconfig=" + kubeconfig},
       .timeout = kLookupTimeout});
  if (!listed || listed->exit_code != 0) return {};
  std::vector<Suggestion> names;
  for (const std::string_view name : Split(listed->output, '\n')) {
    if (!name.empty()) names.push_back({std::string(name)});
  }
  return names;
}

// The possible values of a JOB, PLAN, NODE, SELECTOR, NAMESPACE or CONTEXT. Empty for any other value name,
// or if the cluster does not answer quickly.
std::vector<Suggestion> NamesInCluster(std::string_view value_name, const kube::AccessOptions& cluster) {
  if (value_name == "CONTEXT") return ContextNames(cluster.kubeconfig);
  auto access = kube::LoadAccess(cluster);
  if (!access) return {};
  Lister lister(*std::move(access));
  if (value_name == "JOB") return JobNames(lister);
  if (value_name == "JOB|PLAN") return JobAndPlanNames(lister);
  if (value_name == "PLAN") return NamesIn(lister.List(kube::NodePlans()));
  if (value_name == "NODE") return NamesIn(lister.List(kube::EdgeNodes()));
  if (value_name == "SELECTOR") return LabelsIn(lister.List(kube::EdgeNodes()));
  if (value_name == "NAMESPACE") return NamesIn(lister.List({"v1", "namespaces"}));
  return {};
}

// Cobra's ShellCompDirective.
enum class Directive { kFiles = 0, kNoFiles = 4, kDirectories = 16 };

struct Completions {
  std::vector<Suggestion> suggestions;
  Directive directive = Directive::kNoFiles;
};

// The words before the one to complete.
class TypedWords {
 public:
  TypedWords(CommandLine& program, std::vector<std::string> arguments) : program_(program) {
    if (!arguments.empty() && arguments.front() == "help") arguments.erase(arguments.begin());
    built_in_.Add("config", "A YAML file with these settings", unused_path_).ValueName("FILE");
    built_in_.Add("help", "Print help", unused_switch_).Short('h');
    scopes_ = {&program, &built_in_};
    if (const auto name = FindCommandWord(program, built_in_, arguments)) {
      command_ = FindCommand(program, arguments[*name]);
      is_unknown_command_ = command_ == nullptr;
      arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(*name));
    }
    if (command_ != nullptr) scopes_.insert(scopes_.begin(), command_);
    words_ = ReadWords(arguments, scopes_);
  }

  Completions CompletionsFor(const std::string& partial) const {
    if (is_unknown_command_) return {};
    if (!words_.empty() && !words_.back().value && TakesValue(words_.back().setting)) {
      return Values(*words_.back().setting, partial);
    }
    if (partial.starts_with("--") && partial.find('=') != std::string::npos) {
      const Word word = ReadWords({partial}, scopes_).front();
      return word.setting == nullptr ? Completions() : Values(*word.setting, *word.value);
    }
    if (partial.starts_with('-')) return StartingWith(partial, Flags());
    if (command_ == nullptr) return StartingWith(partial, Subcommands());
    const Setting* positional = NextPositional();
    return positional == nullptr ? Completions() : Values(*positional, partial);
  }

 private:
  static bool TakesValue(const Setting* setting) {
    return setting != nullptr && setting->shape != Setting::Shape::kSwitch;
  }

  static Completions StartingWith(std::string_view partial, std::vector<Suggestion> suggestions) {
    std::erase_if(suggestions,
                  [&](const Suggestion& suggestion) { return !suggestion.text.starts_with(partial); });
    return {std::move(suggestions)};
  }

  std::vector<Suggestion> Subcommands() const {
    std::vector<Suggestion> names;
    for (const CommandLine& command : program_.Subcommands()) {
      names.push_back({command.Described().name, command.Described().summary});
    }
    return names;
  }

  std::vector<Suggestion> Flags() const {
    std::vector<Suggestion> flags;
    for (const Settings* scope : scopes_) {
      for (const Setting& setting : scope->All()) {
        if (!setting.positional && !setting.hidden) flags.push_back({"--" + setting.name, setting.help});
      }
    }
    return flags;
  }

  const Setting* NextPositional() const {
    auto given = std::ranges::count(words_, "", &Word::flag);
    for (const Setting& setting : command_->All()) {
      if (setting.positional && (setting.shape == Setting::Shape::kList || given-- == 0)) return &setting;
    }
    return nullptr;
  }

  std::string ValueOf(std::string_view name) const {
    std::string value;
    for (const Word& word : words_) {
      if (word.setting != nullptr && word.setting->name == name) value = word.value.value_or("");
    }
    return value;
  }

  std::vector<Suggestion> AllValues(const Setting& setting) const {
    if (!TakesValue(&setting)) return {{"true"}, {"false"}};
    if (setting.choices.empty())
      return NamesInCluster(setting.value_name, {ValueOf("kubeconfig"), ValueOf("context")});
    std::vector<Suggestion> choices;
    for (const std::string& choice : setting.choices) choices.push_back({choice});
    return choices;
  }

  Completions Values(const Setting& setting, std::string_view partial) const {
    if (setting.value_name == "FILE") return {.directive = Directive::kFiles};
    if (setting.value_name == "DIR") return {.directive = Directive::kDirectories};
    // After a comma, the items before it stay and are not offered again.
    const std::string before(partial.substr(0, partial.rfind(',') + 1));
    const std::vector<std::string_view> items = Split(before, ',');
    std::vector<Suggestion> values = AllValues(setting);
    std::erase_if(values, [&](const Suggestion& value) { return std::ranges::count(items, value.text) > 0; });
    for (Suggestion& value : values) value.text.insert(0, before);
    return StartingWith(partial, std::move(values));
  }

  CommandLine& program_;
  CommandLine* command_ = nullptr;
  bool is_unknown_command_ = false;
  std::string unused_path_;
  bool unused_switch_ = false;
  Settings built_in_;
  std::vector<Settings*> scopes_;
  std::vector<Word> words_;
};

}  // namespace

std::optional<std::vector<std::string>> WordsToComplete(int argc, const char* const* argv) {
  if (argc > 0 && BaseNameOf(argv[0]) == "kubectl_complete-edgejobs")
    return std::vector<std::string>(argv + 1, argv + argc);
  if (argc > 1 && std::string_view(argv[1]) == "__complete")
    return std::vector<std::string>(argv + 2, argv + argc);
  return std::nullopt;
}

std::string Complete(CommandLine& program, std::vector<std::string> words) {
  const std::string partial = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  const Completions completions = TypedWords(program, std::move(words)).CompletionsFor(partial);
  std::string answer;
  for (const auto& [text, description] : completions.suggestions) {
    // A shell may put it on the command line unquoted.
    if (!IsAlphanumericOr("-_.,:/=@+", text)) continue;
    answer += text + (description.empty() ? "" : "\t" + Printable(description)) + "\n";
  }
  return answer + fmt::format(":{}\n", static_cast<int>(completions.directive));
}

}  // namespace edgejobs::cli
