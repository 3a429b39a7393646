#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace edgejobs::protocol {

enum class Kind { kImagePrePull, kNodeUpgrade, kConfigUpdate };
inline constexpr size_t kKindCount = 3;

// Within a kind's flow, a later action has a higher value.
enum class Action { kCheck, kPull, kWaitingConfirmation, kBackUp, kUpgrade, kUpdate, kRollBack };

// One step of a kind's flow. No next action means that the flow ends.
struct Transition {
  Action action;
  std::optional<Action> on_success;
  std::optional<Action> on_failure;
};

// All that sets one kind of job apart. Code asks for the trait that it depends on, so a new kind starts with
// a row of the table in kinds.cc.
struct KindInfo {
  Kind kind;
  std::string_view name;             // "ImagePrePullJob"
  std::string_view lower_case;       // "imageprepulljob", as in topics
  std::span<const Transition> flow;  // It starts at the first row.
  std::string_view template_field;   // The member of `spec` that holds the job's fields, if there is one.

  // The task is a list of images, and digests and progress go by image.
  bool lists_images = false;
  // It changes one of the node's targets, after a backup. It may name the target and require confirmation.
  bool changes_target = false;
  // A node runs only one job of all the exclusive kinds at a time, oldest first.
  bool exclusive = false;
  // A job that has succeeded supersedes the older continuous jobs of its kind.
  bool supersedes_older_jobs = false;
  // An edit of the content starts a new run by itself. Otherwise the edit waits for a retry.
  bool reruns_on_edit = false;
  // `onFailure` is Stop unless it is set. Otherwise it is Continue.
  bool stops_on_failure = false;
  // A stage's nodes must pass a health check after the soak.
  bool checks_health = false;
  // A closed time window holds a node only at its holds, so that it can download beforehand.
  bool prepares_outside_window = false;
  // KubeEdge's v1alpha1 engine knows the kind, and moves its nodes in lockstep.
  bool supports_lockstep = false;
  // It brings images onto the node, and `spec.transfer` says how.
  bool downloads = false;
};

std::span<const KindInfo> AllKinds();
const KindInfo& InfoOf(Kind kind);
// Takes the name or its lower-case form.
std::optional<Kind> ParseKind(std::string_view name);

std::string_view NameOf(Action action);
std::optional<Action> ParseAction(std::string_view name);

}  // namespace edgejobs::protocol
