#include "broker-bridge/cli/dashboard/site.h"

#include "broker-bridge/cli/dashboard/actions.h"
#include "broker-bridge/cli/dashboard/assets.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/pki/fleet.h"
#include "common/async/subprocess.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/http/url.h"

namespace edgejobs::cli::dashboard {
namespace {

constexpr Duration kActionTimeMax = 10min;
// Pages show ages, so each is drawn again this often.
constexpr Duration kRedrawInterval = 5s;

http::Page AssetPage(std::string_view name) {
  for (const auto& [ending, type] :
       {std::pair(".html", "text/html; charset=utf-8"), std::pair(".js", "text/javascript; charset=utf-8"),
        std::pair(".css", "text/css; charset=utf-8"), std::pair(".svg", "image/svg+xml")}) {
    if (name.ends_with(ending) && !FindAsset(name).empty())
      return {http::kOk, std::string(FindAsset(name)), type};
  }
  return {http::kNotFound, "not found\n"};
}

http::Page JsonPage(const Result<Json>& reply) {
  return {http::kOk, reply ? reply->Dump() : Json::Object({{"error", reply.error().message}}).Dump(),
          "application/json"};
}

Result<Json> PageOf(Fleet& fleet, std::string_view page, const Query& query, WallTime now) {
  const size_t slash = page.find('/');
  const std::string subject(slash == std::string_view::npos ? "" : page.substr(slash + 1));
  page = page.substr(0, slash);
  if (page.empty()) return OverviewPage(fleet);
  if (page == "rollouts")
    return subject.empty() ? RolloutsPage(fleet, query) : RolloutPage(fleet, subject, query, now);
  if (page == "nodes") return subject.empty() ? NodesPage(fleet, query, now) : NodePage(fleet, subject, now);
  if (page == "enrollment") return EnrollmentPage(fleet, query, now);
  return Fail(ErrorKind::kNotFound, "there is no such page");
}

void AddHealth(const Fleet& fleet, Json& cluster) {
  std::vector<std::string> denied;
  std::vector<std::string> missing;
  for (const auto& [plural, error] : fleet.failures) {
    if (error.kind == ErrorKind::kDenied) {
      denied.push_back(plural);
      cluster.Set("denial", error.message);
    } else if (error.kind == ErrorKind::kNotFound) {
      missing.push_back(plural);
    } else {
      cluster.Set("outage", error.message);
    }
  }
  const auto is_awaited = [&](const std::string& plural) { return !fleet.failures.contains(plural); };
  cluster.Set("denied", denied)
      .Set("missing", missing)
      .Set("loading", std::ranges::any_of(fleet.unlisted, is_awaited));
  cluster.Set("hasNodes", !fleet.unlisted.contains("edgenodes"));
}

Order OrderOf(const Query& query) { return {query["verb"], query["subject"], query["detail"]}; }

// What the user agrees to, but for the number of nodes.
std::string QuestionOf(const Action& action) {
  return Sha256Hex(action.basis + "\n" + Join(action.arguments, "\n"));
}

std::string NameOfCluster(const kube::Access& access) {
  const auto origin = http::OriginOf(access.server);
  return !access.context.empty() || !origin ? access.context : origin->host;
}

}  // namespace

Site::Site(LiveFleet& fleet, const SharedOptions& shared, const kube::Access& access, std::stop_token stop)
    : fleet_(fleet),
      shared_(shared),
      context_(access.context),
      cluster_name_(NameOfCluster(access)),
      stop_(std::move(stop)) {}

http::Page Site::Answer(const http::Request& request, std::string_view path) {
  constexpr std::string_view kPages = "api/pages/";
  const Query query(request.query);
  if (path == "api/action")
    return JsonPage(request.is_post ? Run(query)
                                    : fleet_.With([&](Fleet& fleet) { return Preview(fleet, query); }));
  if (path.starts_with(kPages))
    return JsonPage(
        fleet_.With([&](Fleet& fleet) { return Show(fleet, path.substr(kPages.size()), query); }));
  if (path != "nodes.csv") return AssetPage(path.empty() ? "index.html" : path);
  auto text = fleet_.With([&](Fleet& fleet) { return NodesCsv(fleet, query, ReadClocks().wall); });
  if (!text) return {http::kNotFound, text.error().message};
  return {http::kOk,
          *std::move(text),
          "text/csv; charset=utf-8",
          {{"Content-Disposition", "attachment; filename=nodes.csv"}}};
}

Json Site::Show(Fleet& fleet, std::string_view page, const Query& query) const {
  const WallTime now = ReadClocks().wall;
  const std::string stamp = fmt::format("{}-{}", fleet.changes, now.time_since_epoch() / kRedrawInterval);
  Json reply = Json::Object({{"stamp", stamp}});
  if (stamp == query["seen"]) return reply;
  Json cluster = Json::Object({{"name", cluster_name_},
                               {"readOnly", fleet.is_read_only},
                               {"nodes", fleet.nodes.size()},
                               {"requests", CountWaitingRequests(fleet)}});
  AddHealth(fleet, cluster);
  auto shown = PageOf(fleet, page, query, now);
  shown ? reply.Set("page", *std::move(shown)) : reply.Set("error", shown.error().message);
  reply.Set("cluster", std::move(cluster));
  return reply;
}

// The context is always named, since the kubeconfig's current one may change while the dashboard runs.
std::vector<std::string> Site::WithCluster(std::vector<std::string> arguments) const {
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) arguments.push_back(fmt::format("--{}={}", flag, value));
  };
  const kube::AccessOptions& cluster = shared_.cluster;
  add("kubeconfig", cluster.kubeconfig);
  add("context", context_);
  add("server", cluster.server);
  add("certificate-authority", cluster.certificate_authority);
  add("as", cluster.as);
  for (const std::string& group : cluster.as_groups) add("as-group", group);
  if (shared_.fleet_dir != pki::DefaultFleetDir()) add("fleet-dir", shared_.fleet_dir);
  return arguments;
}

