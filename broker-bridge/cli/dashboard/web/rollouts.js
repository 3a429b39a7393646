// The list of plans and jobs, and the page of one.
import { h } from "./dom.js";
import { nodeMap, readCell } from "./node_map.js";
import {
  badge,
  buttons,
  card,
  counted,
  firstRollout,
  inWords,
  localTime,
  pager,
  pageTitle,
  rolloutList,
  stateBar,
  stateLinks,
  table,
  toNode,
  toNodes,
  withCode,
} from "./parts.js";
import { href, route } from "./route.js";
import { icon, toneOf } from "./tones.js";

/**
 * @param {RolloutsPage} page
 * @returns {Content}
 */
export function rollouts({ plans, jobs, slice }) {
  const onlySavers = Boolean(route().query.saved);
  const none = onlySavers
    ? h(
        "p.muted",
        {},
        withCode(
          "No job has saved any bytes. `--site-label` shares a download, and `--deltas` uses patches.",
        ),
      )
    : firstRollout();
  return [
    pageTitle(
      "Rollouts",
      onlySavers && ["Only the jobs that have saved bytes. ", h("a", { href: href("rollouts") }, "Show all")],
    ),
    plans.length > 0 && card("Plans", "", rolloutList(plans)),
    jobs.length > 0 && card("Jobs", "The newest first", rolloutList(jobs), pager(slice)),
    plans.length + jobs.length === 0 && h("section.card", {}, none),
  ];
}

/**
 * @param {Stage[]} stages
 * @param {string} jobId
 * @returns {HTMLElement}
 */
function stageList(stages, jobId) {
  const item = (/** @type {Stage} */ { number, state, text, counts }) =>
    h(
      `li.${toneOf(state)}`,
      { "aria-current": state === "current" && "step" },
      h("div.line.spread", {}, h("strong", {}, "Stage ", number), badge(state)),
      h("p.muted", {}, text),
      stateLinks(counts, { rollout: jobId, stage: String(number) }),
    );
  return h("ol.stages", { "aria-label": "Stages" }, stages.map(item));
}

/**
 * @param {Site} site
 * @param {RolloutPage["map"]} map
 * @param {number} size
 * @param {string} id
 * @returns {HTMLElement}
 */
function siteFigure(site, { label, states, sites }, size, id) {
  /** @type {Map<string, number>} */
  const letters = new Map();
  for (const letter of site.cells) letters.set(letter, (letters.get(letter) ?? 0) + 1);
  const counts = [...letters].map(([letter, nodes]) => ({ nodes, ...readCell(letter, states) }));
  const failed = counts.find(({ tone }) => tone === "bad");
  const name = site.name || (label ? `no ${label}` : "All nodes");
  // The rest of very many sites come as one, whose name no label can have.
  const filter = {
    rollout: id,
    selector: label && !site.name.includes(" ") ? (site.name ? `${label}=${site.name}` : `!${label}`) : "",
  };
  const isWide = sites.length === 1 || site.cells.length * size * size > 70_000;
  return h(
    isWide ? "figure.wide" : "figure",
    {},
    h(
      "figcaption.line",
      {},
      toNodes(filter, name),
      h("span.muted", {}, counted(site.cells.length, "node")),
      failed && h("span.trouble", {}, failed.nodes, " failed"),
    ),
    nodeMap(
      site,
      states,
      size,
      `${name}: ${counts.map(({ nodes, state }) => `${nodes} ${state}`).join(", ")}`,
    ),
  );
}

/**
 * @param {RolloutPage} page
 * @returns {HTMLElement}
 */
function mapCard({ map, summary }) {
  const nodes = map.sites.reduce((sum, site) => sum + site.cells.length, 0);
  const size = nodes <= 60 ? 30 : nodes <= 400 ? 22 : nodes <= 1500 ? 16 : nodes <= 15_000 ? 9 : 6;
  const choice = h(
    "select",
    { name: "by" },
    h("option", { value: "-" }, "nothing"),
    map.labels.map((label) => h("option", { value: label, selected: label === map.label }, label)),
  );
  const hasQueue = summary.counts.some(({ state }) => state === "Updating");
  return card(
    counted(nodes, "node"),
    map.labels.length > 0 && h("label.line", {}, "Group by", choice),
    stateBar(summary.counts),
    h(
      "div.line.spread",
      {},
      stateLinks(summary.counts, { rollout: summary.id }),
      hasQueue && h("span.legend.muted", {}, h("span", {}, icon("queued"), "not begun yet")),
    ),
    h(
      "div.sites",
      {},
      map.sites.map((site) => siteFigure(site, map, size, summary.id)),
    ),
  );
}

/**
 * @param {Group[]} groups
 * @param {Tone} tone
 * @returns {HTMLElement}
 */
function groupList(groups, tone) {
  const item = (/** @type {Group} */ { code, reason, remedy, nodes, first, filter }) =>
    h(
      "li",
      {},
      h(
        "div.line",
        {},
        icon(tone),
        toNodes(filter, h("b", {}, counted(nodes, "node"))),
        h("span.muted", {}, inWords(code)),
      ),
      h("p.reason", {}, reason),
      remedy && h("p.remedy", {}, h("b", {}, "What to do: "), withCode(remedy)),
      h(
        "div.chips",
        {},
        first.map(toNode),
        nodes > first.length && toNodes(filter, "and ", nodes - first.length, " more"),
      ),
    );
  return h("ul.groups", {}, groups.map(item));
}

/**
 * @param {RolloutPage} page
 * @returns {Content}
 */
export function rollout(page) {
  const { summary, reason, notes, stages, failures, waits, jobs, revisions } = page;
  const facts = [
    summary.work,
    summary.step,
    summary.traffic,
    `${summary.kind}, created ${localTime(summary.created)}`,
  ];
  const owner = summary.plan && [
    " · ",
    h("a", { href: href(`rollouts/nodeplan/${summary.plan}`) }, `Its plan, ${summary.plan}`),
  ];
  const tone = toneOf(summary.phase);
  const hasEnded = summary.counts.some(({ state }) => state === "not started");
  return [
    pageTitle(
      [summary.name, badge(summary.phase)],
      [facts.filter(Boolean).join(" · "), owner],
      buttons(page.buttons),
    ),
    h(
      "div.stack",
      {},
      (reason || notes.length > 0) &&
        h(
          `div.notice.${tone}`,
          {},
          icon(tone),
          h(
            "div",
            {},
            h("p", {}, reason),
            notes.map((note) => h("p.muted", {}, "Note: ", note)),
          ),
        ),
      stages.length > 0 && stageList(stages, page.jobId),
    ),
    h(
      failures.length + waits.length > 0 ? "div.columns" : "div.stack",
      {},
      h(
        "div.stack",
        {},
        mapCard(page),
        jobs.length > 0 && card("Jobs of this revision", "", rolloutList(jobs)),
        revisions.length > 0 &&
          card(
            "Revisions",
            "",
            table(
              ["Revision", "Content", "State", "Author", "Age", h("span.unseen", {}, "Actions")],
              revisions.map((one) => [
                one.number,
                one.content,
                one.state,
                one.author,
                one.age,
                buttons(one.buttons.map((button) => ({ ...button, label: "Go back" }))),
              ]),
            ),
          ),
      ),
      h(
        "div.stack",
        {},
        failures.length > 0 && card("Failures", "", groupList(failures, "bad")),
        waits.length > 0 &&
          card(hasEnded ? "Not started" : "What it waits for", "", groupList(waits, "queued")),
      ),
    ),
  ];
}
