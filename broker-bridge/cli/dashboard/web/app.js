// Keeps asking the plugin for the page that the address names, and draws it.
import { ask } from "./actions.js";
import { find, h, update } from "./dom.js";
import { enrollment } from "./enrollment.js";
import { node } from "./node.js";
import { nodes } from "./nodes.js";
import { overview } from "./overview.js";
import { counted, nextStep } from "./parts.js";
import { rollout, rollouts } from "./rollouts.js";
import { href, hrefWith, queryText, route } from "./route.js";
import { icon } from "./tones.js";

const REST_MS = 400;
const ANSWER_MS_MAX = 30_000;

/** @type {Record<string, {title: string, list: (page: never) => Content, one?: (page: never) => Content}>} */
const SECTIONS = {
  "": { title: "Overview", list: overview },
  rollouts: { title: "Rollouts", list: rollouts, one: rollout },
  nodes: { title: "Nodes", list: nodes, one: node },
  enrollment: { title: "Enrolment", list: enrollment },
};

const main = find("main");
/** What is on the screen. */
let shown = { hash: "", stamp: "", path: /** @type {string | undefined} */ (undefined) };
let timer = 0;
let isAsking = false;

/** @type {(tone: Tone, title: string, ...text: Content[]) => HTMLElement} */
const alert = (tone, title, ...text) =>
  h(`div.notice.${tone}`, {}, icon(tone), h("p", {}, h("b", {}, title), " ", text));

/**
 * @param {Cluster} cluster
 * @returns {Content}
 */
function alerts({ outage, missing, denied, denial, loading, nodes }) {
  return [
    outage &&
      alert(
        "bad",
        "The cluster is out of reach.",
        "This page may be out of date, and goes on once it answers. ",
        h("span.muted", {}, outage),
      ),
    missing.length > 0 &&
      alert(
        "bad",
        `The cluster has no ${missing.join(", ")}.`,
        "Install this release's Helm chart or its CRDs, or choose another --context.",
      ),
    denied.length > 0 &&
      alert(
        "held",
        `You may not watch ${denied.join(", ")}.`,
        "They are left out, or out of date. ",
        h("span.muted", {}, denial),
      ),
    loading && alert("busy", "Reading the fleet.", `${counted(nodes, "node")} so far.`),
  ];
}

/**
 * @param {Cluster} cluster
 * @param {string} current
 * @returns {Content}
 */
function header(cluster, current) {
  const link = (/** @type {[string, {title: string}]} */ [path, { title }]) =>
    h(
      "a",
      { href: href(path), "aria-current": path === current && "page" },
      title,
      path === "enrollment" && cluster.requests > 0 && h("span.count", {}, cluster.requests),
    );
  return [
    h("a.brand", { href: href("") }, h("img", { src: "icon.svg", alt: "" }), "EdgeJobs"),
    h("nav", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(link)),
    h(
      "div.line.muted",
      {},
      cluster.readOnly && h("span.badge.off", {}, "Read-only"),
      h("span", { title: "The context" }, cluster.name),
    ),
  ];
}

/**
 * @param {string} path
 * @param {Cluster} cluster
 * @param {Reply} reply
 */
function draw(path, cluster, { page, error }) {
  const [name = "", ...subject] = path.split("/");
  const section = SECTIONS[name];
  const layOut = subject.join("") ? section?.one : section?.list;
  document.title = [subject.at(-1), section?.title, "EdgeJobs"].filter(Boolean).join(" · ");
  update(find("header"), header(cluster, name));
  update(find("#alerts"), alerts(cluster));
  // Until the first list has come, an empty fleet and a missing object prove nothing.
  const knowsNothing = (!cluster.hasNodes && cluster.nodes === 0) || (cluster.loading && error !== undefined);
  if (path !== shown.path) main.replaceChildren();
  if (knowsNothing) update(main, []);
  else if (layOut && error === undefined) update(main, layOut(/** @type {never} */ (page)));
  else
    update(
      main,
      h(
        "section.card",
        {},
        nextStep("Not found", [error, ". ", h("a", { href: href("") }, "Go to the overview")]),
      ),
    );
  if (shown.path !== undefined && path !== shown.path) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** @type {(error: unknown) => HTMLElement} */
const silence = (error) =>
  error instanceof DOMException && error.name === "TimeoutError"
    ? alert("bad", "The dashboard is slow to answer.", "This page is out of date, and goes on trying.")
    : alert(
        "bad",
        "The dashboard has stopped.",
        "This page is out of date. Run ",
        h("code", {}, "kubectl edgejobs dashboard"),
        " again, and open its new address.",
      );

/** It asks for one page at a time, so that typing does not queue a search of the fleet for each key. */
async function refresh() {
  clearTimeout(timer);
  if (isAsking || (document.hidden && shown.path !== undefined)) return;
  const [began, hash] = [performance.now(), location.hash];
  const { path, query } = route();
  const seen = hash === shown.hash ? shown.stamp : "";
  const address = `api/pages/${path.split("/").map(encodeURIComponent).join("/")}${queryText({ ...query, seen })}`;
  isAsking = true;
  /** @type {Reply | undefined} */
  const reply = await fetch(address, { signal: AbortSignal.timeout(ANSWER_MS_MAX) })
    .then((response) => response.json())
    .catch((error) => update(find("#alerts"), silence(error)));
  isAsking = false;
  // On a huge fleet, the plugin and the browser each keep at least half of their time.
  const rest = Math.max(reply?.cluster?.loading ? REST_MS / 4 : REST_MS, performance.now() - began);
  timer = setTimeout(refresh, hash === location.hash ? rest : 0);
  if (!reply) shown.stamp = "";
  if (!reply || hash !== location.hash) return;
  if (reply.cluster) draw(path, reply.cluster, reply);
  shown = { hash, stamp: reply.stamp, path };
}

main.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("button[data-verb]");
  if (!(button instanceof HTMLElement)) return;
  const { verb = "", subject = "", detail = "" } = button.dataset;
  ask({ verb, subject, detail });
});
main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
  history.replaceState(null, "", hrefWith({ [target.name]: target.value.trim() }));
  refresh();
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