std::string Site::CommandLineOf(const std::vector<std::string>& arguments) const {
  std::string line = "kubectl edgejobs";
  for (const std::string& argument : WithCluster(arguments)) line += " " + ShellWord(argument);
  return line;
}

Result<Json> Site::Preview(Fleet& fleet, const Query& query) const {
  const auto document = [&](const Action& action, const std::string& prohibition) {
    return Json::Object({{"label", action.label},
                         {"command", CommandLineOf(action.arguments)},
                         {"question", QuestionOf(action)},
                         {"nodes", action.nodes},
                         {"effect", action.effect},
                         {"drastic", action.is_drastic},
                         {"prohibition", prohibition}});
  };
  if (query["verb"] == "export") {
    const Json page = NodesPage(fleet, query, ReadClocks().wall);
    if (page["mistake"].String().empty())
      return document(
          {"Export CSV", NodesCommand(query), static_cast<size_t>(page["slice"]["rows"].Integer()),
           query["rollout"].empty() ? "The file has a line for each. Nothing changes."
                                    : "The file has a line for each. The command below is not the same: it "
                                      "lists the whole rollout."},
          "");
    return Invalid("{}", page["mistake"].String());
  }
  const auto action = ActionOf(fleet, OrderOf(query));
  return action ? Result<Json>(document(*action, Prohibition(fleet, *action))) : Forward(action);
}

Result<Json> Site::Run(const Query& query) {
  const auto action = fleet_.With([&](Fleet& fleet) -> Result<Action> {
    auto found = ActionOf(fleet, OrderOf(query));
    if (const std::string prohibition = found ? Prohibition(fleet, *found) : ""; !prohibition.empty())
      return Invalid("{}", prohibition);
    return found;
  });
  if (!action) return Forward(action);
  // Fewer nodes are no surprise, since a rollout goes on.
  if (QuestionOf(*action) != query["question"] ||
      std::cmp_greater(action->nodes, ParseInteger(query["nodes"]).value_or(-1)))
    return Invalid("the fleet has changed since you were asked, so nothing was done; look again");

  std::vector<std::string> arguments = WithCluster(action->arguments);
  arguments.insert(arguments.begin(), "/proc/self/exe");
  const auto outcome = RunCommand({.arguments = arguments,
                                   .environment = {{kTokenVariable, shared_.cluster.token}},
                                   .timeout = kActionTimeMax},
                                  stop_);
  if (!outcome) return Forward(outcome);
  return Json::Object(
      {{"succeeded", outcome->exit_code == 0}, {"output", outcome->output + outcome->errors}});
}

}  // namespace edgejobs::cli::dashboard
